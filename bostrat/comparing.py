"""Which trials to compare next, and which one the comparisons favour. See docs/preferences.md."""

from itertools import combinations

import numpy as np

from bostrat import recommend
from bostrat.errors import BostratError, SpaceExhausted
from bostrat.problem import Problem, Trial
from bostrat.problem.front import merit, utilities
from bostrat.problem.trials import counting, is_comparable
from bostrat.proposing import Adviser

_CONTENDERS = 40


def require_preferences(problem: Problem) -> None:
    if not problem.compared and len(problem.objectives) == 1:
        raise BostratError("comparisons need several objectives, or one whose goal is 'compare'")


def next_pair(adviser: Adviser) -> tuple[int, int]:
    """The ids of the two trials, not yet compared with each other, whose better one is likely best."""
    problem, made = adviser.snapshot.problem, adviser.snapshot.comparisons
    trials = [
        trial for trial in adviser.snapshot.trials if trial.admissible and is_comparable(problem, trial)
    ]
    if problem.compared:
        waiting = next(trial for trial in reversed(trials) if trial.status == "pending")
        pairs = [(trial.id, waiting.id) for trial in trials if trial is not waiting]
    else:
        known = {frozenset(each[:2]) for each in made}
        pairs = [
            pair for pair in combinations(_contenders(problem, trials), 2) if frozenset(pair) not in known
        ]
    if not pairs:
        raise SpaceExhausted("no two feasible results are left to compare; evaluate more trials first")
    return adviser.best_pair(pairs)


def favourite(adviser: Adviser) -> recommend.Recommendation[dict[str, float]]:
    """The point of the front with the highest learned utility."""
    if adviser.snapshot.problem.compared or not adviser.snapshot.comparisons:
        raise BostratError("a favourite needs comparisons of results with several objectives; see best()")
    front = recommend.pareto(adviser)
    return front[int(np.argmax(adviser.preference([each.id for each in front if each.id is not None])))]


def _contenders(problem: Problem, trials: list[Trial]) -> list[int]:
    """The feasible results at the target fidelity that lie nearest the front; the latest among equals."""
    if not (trials := counting(problem, trials[::-1])):
        return []
    merits = merit(utilities(problem, [trial.values for trial in trials]))
    return [trials[row].id for row in np.argsort(-merits, kind="stable")[:_CONTENDERS]]

"""Which trials to compare next, and which one the comparisons favour. See docs/preferences.md."""

from itertools import combinations

import numpy as np

from bostrat.errors import BostratError, SpaceExhausted
from bostrat.problem import Problem, Trial
from bostrat.problem.front import merit, utilities
from bostrat.problem.trials import counting, is_comparable
from bostrat.study import recommend
from bostrat.study.client import EngineClient
from bostrat.study.points import Point

_MAX_COMPARED = 40


def require_preferences(problem: Problem) -> None:
    if not problem.compared and len(problem.objectives) == 1:
        raise BostratError("comparisons need several objectives, or one whose goal is 'compare'")


def next_pair(engine: EngineClient) -> tuple[int, int]:
    """The ids of the two trials, not yet compared with each other, whose better one is likely best."""
    problem, made = engine.job.problem, engine.job.comparisons
    trials = [trial for trial in engine.job.trials if trial.admissible and is_comparable(problem, trial)]
    if problem.compared:
        waiting = next(trial for trial in reversed(trials) if trial.status == "pending")
        pairs = [(trial.id, waiting.id) for trial in trials if trial is not waiting]
    else:
        known = {frozenset(each[:2]) for each in made}
        ids = _near_the_front(problem, trials)
        pairs = [pair for pair in combinations(ids, 2) if frozenset(pair) not in known]
    if not pairs:
        raise SpaceExhausted("no two feasible results are left to compare; evaluate more trials first")
    return engine.best_pair(pairs)


def favourite(engine: EngineClient) -> Point:
    """The point of the front with the highest learned utility."""
    if engine.job.problem.compared or not engine.job.comparisons:
        raise BostratError("a favourite needs comparisons of results with several objectives; see best()")
    front = recommend.pareto(engine, {})
    return front[int(np.argmax(engine.preference([each.observed or each.predicted for each in front])))]


def _near_the_front(problem: Problem, trials: list[Trial]) -> list[int]:
    """The feasible results at the target fidelity that lie nearest the front; the latest among equals."""
    if not (trials := counting(problem, trials[::-1])):
        return []
    merits = merit(utilities(problem, [trial.values for trial in trials]))
    return [trials[row].id for row in np.argsort(-merits, kind="stable")[:_MAX_COMPARED]]

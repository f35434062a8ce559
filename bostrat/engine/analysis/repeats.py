"""The questions that one more measurement of an earlier trial would settle. See docs/answers.md."""

from collections.abc import Iterator
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import stats

from bostrat.engine.analysis.baselines import drifts
from bostrat.engine.analysis.fits import Fit
from bostrat.engine.analysis.outliers import LEAST_RESULTS
from bostrat.engine.analysis.outputs import Output, Outputs
from bostrat.engine.job import Job
from bostrat.problem import Trial
from bostrat.problem.expression import Array
from bostrat.problem.front import best_observed, reaches_target, stalled_for, utilities
from bostrat.problem.replicates import Noise, noise_of, overrules
from bostrat.problem.trials import Recheck, budgeted, costs, counting, is_recommendable
from bostrat.strategy.state import State, States

NOISE = "to see whether results are exact or noisy"
SURPRISE = "to check a result that is far better than its neighbours"
DRIFT = "to see whether results drift with time"

_ASKED = State("repeats", dict[str, tuple[int, int]], {})
"""For each question that was put to the model, its subject and how many results there were."""
_FIRST_LOOK, _GROWTH = 12, 1.4
"""The model is consulted at so many results, and then whenever they have grown by this factor."""
_OPEN_ENDED = 20
"""With no end in sight, substantial noise is tested from so many results on."""
_SUBSTANTIAL, _PLAUSIBLE = 1e-3, 0.2
"""A share of the variance, and the chance of more noise than that which is worth a last repeat."""
_LONE, _NEIGHBOURS, _CHANCES = 0.75, 2, 2
_SETTLED = 12
"""Among fewer results, a lone best one is usual."""
_MOST_TESTS = 3
_STEADY = 0.35
"""Results may be drifting where successive ones differ by under this share of what any two do, in square."""


class OpenQuestions:
    """What is open at an ask for `n` trials. Each question goes to the results first, as a fit is slow."""

    def __init__(self, job: Job, n: int) -> None:
        self.job, self.n, self.problem = job, n, job.problem
        self.states = States(job.states)

    def rechecks(self) -> list[Recheck]:
        """Those of the most pressing question. Call it inside `isolated`."""
        exact = all(
            self.problem.noise_level(name) == 0 for name in self.problem.inputs_of(self.problem.criteria)
        )
        awaited = any(each.status == "pending" and each.repeat_of is not None for each in self.job.trials)
        if exact or awaited or (self._completed < LEAST_RESULTS and not self._target_is_unconfirmed):
            return []
        if outliers := list(self._outliers()):
            return outliers
        if self._is_last_chance:
            return self.noise_test() if self._noise_is_possible(wary=True) else []
        if not self._is_due("looked", _FIRST_LOOK):
            return []
        if self._may_drift():  # an early trial, measured late, parts time from the settings that came with it
            return [Recheck(each.id, DRIFT) for each in self._repeatable(self._results)[:1]]
        open_ended = not (self.problem.budget or self.problem.cost_budget) and self._completed >= _OPEN_ENDED
        return self.noise_test() if self._noise_is_possible(wary=open_ended) else []

    def noise_test(self) -> list[Recheck]:
        """A repeat of the best measurement or, while nothing is feasible, of the latest.

        There are only so many, as they may fail or tie by chance.
        """
        if sum(each.why == NOISE for each in budgeted(self.job.trials)) >= _MOST_TESTS:
            return []
        results = self._repeatable(self._results)
        best = best_observed(self.problem, results) or results[-1:]
        return [Recheck(best[len(best) // 2].id, NOISE)] if best else []

    def _outliers(self) -> Iterator[Recheck]:
        """Lone best results that the other results cannot explain, once the search has had a chance to."""
        checked = {each.repeat_of for each in budgeted(self.job.trials) if each.why == SURPRISE}
        rows = [each for each in counting(self.problem, self._results) if each.id not in checked]
        if len(rows) < LEAST_RESULTS:
            return
        scores, found = utilities(self.problem, [each.values for each in rows]), set[int]()
        for name, column in zip(self.problem.objectives, scores.T, strict=True):
            best = rows[int(column.argmax())]
            since = sum(each.id >= best.known_from for each in self._results)
            has_room = self.n > 1 and self._completed >= _SETTLED  # and a batch is long to wait for
            ripe = best.added or since >= _CHANCES or has_room or self._is_last_chance
            ripe = ripe and best.id not in found
            ripe = ripe and name not in self.problem.formulas and name not in best.censored
            if not (ripe and self._is_lone(rows, column) and self._repeatable([best])):
                continue
            due = self._is_due(f"doubted {name}", 0, about=best.id) or self._is_last_chance
            if due and best.id in self._outputs.outcomes[name].robust.outliers:
                found.add(best.id)
                yield Recheck(best.id, SURPRISE)

    def _is_lone(self, rows: list[Trial], scores: Array) -> bool:
        """Whether the best score is far above those of the nearest trials."""
        X, top = self.problem.space.encode([each.params for each in rows]), scores.argmax()
        nearest = np.argsort(np.square(X - X[top]).sum(axis=1), kind="stable")
        lead = scores[top] - scores[nearest[nearest != top][:_NEIGHBOURS]].max()
        return bool(lead > _LONE * stats.iqr(scores, scale="normal"))

    def _noise_is_possible(self, *, wary: bool) -> bool:
        """`wary` also counts noise that could overrule a measurement which is still to come."""
        if noise_of(self.problem, self.job.trials, self.problem.criteria) in (Noise.ABSENT, Noise.PRESENT):
            return False

        def questions(output: Output, fit: Fit) -> bool:
            return self._disagrees(output, fit) or (wary and fit.chance_of_noise(_SUBSTANTIAL) > _PLAUSIBLE)

        return self._target_is_unconfirmed or any(
            len(each.data) and questions(each, each.rough) and questions(each, each.whole)
            for each in (*self._outputs.objectives, *(self._outputs.constraints if wary else ()))
            if not each.data.outcome.scale.is_binary
        )

    def _disagrees(self, output: Output, fit: Fit) -> bool:
        """Whether the model would pass over the best measurement."""
        objective = self.problem.objectives.get(output.name)
        rows = np.isin(fit.data.ids, [each.id for each in counting(self.problem, self._results)])
        if objective is None or not (rows := rows & fit.data.outcome.measured).any():
            return False
        predicted = fit.modes[0].transform.inverse(fit.marginals(fit.data.X[rows])[0])
        observed = fit.data.outcome.values[rows]
        return overrules(*(objective.utility(output.sign * each) for each in (predicted, observed)))

    def _may_drift(self) -> bool:
        if any(each.why == DRIFT for each in self.job.trials):
            return False
        for output in self._outputs.objectives:
            ranks = stats.rankdata(output.data.outcome.values)
            steady = len(ranks) >= LEAST_RESULTS and np.mean(np.diff(ranks) ** 2) < _STEADY * 2 * ranks.var()
            if steady and not output.exact and drifts(output.whole):
                return True
        return False

    def _repeatable(self, trials: list[Trial]) -> list[Trial]:
        """A result between the steps of a grid may be recommended, but never suggested."""
        space = self.problem.space
        X = space.encode([each.params for each in trials])
        on_grid = np.isclose(space.encode(space.decode(X)), X, rtol=0, atol=1e-9).all(axis=1)
        return list(compress(trials, on_grid))

    @cached_property
    def _is_last_chance(self) -> bool:
        """Whether this may be the last ask. A phase of confirming repeats would come after it."""
        problem, rules, trials = self.problem, self.problem.stopping, self.job.trials
        if self._target_is_unconfirmed or rules.confirm:
            return self._target_is_unconfirmed
        asked = budgeted(trials)
        if problem.budget and len(asked) < problem.budget <= len(asked) + self.n:
            return True
        charges = costs(problem, asked) if problem.cost_budget else []
        if charges and sum(charges) < (problem.cost_budget or 0) <= sum(charges) + self.n * max(charges):
            return True
        initial = self.job.strategy.design.initial
        return bool(rules.no_progress and stalled_for(problem, trials, initial) + self.n >= rules.no_progress)

    @cached_property
    def _target_is_unconfirmed(self) -> bool:
        """Whether a measurement has reached the target, and the study goes on all the same."""
        if self.problem.stopping.target is None:
            return False
        best = best_observed(self.problem, self.job.trials)
        return any(reaches_target(self.problem, each.values) for each in best)

    def _is_due(self, question: str, first: int, about: int = 0) -> bool:
        """Whether to put a question to the model, which is then noted."""
        count, (subject, then) = self._completed, self.states[_ASKED].get(question, (about, 0))
        if due := count >= max(first, _GROWTH * then if subject == about else 0):
            self.states[_ASKED] |= {question: (about, count)}
        return due

    @cached_property
    def _completed(self) -> int:
        return sum(trial.status == "completed" for trial in self.job.trials)

    @cached_property
    def _results(self) -> list[Trial]:
        return [trial for trial in self.job.trials if is_recommendable(self.problem, trial)]

    @cached_property
    def _outputs(self) -> Outputs:
        return Outputs(self.job)

"""The pruner of each trial, with the curves that it is judged against. The rules are in `worker.pruner`."""

import hashlib
from array import array
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from functools import partial
from itertools import accumulate
from pathlib import Path

from bostrat.problem import Problem, Trial
from bostrat.problem.starts import BASELINE
from bostrat.run.options import Stop
from bostrat.run.worker.pruner import MAX_PEERS, PeerCurve, Pruner, SharedCurves


class PrunerFactory:
    """Repeats take no part. Pruning them would keep only the lucky ones, and they would raise the bar."""

    def __init__(self, stop: Stop, problem: Problem, folder: Path) -> None:
        """Running trials share their curves under `folder`."""
        self._stop, self._fidelities, self._folder = stop, list(problem.fidelities), folder
        (self._objective,) = problem.objectives.values()
        self._ended: dict[str, deque[PeerCurve]] = defaultdict(lambda: deque(maxlen=MAX_PEERS))
        self._next_id = 0

    def observe(self, trial: Trial) -> None:
        """Take note of a trial that has ended."""
        counts = trial.status == "completed" or (trial.status == "stopped" and self._stop.rule == "halving")
        if counts and trial.repeat_of is None and trial.execution and trial.execution.curve:
            steps, values = zip(*trial.execution.curve, strict=True)
            best_so_far = accumulate(map(self._objective.utility, values), max)
            self._ended[self._fidelity(trial)].append(PeerCurve(array("d", steps), array("d", best_so_far)))

    def for_trial(self, trial: Trial, running: Collection[int] | None) -> Callable[[], Pruner] | None:
        """What makes its pruner on the worker. `running` are the trials beside it; `None` on one worker."""
        if trial.repeat_of is not None or trial.why == BASELINE:  # the answer is held against its result
            return None
        stop, objective, fidelity = self._stop, self._objective, self._fidelity(trial)
        self._next_id = max(self._next_id, trial.id + 1)
        shared = None
        if running is not None:
            shared = SharedCurves(self._folder / fidelity, trial.id, frozenset(running), self._next_id)
        rule = stop.rule, stop.after, stop.grace, stop.eta
        return partial(Pruner, *rule, objective.sign, objective.target, list(self._ended[fidelity]), shared)

    def _fidelity(self, trial: Trial) -> str:
        """A fidelity changes the whole curve, so only trials at the same one are compared."""
        levels = repr([trial.params[name] for name in self._fidelities])
        return hashlib.sha256(levels.encode()).hexdigest()[:16]

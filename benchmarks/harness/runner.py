"""Making the runs that are not yet on disk."""

from collections.abc import Iterable, Sequence
from itertools import product
from time import process_time

from benchmarks.harness.processes import OutOfTime, parallel
from benchmarks.harness.regret import bostrat_curve, peer_curve
from benchmarks.harness.report import progress
from benchmarks.harness.traces import CRASHED, TIMED_OUT, Run, Traces

CAP = 180.0  # seconds of CPU time for one run of a peer


def complete(wanted: Sequence[Traces], seeds: Iterable[int], jobs: int = 1, cap: float = CAP) -> None:
    """Run and save what `wanted` lacks: seed by seed, so that an interrupted benchmark covers every task."""
    calls = ((traces, seed, cap) for seed, traces in product(seeds, wanted) if traces.lacks(seed, cap))
    for traces, seed, run in parallel(_attempt, calls, jobs):
        traces.save(seed, run)
        outcome = f"regret {run.curve[-1]:g}" if run.curve else run.error or run.failure
        progress(f"{traces.optimiser}, {traces.scenario.name}, seed {seed}: {outcome} in {run.seconds:g} s")


def _attempt(traces: Traces, seed: int, cap: float) -> tuple[Traces, int, Run]:
    start = process_time()
    try:
        if traces.optimiser == "bostrat":
            curve = bostrat_curve(traces.scenario, seed, traces.recipe)
        else:
            curve = peer_curve(traces.optimiser, traces.scenario, seed, cap)
        run = Run(curve, round(process_time() - start, 1))
    except OutOfTime:
        run = Run(seconds=cap, failure=TIMED_OUT)
    except (ImportError, OSError):
        raise  # the fault of this machine, not of the optimiser
    except Exception as error:
        run = Run(seconds=round(process_time() - start, 1), failure=CRASHED, error=f"{error!r:.200}")
    return traces, seed, run

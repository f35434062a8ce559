"""Why an answer passes over a measurement that may be right, in plain words."""

from collections.abc import Iterator, Sequence

from bostrat.display import listed
from bostrat.problem import Trial
from bostrat.problem.replicates import Noise, noise_of
from bostrat.study.client import EngineClient


def reasons(engine: EngineClient, passed_over: Sequence[Trial]) -> Iterator[str]:
    """There is none to give where noise is known to be there, and explains the measurements."""
    problem, trials, lucky = engine.job.problem, engine.job.trials, list[Trial]()
    names = tuple(problem.objectives)
    outliers = engine.estimate([passed_over[0].params], names).outliers if passed_over else []
    for trial in passed_over:
        misses = [(name, row[trial.id]) for name, row in zip(names, outliers, strict=True) if trial.id in row]
        if not misses:
            lucky.append(trial)
        elif sum(each.status == "completed" and each.params == trial.params for each in trials) == 1:
            (name, expected), *_ = misses
            yield (
                f"Trial {trial.id} measured better, with {name} = {trial.values[name]:.4g}, but its "
                f"neighbours suggest {expected:.3g}. It may be a narrow peak or a mistake, and is not "
                "believed until a repeat bears it out."
            )
    if lucky and noise_of(problem, trials, problem.criteria) is Noise.UNTESTED:
        first, *others = lucky
        values = ", ".join(f"{name} = {first.values[name]:.4g}" for name in problem.criteria)
        also = f", as did trial {listed(each.id for each in others)}" if others else ""
        yield (
            f"Trial {first.id} measured better, with {values}{also}. The model takes that for luck, but no "
            "repeat has shown any noise, so it may be right: repeat it to find out, or say `noise: none` if "
            "results are exact."
        )

"""What the command line and the report say of an answer, in the same words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from bostrat.display import format_interval, listed
from bostrat.problem import Params, Problem
from bostrat.problem.knowledge import written
from bostrat.study import Study
from bostrat.study.points import Recommendation


class Estimate(NamedTuple):
    """What is expected of one objective at a point, as text."""

    name: str
    title: str
    """What the prediction is of."""
    predicted: str
    low: str
    high: str
    observed: str | None


def has_one_answer(problem: Problem) -> bool:
    """Whether one point is best."""
    return not problem.explores and (problem.is_weighted or len(problem.objectives) == 1)


def has_front(problem: Problem) -> bool:
    """Whether there are points to list: those that trade objectives off, or that an exploration has found."""
    return bool(problem.requirements) if problem.explores else len(problem.objectives) > 1


def estimates(study: Study, point: Recommendation[Any]) -> list[Estimate]:
    """One for each objective. A result that is a bound or a word is shown as it was typed."""
    problem, found = study.problem, []
    trial = None if point.id is None else study.trial(point.id)
    for name in problem.objectives:
        predicted, low, high, observed = (
            _of(name, each) for each in (point.predicted, *point.interval, point.observed)
        )
        shown = None if observed is None else format_interval(observed, low, high)[0]
        if (
            trial
            and observed == trial.values.get(name)
            and isinstance(typed := trial.as_typed.get(name), str)
        ):
            shown = typed
        title = f"{name} (the chance of a pass)" if problem.all_outcomes[name].type == "binary" else name
        predicted, low, high = format_interval(predicted, low, high)
        found.append(Estimate(name, title, predicted, low, high, shown))
    return found


def conditions(problem: Problem, params: Params) -> list[str]:
    """What an answer with these settings takes for granted."""
    context = {name: params[name] for name in problem.contexts}
    errors = [f"{name} ± {deviation:g}" for name, deviation in problem.tolerances.items()]
    return [
        *([f"This is for the context {written(context)}."] if context else []),
        *([f"Predictions are averages over the tolerance of {listed(errors)}."] if errors else []),
    ]


def footnotes(points: Sequence[Recommendation[Any]]) -> list[str]:
    """What to say below a table of these points."""
    elsewhere = any(point.id is None for point in points)
    return [*["Settings without an id were tried only in another context."] * elsewhere, *points[0].notes]


def remarks(problem: Problem, best: Recommendation[Any]) -> list[str]:
    """How the best point stands: by its desirability, against the baseline, and under which conditions."""
    lines = []
    if best.desirability is not None:
        hint = "" if best.desirability else " No setting so far beats every objective's reference."
        lines.append(f"Its desirability is {best.desirability:.3g}, on a scale from 0 to 1.{hint}")
    if (baseline := best.baseline) and baseline.params == best.params:
        lines.append("These are the defaults: nothing has beaten the baseline.")
    elif baseline:
        gains = (_gain(name, best, baseline) for name in problem.objectives)
        source = "the defaults" if baseline.id is None else f"trial {baseline.id}"
        lines.append(f"Against the baseline ({source}), the predicted {listed(gains)}.")
    return [*lines, *conditions(problem, best.params)]


def exploration(study: Study) -> Sequence[str]:
    """In place of a best point: how well the model predicts, or why that is not known yet."""
    diagnosis = study.diagnose()
    found = [finding.text for finding in diagnosis.findings if finding.kind in ("accuracy", "importance")]
    return ["No point is best, as the aim is to explore.", *(found or [diagnosis.verdict])]


def _of(name: str, values: Any) -> Any:
    return values[name] if isinstance(values, dict) else values


def _gain(name: str, best: Recommendation[Any], baseline: Recommendation[Any]) -> str:
    gain, new, old = (_of(name, each) for each in (best.gain, best.predicted, baseline.predicted))
    verdict = f"{abs(gain):.3g} {'better' if gain > 0 else 'worse'}" if gain else "no better"
    return f"{name} is {verdict} ({new:.4g} instead of {old:.4g})"

"""The recommendation and the verdict on the model, as text and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict

from bostrat.cli.output import Report, table
from bostrat.display import format_interval
from bostrat.errors import BostratError
from bostrat.problem import Params, Problem
from bostrat.study import Study
from bostrat.study.diagnostics import Diagnosis
from bostrat.study.points import Recommendation


def recommendation(study: Study, *, evaluated: bool = True, warn: bool = True) -> Report:
    """The best point, or the front if there are several objectives. `warn` repeats a bad verdict."""
    problem = study.problem
    if len(problem.objectives) > 1:
        if not evaluated:
            raise BostratError("with several objectives no one point is best; drop --optimum for the front")
        front, point = _front(study), study.pareto()[0]
        lines = [front.text, *point.notes, *warning_lines(point.warnings if warn else ())]
        return Report("\n".join(lines), front.data)
    best = study.best(evaluated=evaluated)
    (name,), (predicted, low, high) = problem.objectives, format_interval(best.predicted, *best.interval)
    lines = [
        f"Best: trial {best.id}" if evaluated else "The model's optimum:",
        table(best.params.items()),
        f"Predicted {name}: {predicted} (95% interval {low} to {high})",
    ]
    if not problem.compared:
        observed = None if best.observed is None else format_interval(best.observed, *best.interval)[0]
        lines.append(f"Observed {name}: {observed or 'not evaluated'}")
    if problem.requirements:
        lines.append(f"Chance that the outcome constraints hold: {best.feasibility:.0%}")
    if measured := best.best_measured:
        lines += [f"Best measurement: trial {measured.id}", table(measured.params.items())]
    lines += [*best.notes, *warning_lines(best.warnings if warn else ())]
    return Report("\n".join(lines), asdict(best))


def warning_lines(warnings: Sequence[str]) -> list[str]:
    """A bad verdict, and then its grounds as a list."""
    return [*warnings[:1], *(f"  - {ground}" for ground in warnings[1:])]


def model_checks(study: Study, *, full: bool = False) -> Report:
    """In short, only the verdict and what calls for action."""
    try:
        found = study.diagnose()
    except BostratError as error:
        if full:
            raise
        found = Diagnosis(None, f"The model was not checked: {error}")  # the results are safe all the same
    data = {"trusted": found.trusted, "verdict": found.verdict, "findings": list(map(asdict, found.findings))}
    return Report(str(found) if full else found.summary, data)


def _front(study: Study) -> Report:
    problem, front = study.problem, study.pareto()

    def estimate(point: Recommendation[dict[str, float]], name: str) -> str:
        predicted, low, high = format_interval(*(part[name] for part in (point.predicted, *point.interval)))
        return predicted + (f" ({low} to {high})" if low != high else "")

    first = next(iter(problem.objectives))
    front.sort(key=lambda point: point.predicted[first])
    rows = [(each.id, [estimate(each, name) for name in problem.objectives], each.params) for each in front]
    points = points_table(problem, list(problem.objectives), rows)
    text, data = f"The front (predicted, with 95% intervals):\n{points}", [asdict(point) for point in front]
    try:
        favourite = study.favourite().id
    except BostratError:  # no comparison stands
        return Report(text, data)
    marked = [point | {"favourite": point["id"] == favourite} for point in data]
    return Report(f"{text}\nYour comparisons favour trial {favourite}.", marked)


def points_table(
    problem: Problem, outcomes: Sequence[str], rows: Sequence[tuple[int | None, list[str], Params]]
) -> str:
    """A table with a row per trial: its id, its outcomes as text, and its settings."""
    body = [
        [trial_id, *values, *(params.get(name, "") for name in problem.parameters)]
        for trial_id, values, params in rows
    ]
    return table([["id", *outcomes, *problem.parameters], *body])

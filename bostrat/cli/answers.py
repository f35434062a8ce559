"""The recommendation and the verdict on the model, as text and as JSON."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from bostrat.cli.output import Report, table
from bostrat.errors import BostratError
from bostrat.problem import Params, Problem
from bostrat.reports import wording
from bostrat.sheets.settings import as_written
from bostrat.study import Study
from bostrat.study.diagnostics import Diagnosis
from bostrat.study.points import Point, Recommendation


def recommendation(
    study: Study, *, evaluated: bool = True, warn: bool = True, context: Params | None = None
) -> Report:
    """The best point, the front or both, or what an exploration has found. `warn` repeats a bad verdict."""
    problem = study.problem
    if not (evaluated or wording.has_one_answer(problem)):
        when = "when you explore" if problem.explores else "with several objectives and no weights"
        raise BostratError(f"{when} no one point is best; drop --optimum")
    if problem.explores:
        found, warnings = _exploration(study, context), study.diagnose().warnings
    elif wording.has_one_answer(problem):
        best = study.best(evaluated=evaluated, context=context)
        found, warnings = _best(study, best, evaluated), best.warnings
        if problem.is_weighted:
            front = _front(study, study.pareto(context=context))
            found = Report(f"{found.text}\n\n{front.text}", found.data | {"front": front.data})
    else:
        points = study.pareto(context=context)
        front, warnings = _front(study, points), points[0].warnings
        found = Report("\n".join([front.text, *wording.conditions(problem, points[0].params)]), front.data)
    return Report("\n".join([found.text, *warning_lines(warnings if warn else ())]), found.data)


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


def _best(study: Study, best: Recommendation[Any], evaluated: bool) -> Report:
    problem = study.problem
    tried = "settings that were tried in another context" if best.id is None else f"trial {best.id}"
    lines = [
        f"Best: {tried}" if evaluated else "The model's optimum:",
        table(as_written(problem, best.params).items()),
    ]
    for each in wording.estimates(study, best):
        lines.append(f"Predicted {each.title}: {each.predicted} (95% interval {each.low} to {each.high})")
        if not problem.compared:
            lines.append(f"Observed {each.name}: {each.observed or 'not evaluated'}")
    if problem.requirements:
        lines.append(f"Chance that the outcome constraints hold: {best.feasibility:.0%}")
    lines += wording.remarks(problem, best)
    if measured := best.best_measured:
        lines += [
            f"Best measurement: trial {measured.id}",
            table(as_written(problem, measured.params).items()),
        ]
    typed = study.trial(best.id).typed if best.id is not None else {}
    return Report("\n".join([*lines, *best.notes]), asdict(best) | {"typed": typed})


def _exploration(study: Study, context: Params | None) -> Report:
    problem, lines = study.problem, list(wording.exploration(study))
    data = {"diagnosis": model_checks(study).data, "feasible": None}
    if wording.has_front(problem):
        points = study.pareto(context=context)
        heading = "These settings meet the outcome constraints (predicted, with 95% intervals):"
        lines += [heading, _estimates_table(study, points), *wording.footnotes(points)]
        lines += wording.conditions(problem, points[0].params)
        data["feasible"] = list(map(asdict, points))
    return Report("\n".join(lines), data)


def _front(study: Study, front: list[Point]) -> Report:
    first = next(iter(study.problem.objectives))
    front = sorted(front, key=lambda point: point.predicted[first])
    lines = ["The front (predicted, with 95% intervals):", _estimates_table(study, front)]
    data = list(map(asdict, front))
    with suppress(BostratError):  # no comparison stands
        favourite = study.favourite().id
        lines.append(f"Your comparisons favour trial {favourite}.")
        data = [point | {"favourite": point["id"] == favourite} for point in data]
    return Report("\n".join([*lines, *wording.footnotes(front)]), data)


def _estimates_table(study: Study, points: Sequence[Point]) -> str:
    problem, rows = study.problem, []
    for point in points:
        cells = [
            each.predicted + (f" ({each.low} to {each.high})" if each.low != each.high else "")
            for each in wording.estimates(study, point)
        ]
        cells += [f"{point.desirability:.3g}"] if problem.is_weighted else []
        rows.append((point.id, cells, point.params))
    return points_table(problem, [*problem.objectives, *["desirability"] * problem.is_weighted], rows)


def points_table(
    problem: Problem, outcomes: Sequence[str], rows: Sequence[tuple[int | None, list[str], Params]]
) -> str:
    """A table with a row per trial: its id, its outcomes as text, and its settings."""
    rows = [(trial_id, values, as_written(problem, params)) for trial_id, values, params in rows]
    body = [
        [
            "" if trial_id is None else trial_id,
            *values,
            *(params.get(name, "") for name in problem.parameters),
        ]
        for trial_id, values, params in rows
    ]
    return table([["id", *outcomes, *problem.parameters], *body])

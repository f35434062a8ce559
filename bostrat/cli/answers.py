"""The recommendation and the verdict on the model, as text and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from bostrat.cli.output import Report, table
from bostrat.display import told_apart
from bostrat.errors import BostratError
from bostrat.problem import Params, Problem
from bostrat.study import Study
from bostrat.study.diagnostics import Diagnosis


def recommendation(study: Study, *, evaluated: bool = True, warn: bool = True) -> Report:
    """The best point, or the front if there are several objectives. `warn` repeats a bad verdict."""
    problem = study.problem
    if len(problem.objectives) > 1:
        if not evaluated:
            raise BostratError("with several objectives no one point is best; drop --optimum for the front")
        front, point = _front(study), study.pareto()[0]
        return replace(
            front, text="\n".join([front.text, *point.notes, *warned(point.warnings if warn else ())])
        )
    best = study.best(evaluated=evaluated)
    (name,), (predicted, low, high) = problem.objectives, told_apart(best.predicted, *best.interval)
    lines = [
        f"Best: trial {best.id}" if evaluated else "The model's optimum:",
        table(best.params.items()),
        f"Predicted {name}: {predicted} (95% interval {low} to {high})",
    ]
    if not problem.compared:
        observed = "not evaluated" if best.observed is None else told_apart(best.observed, *best.interval)[0]
        lines.append(f"Observed {name}: {observed}")
    if problem.requirements:
        lines.append(f"Chance that the outcome constraints hold: {best.feasibility:.0%}")
    if best.best_measured:
        lines += [
            f"Best measurement: trial {best.best_measured.id}",
            table(best.best_measured.params.items()),
        ]
    return Report("\n".join([*lines, *best.notes, *warned(best.warnings if warn else ())]), asdict(best))


def warned(warnings: Sequence[str]) -> list[str]:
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

    def estimate(*values: float) -> str:
        predicted, low, high = told_apart(*values)
        return predicted + (f" ({low} to {high})" if low != high else "")

    first = next(iter(problem.objectives))
    front.sort(key=lambda point: point.predicted[first])
    rows = [
        (
            point.id,
            [
                estimate(*(part[name] for part in (point.predicted, *point.interval)))
                for name in problem.objectives
            ],
            point.params,
        )
        for point in front
    ]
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

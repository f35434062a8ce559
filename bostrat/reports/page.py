"""One page that gives a study's answer, and the reasons to believe it or not."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from plotly.graph_objects import Figure
from plotly.offline import get_plotlyjs

from bostrat.errors import BostratError, trying_to
from bostrat.files import as_path, atomic_write
from bostrat.reports import plots, wording
from bostrat.reports.style import NothingToPlot, format_value
from bostrat.sheets.settings import as_written
from bostrat.shell import quoted
from bostrat.study import Study

_MAX_CELLS, _MAX_PARAMETERS, _MAX_NOTES, _MAX_FRONT, _MAX_OBJECTIVES = 300_000, 50, 20, 100, 4
_MARK = "<!DOCTYPE html><!-- bostrat report -->"


def report(study: Study | str | os.PathLike[str], path: str | os.PathLike[str]) -> None:
    """Write a study's answer, model checks, plots and trials as one HTML page that needs no network.

    Args:
        study: A study, or the path of its record.
        path: Where the page goes. Only an earlier report is replaced, and only once the new one is whole.
    """
    study, path = study if isinstance(study, Study) else Study.load(study), as_path(path)
    with trying_to(f"write {path}"):
        if path.exists() and not _is_report(path):
            raise BostratError(f"{path} is not a report, and is left as it is; name another file")
        with atomic_write(path) as file:
            file.write((_MARK + _page(study)).encode(errors="backslashreplace"))


def _is_report(path: Path) -> bool:
    """An empty file counts, but no device or pipe, which a new file must not take the place of."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MARK)) in (b"", _MARK.encode())


def _page(study: Study) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("bostrat.reports", ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["format_value"], templates.globals["wording"] = format_value, wording
    figures, problem, trials = list(_figures(study)), study.problem, study.trials
    parameters = list(problem.parameters)[:_MAX_PARAMETERS]
    notes = list(dict.fromkeys(name for trial in trials for name in trial.notes))
    columns = len(parameters) + len(problem.all_outcomes) + len(notes[:_MAX_NOTES]) + 3
    return templates.get_template("page.html").render(
        study=study,
        settings=lambda point: as_written(problem, point.params),
        problem=problem,
        title=study.record.stem if study.record else "Study",
        record=study.record and quoted(study.record.name),
        parameters=parameters,
        notes=notes[:_MAX_NOTES],
        more_notes=len(notes) > _MAX_NOTES,
        diagnosis=study.diagnose(),
        figures=figures,
        plotly=get_plotlyjs() if figures else "",
        trials=trials[-_MAX_CELLS // columns :],  # as many as a browser can comfortably hold
        **_answer(study),
    )


def _answer(study: Study) -> dict[str, Any]:
    """The best point, the front or both, or else why there is neither."""
    problem, favourite = study.problem, None
    try:
        best = {"best": study.best()} if wording.has_one_answer(problem) else {}
        if not wording.has_front(problem):
            return best
        front = study.pareto()
    except BostratError as error:
        return {"no_answer": str(error)}
    with suppress(BostratError):  # no comparison stands
        favourite = study.favourite()
    spread = front[:: len(front) // _MAX_FRONT + 1]
    spread += [favourite] if favourite and favourite not in spread else []
    return {**best, "front": spread, "front_size": len(front), "favourite": favourite}


def _figures(study: Study) -> Iterator[str]:
    """Those that suit the problem and have something to show, as JSON that is safe inside a script."""
    problem = study.problem
    names, modelled = (
        list(problem.objectives)[:_MAX_OBJECTIVES],
        problem.modelled_objectives[:_MAX_OBJECTIVES],
    )
    found = study.diagnose().inspections.get(modelled[0])
    ranked = found and sorted(problem.space.free, key=lambda name: -found.importance.get(name, 1))
    makers: list[Callable[..., Figure]] = [
        plots.front if names[1:] and not problem.explores else plots.progress
    ]
    for name in dict.fromkeys([*names, *modelled]):
        makers += [partial(plots.slices, objective=name)] if name in names else []
        makers += [plots.contour] if names == [name] else []
        makers += [partial(plots.importance, objective=name), partial(plots.leave_one_out, objective=name)]
    makers += [partial(plots.parallel, parameters=ranked or None), plots.trust_regions]
    if len({trial.execution.worker for trial in study.trials if trial.execution}) > 1:
        makers.append(plots.timeline)
    for make in makers:
        with suppress(NothingToPlot):
            yield make(study).to_json().replace("<", "\\u003c")

"""Figures of what the model believes."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from bostrat.errors import BostratError
from bostrat.problem import Params, Problem
from bostrat.problem.expression import Array
from bostrat.problem.parameters import BaseParameter
from bostrat.reports import style
from bostrat.reports.history import symbols
from bostrat.reports.style import NothingToPlot, label, markers, styled
from bostrat.reports.wording import has_one_answer
from bostrat.study import Study
from bostrat.study.arguments import takes_study
lazy from bostrat.engine.analysis.cross_validation import Inspection

_MAX_SLICES, _MAX_BARS, _MAX_DOTS = 6, 20, 1000
_SLICE_POINTS, _CONTOUR_POINTS = 60, 30
_OUTLINE = {"width": 1, "color": "black"}
_DOTTED = {"color": style.GREY, "dash": "dot"}
_STAR = {"symbol": "star", "size": 13, "color": style.ORANGE, "line": _OUTLINE}


@takes_study
def slices(study: Study, objective: str | None = None, parameters: Sequence[str] | None = None) -> go.Figure:
    """Plot the prediction and its 95% interval along each parameter, through the best point.

    Args:
        study: The study to show.
        objective: The name of the objective. By default it is the first.
        parameters: The names of the parameters to vary. By default they are the six that matter most.
    """
    problem, name = study.problem, style.objective_named(study.problem, objective)
    anchor = _anchor(study, name)
    names = _chosen(study, name, anchor, parameters, _MAX_SLICES)
    grids = [_grid(problem.parameters[each], _SLICE_POINTS) for each in names]
    changes = [{each: value} for each, grid in zip(names, grids, strict=True) for value in grid]
    bands, allowed = _predicted(study, name, anchor, [*changes, {}])
    columns = min(len(names), 3)
    rows = -(-len(names) // columns)
    spacing = {"vertical_spacing": 0.4 / rows, "horizontal_spacing": 0.06}
    figure = make_subplots(rows, columns, shared_yaxes=True, **spacing)
    for place, (start, end) in enumerate(pairwise(np.cumsum([0, *map(len, grids)]))):
        parameter, cell = problem.parameters[names[place]], style.subplot(place, columns)
        x, (centre, low, high) = style.positions(parameter, grids[place]), bands[start:end].T
        if style.listed(parameter):
            bars = {"array": high - centre, "arrayminus": centre - low, "thickness": 1}
            figure.add_scatter(x=x, y=centre, error_y=bars, mode="markers", marker_color=style.BLUE, **cell)
        else:
            figure.add_trace(style.band(x, low, high, style.BLUE), **cell)
            figure.add_scatter(x=x, y=centre, mode="lines", line=_DOTTED | {"width": 1}, **cell)
            feasible = np.where(allowed[start:end], centre, np.nan)
            figure.add_scatter(x=x, y=feasible, mode="lines", line_color=style.BLUE, **cell)
        best = style.positions(parameter, [anchor[names[place]]])
        figure.add_scatter(x=best, y=bands[-1, :1], mode="markers", marker=_STAR, **cell)
        figure.update_xaxes(style.axis(names[place], parameter), **cell)
    figure.update_traces(hoverinfo="x+y", selector={"fill": None}).update_yaxes(title_text=label(name), col=1)
    figure.update_yaxes(type=style.scale_for(bands.ravel())).update_layout(showlegend=False)
    title = f"Predicted {name} through {_anchor_name(problem)}, with 95% intervals"
    return styled(figure, title, height=90 + 250 * rows)


@takes_study
def contour(study: Study, objective: str | None = None, parameters: Sequence[str] | None = None) -> go.Figure:
    """Plot the prediction over two parameters, with the others held at the best point.

    Args:
        study: The study to show.
        objective: The name of the objective. By default it is the first.
        parameters: The names of the two parameters. By default they are those that matter most.
    """
    problem, name = study.problem, style.objective_named(study.problem, objective)
    anchor = _anchor(study, name)
    if len(names := _chosen(study, name, anchor, parameters, 2)) != 2:
        raise NothingToPlot("a contour needs exactly two parameters")
    across, up = (problem.parameters[each] for each in names)
    xs, ys = _grid(across, _CONTOUR_POINTS), _grid(up, _CONTOUR_POINTS)
    changes = [dict(zip(names, (x, y), strict=True)) for y, x in product(ys, xs)]
    bands, allowed = _predicted(study, name, anchor, changes)
    z, objective_of = np.where(allowed, bands[:, 0], np.nan).reshape(len(ys), -1), problem.objectives[name]
    listed = style.listed(across) or style.listed(up)
    surface = (go.Heatmap if listed else go.Contour)(
        x=style.positions(across, xs), y=style.positions(up, ys), z=z, hoverinfo="x+y+z",
        colorscale="Blues", reversescale=objective_of.sign < 0, colorbar={"title": {"text": label(name)}},
    )  # fmt: skip
    completed = [trial for trial in study.trials if trial.status == "completed"]
    tried = [trial for trial in completed if set(names) <= trial.params.keys()]
    tried = tried[:: len(tried) // _MAX_DOTS + 1]
    points = [*(trial.params for trial in tried), anchor]
    x, y = (style.positions(problem.parameters[each], [point[each] for point in points]) for each in names)
    figure = go.Figure([surface, markers(tried, x[:-1], y[:-1], "results", color="white", line=_OUTLINE)])
    figure.add_scatter(x=x[-1:], y=y[-1:], mode="markers", marker=_STAR, hoverinfo="skip")
    figure.update_layout(xaxis=style.axis(names[0], across), yaxis=style.axis(names[1], up), showlegend=False)
    return styled(figure, f"Predicted {name} around {_anchor_name(problem)}, with the results", height=440)


@takes_study
def importance(study: Study, objective: str | None = None) -> go.Figure:
    """Plot each parameter's share of the model's variance. With interactions, they add up to over 100%.

    Args:
        study: The study to show.
        objective: The name of the objective. By default it is the first.
    """
    name = _modelled(study.problem, objective)
    ranked = sorted(_inspection(study, name).importance.items(), key=lambda item: -item[1])
    if not (shares := ranked[:_MAX_BARS][::-1]):
        raise NothingToPlot("only the fidelity varies")
    bars = go.Bar(x=[share for _, share in shares], orientation="h", marker_color=style.BLUE, hoverinfo="x")
    figure = go.Figure(bars).update_xaxes(tickformat=".0%")
    figure.update_yaxes(tickvals=list(range(len(shares))), ticktext=[label(each) for each, _ in shares])
    height = 130 + 28 * len(shares)
    return styled(figure, f"What {name} depends on", "share of the model's variance", height=height)


@takes_study
def leave_one_out(study: Study, objective: str | None = None) -> go.Figure:
    """Plot each result against its prediction from all the others, with the 95% interval.

    Args:
        study: The study to show.
        objective: The name of the objective. By default it is the first.
    """
    name, trials = _modelled(study.problem, objective), study.trials
    found, figure = _inspection(study, name), go.Figure()
    ends, odd = [found.observed.min(), found.observed.max()], np.isin(found.ids, list(found.outliers))
    figure.add_scatter(x=ends, y=ends, mode="lines", line=_DOTTED, showlegend=False, hoverinfo="skip")
    above, below = found.high - found.predicted, found.predicted - found.low
    groups = (~odd, "results", style.BLUE), (odd, "at odds with its neighbours", style.RED)
    for rows, title, colour in groups:
        if rows.any():
            group = [trials[each] for each in found.ids[rows]]
            points = markers(group, found.observed[rows], found.predicted[rows], title, color=colour)
            points.update(marker_symbol=symbols(group, None, {}, name))
            bars = {"array": above[rows], "arrayminus": below[rows]}
            figure.add_trace(points.update(error_y=bars | {"thickness": 0.6, "width": 0, "color": colour}))
    scale = style.scale_for([*found.observed, *found.predicted])
    low, high = (np.log10 if scale == "log" else np.array)(np.quantile([*ends, *found.predicted], [0, 1]))
    margin = (high - low) / 15  # around the points, not the widest bar
    limits = {"type": scale, "range": [low - margin, high + margin]}
    figure.update_layout(xaxis=limits, yaxis=limits, showlegend=bool(odd.any()))
    return styled(figure, f"Each {name}, predicted without it", "measured", "predicted")


def _modelled(problem: Problem, name: str | None) -> str:
    """A formula has no model of its own, so the outcomes in it may be named. By default the first."""
    first = problem.modelled_objectives[0]
    if (name := name or first) not in problem.modelled_objectives:
        formula = style.objective_named(problem, name)
        raise NothingToPlot(f"{formula!r} is a formula; name an outcome that is measured, such as {first!r}")
    if problem.all_outcomes[name].type == "binary":
        raise NothingToPlot("a model of passes and fails has no measurements to be checked against")
    return name


def _inspection(study: Study, name: str) -> Inspection:
    if name not in (inspections := study.diagnose().inspections):
        raise NothingToPlot(f"there are too few results of {name!r} to check the model")
    return inspections[name]


def _anchor(study: Study, name: str) -> Params:
    """The best point; with a front, its best in this objective; in an exploration, the most central."""
    try:
        if study.problem.explores:
            tried = [point.params for point in study.pareto()]
            X = study.problem.space.encode(tried)
            return tried[int(np.abs(X - X.mean(axis=0)).sum(axis=1).argmin())]
        if has_one_answer(study.problem):
            return study.best().params
        utility = study.problem.objectives[name].utility
        return max(study.pareto(), key=lambda point: utility(point.predicted[name])).params
    except BostratError as error:
        raise NothingToPlot(str(error)) from None


def _anchor_name(problem: Problem) -> str:
    point = "a central trial (★)" if problem.explores else "the best point (★)"
    return (
        point
        + " in the latest context" * bool(problem.contexts)
        + ", if held exactly" * bool(problem.tolerances)
    )


def _chosen(study: Study, name: str, anchor: Params, given: Sequence[str] | None, count: int) -> list[str]:
    names = [each for each in style.parameters_named(study.problem, given) if each in anchor]
    if not names:
        raise NothingToPlot("none of these parameters is in use at the best point")
    if not (names := [each for each in names if not style.is_long_order(study.problem.parameters[each])]):
        raise NothingToPlot("a long order has too many values to lie along an axis")
    if given is None and len(names) > count and (found := study.diagnose().inspections.get(name)):
        names.sort(key=lambda each: -found.importance.get(each, 0))
    return names if given else names[:count]


def _grid(parameter: BaseParameter, count: int) -> list[Any]:
    if values := style.listed(parameter):
        return list(filter(parameter.offers, values))[: 2 * count]
    return list(dict.fromkeys(parameter.decode(np.linspace(0, 1, count)[:, None])))


def _predicted(study: Study, name: str, anchor: Params, changes: list[Params]) -> tuple[Array, Array]:
    """`len(changes) × 3` predictions, lows and highs, and which points meet the constraints on inputs."""
    space = study.problem.space
    points = [space.moved(anchor, change) for change in changes]
    bands = study.predict(points).to_numpy().reshape(len(points), -1, 3)
    # Off a mixture's plane nothing is allowed, and a blank figure would help nobody.
    allowed = space.feasible(space.encode(points)) | any(each.is_equality for each in space.constraints)
    return bands[:, list(study.problem.all_outcomes).index(name)], allowed

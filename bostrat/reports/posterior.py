"""Figures of what the model believes."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from bostrat.errors import BostratError
from bostrat.problem import Categorical, Ordinal, Params
from bostrat.problem.expression import Array
from bostrat.problem.parameters import BaseParameter
from bostrat.reports import style
from bostrat.reports.style import NothingToPlot, label, markers, styled
from bostrat.study import Study
from bostrat.study.arguments import takes_study

if TYPE_CHECKING:
    from bostrat.engine.analysis.cross_validation import Inspection

_MAX_SLICES, _MAX_BARS, _MAX_DOTS = 6, 20, 1000
_SLICE_POINTS, _CONTOUR_POINTS = 60, 30
_STAR = {"symbol": "star", "size": 13, "color": style.ORANGE, "line": {"width": 1, "color": "black"}}


@takes_study
def slices(study: Study, objective: str | None = None, parameters: Sequence[str] | None = None) -> go.Figure:
    """The prediction and its 95% interval along each parameter, through the best point.

    By default, along the six that matter most.
    """
    problem, name = study.problem, style.objective_named(study.problem, objective)
    anchor = _anchor(study, name)
    names = _chosen(study, name, anchor, parameters, _MAX_SLICES)
    grids = [_grid(problem.parameters[each], _SLICE_POINTS) for each in names]
    changes = [{each: value} for each, grid in zip(names, grids, strict=True) for value in grid]
    bands, allowed = _predicted(study, name, anchor, [*changes, {}])
    columns = min(len(names), 3)
    rows = -(-len(names) // columns)
    figure = make_subplots(
        rows, columns, shared_yaxes=True, vertical_spacing=0.4 / rows, horizontal_spacing=0.06
    )
    for place, (start, end) in enumerate(pairwise(np.cumsum([0, *map(len, grids)]))):
        parameter, cell = (
            problem.parameters[names[place]],
            {"row": place // columns + 1, "col": place % columns + 1},
        )
        x, (centre, low, high) = style.positions(parameter, grids[place]), bands[start:end].T
        if isinstance(parameter, Categorical | Ordinal):
            bars = {"array": high - centre, "arrayminus": centre - low, "thickness": 1}
            figure.add_scatter(x=x, y=centre, error_y=bars, mode="markers", marker_color=style.BLUE, **cell)
        else:
            figure.add_trace(style.band(x, low, high, style.BLUE), **cell)
            figure.add_scatter(
                x=x, y=centre, mode="lines", line={"color": style.GREY, "dash": "dot", "width": 1}, **cell
            )
            figure.add_scatter(
                x=x,
                y=np.where(allowed[start:end], centre, np.nan),
                mode="lines",
                line_color=style.BLUE,
                **cell,
            )
        figure.add_scatter(
            x=style.positions(parameter, [anchor[names[place]]]),
            y=bands[-1, :1],
            mode="markers",
            marker=_STAR,
            **cell,
        )
        figure.update_xaxes(style.axis(names[place], parameter), **cell)
    figure.update_traces(hoverinfo="x+y", selector={"fill": None}).update_yaxes(title_text=label(name), col=1)
    figure.update_yaxes(type=style.scale_for(bands.ravel())).update_layout(showlegend=False)
    return styled(
        figure, f"Predicted {name} through the best point (★), with 95% intervals", height=90 + 250 * rows
    )


@takes_study
def contour(study: Study, objective: str | None = None, parameters: Sequence[str] | None = None) -> go.Figure:
    """The prediction over two parameters, by default those that matter most, with the rest at their best."""
    problem, name = study.problem, style.objective_named(study.problem, objective)
    anchor = _anchor(study, name)
    if len(names := _chosen(study, name, anchor, parameters, 2)) != 2:
        raise NothingToPlot("a contour needs exactly two parameters")
    across, up = (problem.parameters[each] for each in names)
    xs, ys = _grid(across, _CONTOUR_POINTS), _grid(up, _CONTOUR_POINTS)
    bands, allowed = _predicted(
        study, name, anchor, [dict(zip(names, (x, y), strict=True)) for y, x in product(ys, xs)]
    )
    z, objective_of = np.where(allowed, bands[:, 0], np.nan).reshape(len(ys), -1), problem.objectives[name]
    listed = any(isinstance(each, Categorical | Ordinal) for each in (across, up))
    surface = (go.Heatmap if listed else go.Contour)(
        x=style.positions(across, xs), y=style.positions(up, ys), z=z, hoverinfo="x+y+z",
        colorscale="Blues", reversescale=objective_of.sign < 0, colorbar={"title": {"text": label(name)}},
    )  # fmt: skip
    tried = [
        trial for trial in study.trials if trial.status == "completed" and set(names) <= trial.params.keys()
    ]
    tried = tried[:: len(tried) // _MAX_DOTS + 1]
    x, y = (
        style.positions(problem.parameters[each], [*(t.params[each] for t in tried), anchor[each]])
        for each in names
    )
    figure = go.Figure(
        [
            surface,
            markers(tried, x[:-1], y[:-1], "results", color="white", line={"width": 1, "color": "black"}),
        ]
    )
    figure.add_scatter(x=x[-1:], y=y[-1:], mode="markers", marker=_STAR, hoverinfo="skip")
    figure.update_layout(xaxis=style.axis(names[0], across), yaxis=style.axis(names[1], up), showlegend=False)
    return styled(figure, f"Predicted {name} around the best point (★), with the results", height=440)


@takes_study
def importance(study: Study, objective: str | None = None) -> go.Figure:
    """Each parameter's share of the variation in the model. With interactions, they add up to over 100%."""
    name = style.objective_named(study.problem, objective)
    if not (shares := _by_importance(_inspection(study, name))[:_MAX_BARS][::-1]):
        raise NothingToPlot("only the fidelity varies")
    figure = go.Figure(
        go.Bar(x=[share for _, share in shares], orientation="h", marker_color=style.BLUE, hoverinfo="x")
    )
    figure.update_yaxes(tickvals=list(range(len(shares))), ticktext=[label(each) for each, _ in shares])
    figure.update_xaxes(tickformat=".0%")
    return styled(
        figure, f"What {name} depends on", "share of the model's variance", height=130 + 28 * len(shares)
    )


@takes_study
def leave_one_out(study: Study, objective: str | None = None) -> go.Figure:
    """Each result against its prediction from all the others, with the 95% interval."""
    name, trials = style.objective_named(study.problem, objective), study.trials
    found, figure = _inspection(study, name), go.Figure()
    ends, odd = [found.observed.min(), found.observed.max()], np.isin(found.ids, list(found.odd))
    figure.add_scatter(
        x=ends,
        y=ends,
        mode="lines",
        line={"color": style.GREY, "dash": "dot"},
        showlegend=False,
        hoverinfo="skip",
    )
    for rows, title, colour in (
        (~odd, "results", style.BLUE),
        (odd, "at odds with its neighbours", style.RED),
    ):
        if rows.any():
            points = markers(
                [trials[each] for each in found.ids[rows]],
                found.observed[rows],
                found.predicted[rows],
                title,
                color=colour,
            )
            bars = {
                "array": (found.high - found.predicted)[rows],
                "arrayminus": (found.predicted - found.low)[rows],
            }
            figure.add_trace(points.update(error_y=bars | {"thickness": 0.6, "width": 0, "color": colour}))
    scale = style.scale_for([*found.observed, *found.predicted])
    low, high = (np.log10 if scale == "log" else np.array)(np.quantile([*ends, *found.predicted], [0, 1]))
    limits = {
        "type": scale,
        "range": [low - (high - low) / 15, high + (high - low) / 15],
    }  # not the widest bar's
    figure.update_layout(xaxis=limits, yaxis=limits, showlegend=bool(odd.any()))
    return styled(figure, f"Each {name}, predicted without it", "measured", "predicted")


def _inspection(study: Study, name: str) -> Inspection:
    if name not in (inspections := study.diagnose().inspections):
        raise NothingToPlot(f"there are too few results of {name!r} to check the model")
    return inspections[name]


def _by_importance(found: Inspection) -> list[tuple[str, float]]:
    return sorted(found.importance.items(), key=lambda item: -item[1])


def _anchor(study: Study, name: str) -> Params:
    """The best point; with several objectives, the front's best in this one."""
    try:
        if len(study.problem.objectives) == 1:
            return study.best().params
        utility = study.problem.objectives[name].utility
        return max(study.pareto(), key=lambda point: utility(point.predicted[name])).params
    except BostratError as error:
        raise NothingToPlot(str(error)) from None


def _chosen(study: Study, name: str, anchor: Params, given: Sequence[str] | None, count: int) -> list[str]:
    names = [each for each in style.parameters_named(study.problem, given) if each in anchor]
    if not names:
        raise NothingToPlot("none of these parameters is in use at the best point")
    if given is None and len(names) > count and (found := study.diagnose().inspections.get(name)):
        names.sort(key=lambda each: -found.importance.get(each, 0))
    return names if given else names[:count]


def _grid(parameter: BaseParameter, count: int) -> list[Any]:
    if isinstance(parameter, Categorical | Ordinal):
        return list(parameter.offered[: 2 * count])
    return list(dict.fromkeys(parameter.decode(np.linspace(0, 1, count)[:, None])))


def _predicted(study: Study, name: str, anchor: Params, changes: list[Params]) -> tuple[Array, Array]:
    """`len(changes) × 3` predictions, lows and highs, and which points meet the constraints on inputs."""
    space = study.problem.space
    points = [space.moved(anchor, change) for change in changes]
    bands = (
        study.predict(points).to_numpy().reshape(len(points), -1, 3)[:, study.problem.outcomes.index(name)]
    )
    # Off a mixture's plane nothing is allowed, and a blank figure would help nobody.
    allowed = space.feasible(space.encode(points)) | any(each.is_equality for each in space.constraints)
    return bands, allowed

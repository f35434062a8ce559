"""Figures of what was measured. They fit no model."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, cycle, islice
from typing import Any

import moocore
import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from bostrat.errors import BostratError
from bostrat.problem import Problem, Trial
from bostrat.problem.expression import Array
from bostrat.problem.front import front_rows, reference_point, utilities
from bostrat.problem.trials import counting
from bostrat.reports import style
from bostrat.reports.style import NothingToPlot, label, markers, styled
from bostrat.study import Study
from bostrat.study.arguments import require_study, takes_study

_MAX_AXES, _MAX_LINES, _MAX_PAIRS = 10, 2000, 6
_MAX_VOLUME_OBJECTIVES, _VOLUME_STEPS = 5, 100
_HOLLOW = {"color": style.GREY, "symbol": "circle-open"}


@takes_study
def progress(study: Study, objective: str | None = None) -> go.Figure:
    """Each result in turn, and the best that counts so far."""
    problem, trials = study.problem, study.trials
    name = style.objective_named(problem, objective)
    measured, good = _measured(trials, name), counting(problem, trials)
    ids, figure = {trial.id for trial in good}, go.Figure()
    others = [trial for trial in measured if trial.id not in ids]
    for group, title, look in (
        (good, "results", {"color": style.BLUE}),
        (others, "cannot be recommended", _HOLLOW),
    ):
        if group:
            figure.add_trace(
                markers(group, [t.id for t in group], [t.values[name] for t in group], title, **look)
            )
    best = _best_so_far(problem, name, trials)
    figure.add_scatter(y=best, name="best so far", mode="lines", line={"color": style.ORANGE, "shape": "hv"})
    if failed := [trial for trial in trials if trial.status == "failed"]:
        rug = markers(
            failed,
            [trial.id for trial in failed],
            [0.02] * len(failed),
            "failed",
            color=style.RED,
            symbol="x",
        )
        figure.add_trace(rug.update(yaxis="y2"))
        figure.update_layout(yaxis2={"overlaying": "y", "range": [0, 1], "visible": False})
    figure.update_layout(yaxis_type=style.scale_for([trial.values[name] for trial in measured]))
    return styled(figure, f"Progress of {name}", "trial", name)


@takes_study
def parallel(
    study: Study, objective: str | None = None, parameters: Sequence[str] | None = None
) -> go.Figure:
    """A line per result, through up to ten parameters. Drag along an axis to select."""
    problem = study.problem
    name = style.objective_named(problem, objective)
    trials = sorted(
        _measured(study.trials, name), key=lambda t: problem.objectives[name].utility(t.values[name])
    )
    trials = trials[:: -(len(trials) // _MAX_LINES + 1)][::-1]  # the best is kept, and drawn last
    values = [trial.values[name] for trial in trials]
    axes = [
        _dimension(problem, each, trials) for each in style.parameters_named(problem, parameters)[:_MAX_AXES]
    ]
    figure = go.Figure(
        go.Parcoords(
            dimensions=[*axes, {"label": label(name), "values": values}],
            line={
                "color": np.arange(len(trials)),
                "colorscale": [[0, "#dddddd"], [0.7, "#a6cee3"], [1, "#08306b"]],
            },
        )
    )
    return styled(figure, f"Settings and {name}; darker is better").update_layout(
        margin={"t": 90, "l": 90, "r": 70}
    )


@takes_study
def front(study: Study) -> go.Figure:
    """The measured Pareto front for each pair of objectives, and how its hypervolume has grown."""
    problem, trials = study.problem, study.trials
    if len(problem.objectives) < 2 or not (good := counting(problem, trials)):
        raise NothingToPlot("a front needs several objectives and a feasible result")
    scores = utilities(problem, [trial.values for trial in good])
    leading = [good[row] for row in front_rows(scores)]
    pairs = list(islice(combinations(problem.objectives, 2), _MAX_PAIRS))
    rows = (len(pairs) + 2) // 2
    figure = make_subplots(rows, 2, horizontal_spacing=0.14, vertical_spacing=0.3 / rows)
    for place, (x, y) in enumerate(pairs):
        cell = {"row": place // 2 + 1, "col": place % 2 + 1}
        for group, title, look in ((good, "results", _HOLLOW), (leading, "front", {"color": style.BLUE})):
            points = markers(group, [t.values[x] for t in group], [t.values[y] for t in group], title, **look)
            figure.add_trace(points.update(showlegend=not place), **cell)
        figure.update_xaxes(title_text=label(x), **cell).update_yaxes(title_text=label(y), **cell)
    if len(problem.objectives) <= _MAX_VOLUME_OBJECTIVES:
        cell = {"row": len(pairs) // 2 + 1, "col": len(pairs) % 2 + 1}
        volumes = _volumes(problem, trials, reference_point(problem, scores))
        figure.add_scatter(
            y=volumes, line={"color": style.ORANGE, "shape": "hv"}, mode="lines", showlegend=False, **cell
        )
        figure.update_xaxes(title_text="trial", **cell).update_yaxes(title_text="hypervolume", **cell)
    return styled(figure, "The measured front", height=60 + 320 * rows)


@takes_study
def trust_regions(study: Study) -> go.Figure:
    """The side of each region. A jump back up from the bottom is a restart."""
    if not (history := study.region_lengths):
        raise NothingToPlot("this study has had no trust region")
    figure = go.Figure()
    for region in range(max(len(lengths) for _, lengths in history)):
        x, y = zip(
            *((first, lengths[region]) for first, lengths in history if region < len(lengths)), strict=True
        )
        figure.add_scatter(x=x, y=y, name=f"region {region}", mode="lines", line_shape="hv")
    return styled(figure, "Trust regions", "trial", "side, as a share of the range").update_yaxes(type="log")


@takes_study
def timeline(study: Study) -> go.Figure:
    """What each worker was doing, and when."""
    runs = [
        (t, e.worker or 0, e.started, e.seconds)
        for t in study.trials
        if (e := t.execution) and e.started and e.seconds
    ]
    if not runs:
        raise NothingToPlot("no trial has a recorded start and duration")
    origin, figure = min(started for _, _, started, _ in runs), go.Figure()
    for status, colour in (("completed", style.BLUE), ("stopped", style.ORANGE), ("failed", style.RED)):
        if group := [run for run in runs if run[0].status == status]:
            trials, workers, starts, seconds = zip(*group, strict=True)
            figure.add_bar(
                y=workers, base=np.subtract(starts, origin), x=seconds, orientation="h", name=status,
                marker={"color": colour, "line": {"color": "white", "width": 0.5 * (len(runs) < 1000)}},
                hovertext=[f"trial {trial.id}" for trial in trials], hoverinfo="text+x",
            )  # fmt: skip
    figure.update_layout(
        barmode="overlay", yaxis={"tickformat": "d", "dtick": max(run[1] for run in runs) // 16 + 1}
    )
    return styled(figure, "Workers", "seconds since the first trial began", "worker")


def compare(studies: Mapping[str, Study | Sequence[Study]]) -> go.Figure:
    """The best result so far, or the hypervolume: the median and quartiles of each label's studies."""
    if not isinstance(studies, Mapping):
        raise BostratError("give the studies by label, as in {'auto': [first, second]}")
    groups = {
        name: list(
            map(require_study, each if isinstance(each, Iterable) and not isinstance(each, str) else [each])
        )
        for name, each in studies.items()
    }
    runs = {
        name: [(study.problem, study.trials) for study in group] for name, group in groups.items() if group
    }
    everything = [run for group in runs.values() for run in group]
    if not (good := [trial for run in everything for trial in counting(*run)]):
        raise NothingToPlot("no study has a feasible result")
    problem, (name, *several) = everything[0][0], everything[0][0].objectives
    if any(other.objectives != problem.objectives for other, _ in everything):
        raise BostratError("the studies must have the same objectives")
    reference = reference_point(problem, utilities(problem, [trial.values for trial in good]))
    figure = go.Figure()
    for (title, group), colour in zip(runs.items(), cycle(style.PALETTE)):
        curves = [
            _volumes(*run, reference) if several else _best_so_far(run[0], name, run[1]) for run in group
        ]
        length = max(map(len, curves))
        # A study that ended early keeps its last value. The lines begin once every study has a result.
        padded = [
            np.pad(each, (0, length - len(each)), "edge") if len(each) else np.full(length, np.nan)
            for each in curves
        ]
        low, middle, high = np.quantile(padded, [0.25, 0.5, 0.75], axis=0)
        x = np.flatnonzero(~np.isnan(middle))
        figure.add_trace(style.band((x + 1).tolist(), low[x], high[x], colour))
        figure.add_scatter(x=x + 1, y=middle[x], name=label(title), mode="lines", line_color=colour)
    figure.update_yaxes(type="linear" if several else style.scale_for([trial.values[name] for trial in good]))
    return styled(figure, "Studies compared", "trials", "hypervolume" if several else f"best {name} so far")


def _measured(trials: Sequence[Trial], name: str) -> list[Trial]:
    if measured := [trial for trial in trials if trial.status == "completed" and name in trial.values]:
        return measured
    raise NothingToPlot(f"no trial has a result for {name!r} yet")


def _best_so_far(problem: Problem, name: str, trials: Sequence[Trial]) -> Array:
    """After each trial; NaN before the first result that counts."""
    values = np.full(len(trials), np.nan)
    for trial in counting(problem, trials):
        values[trial.id] = trial.values[name]
    merit = np.nan_to_num(problem.objectives[name].utility(values), nan=-np.inf)
    return np.asarray(
        values[
            np.maximum.accumulate(np.where(merit == np.maximum.accumulate(merit), np.arange(len(values)), 0))
        ]
    )


def _volumes(problem: Problem, trials: Sequence[Trial], reference: Array) -> Array:
    """The hypervolume after each trial, brought up to date at most a hundred times."""
    good, volumes = counting(problem, trials), np.zeros(len(trials))
    scores, kept = utilities(problem, [trial.values for trial in good]), np.empty((0, len(reference)))
    for rows in np.array_split(np.arange(len(good)), min(len(good), _VOLUME_STEPS)) if good else ():
        kept = np.vstack([kept, scores[rows]])
        kept = kept[front_rows(kept)]
        volumes[good[rows[-1]].id :] = moocore.hypervolume(-kept, ref=-reference)
    return volumes


def _dimension(problem: Problem, name: str, trials: Sequence[Trial]) -> dict[str, Any]:
    """An axis in the model's own scale, with ticks in the user's. Switched off lies just below it."""
    parameter, values = problem.parameters[name], [trial.params.get(name) for trial in trials]
    described = style.axis(name, parameter)
    places = np.array(style.positions(parameter, values), dtype=float)
    ticks, texts = described.get("tickvals"), described.get("ticktext")
    if ticks is None:
        marks = parameter.decode(np.linspace(0, 1, 5)[:, None])
        places, ticks, texts = (
            parameter.encode(places)[:, 0],
            parameter.encode(marks)[:, 0],
            [f"{each:.3g}" for each in marks],
        )
    if (off := np.isnan(places)).any():
        places[off] = -0.15 * max(ticks[-1], 1)
        ticks, texts = [places[off][0], *ticks], ["off", *(texts or ())]
    return {
        "label": label(name),
        "values": places,
        "tickvals": ticks,
        "ticktext": texts,
        "range": [min(*ticks, *places), max(*ticks, *places)],
    }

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
from bostrat.problem.starts import BASELINE
from bostrat.problem.trials import counting
from bostrat.reports import style
from bostrat.reports.style import NothingToPlot, label, markers, styled
from bostrat.study import Study
from bostrat.study.arguments import require_study, takes_study

_MAX_AXES, _MAX_LINES, _MAX_PAIRS = 10, 2000, 6
_MAX_VOLUME_OBJECTIVES, _VOLUME_STEPS = 5, 100
_DARKENING = [[0, "#dddddd"], [0.7, "#a6cee3"], [1, "#08306b"]]
_STEPS = {"color": style.ORANGE, "shape": "hv"}
_HOLLOW = {"color": style.GREY, "symbol": "circle-open"}
_UP: dict[str | None, str] = {"<": "triangle-down", ">": "triangle-up"}
_ACROSS: dict[str | None, str] = {"<": "triangle-left", ">": "triangle-right"}


@takes_study
def progress(study: Study, objective: str | None = None) -> go.Figure:
    """Plot each result in turn, and the best that could be recommended so far.

    Args:
        study: The study to show.
        objective: The name of the objective. By default it is the first.
    """
    problem, trials = study.problem, study.trials
    name = style.objective_named(problem, objective)
    measured, good = _measured(trials, name), counting(problem, trials)
    ids, figure = {trial.id for trial in good}, go.Figure()

    def add_results(group: list[Trial], title: str, look: dict[str, str]) -> None:
        if group:
            x, y = [trial.id for trial in group], [trial.values[name] for trial in group]
            figure.add_trace(
                markers(group, x, y, title, **look).update(marker_symbol=symbols(group, name, look))
            )

    add_results(good, "results", {"color": style.BLUE})
    others = "misses a constraint" if problem.explores else "cannot be recommended"
    add_results([trial for trial in measured if trial.id not in ids], others, _HOLLOW)
    if not problem.explores:
        best = _best_so_far(problem, trials, name)
        figure.add_scatter(y=best, name="best so far", mode="lines", line=_STEPS)
    if baseline := next((trial for trial in measured if trial.why == BASELINE), None):
        x, y = [0, len(trials) - 1], [baseline.values[name]] * 2
        figure.add_scatter(x=x, y=y, name="baseline", mode="lines", line={"color": style.GREY, "dash": "dot"})
    if failed := [trial for trial in trials if trial.status == "failed"]:
        x, y = [trial.id for trial in failed], [0.02] * len(failed)
        rug = markers(failed, x, y, "failed", color=style.RED, symbol="x")
        figure.add_trace(rug.update(yaxis="y2"))
        figure.update_layout(yaxis2={"overlaying": "y", "range": [0, 1], "visible": False})
    figure.update_layout(yaxis_type=style.scale_for([trial.values[name] for trial in measured]))
    return styled(figure, f"Progress of {name}", "trial", name)


@takes_study
def parallel(
    study: Study, objective: str | None = None, parameters: Sequence[str] | None = None
) -> go.Figure:
    """Plot a line for each result, in parallel coordinates. Drag along an axis to select some.

    Args:
        study: The study to show.
        objective: The name of the objective. By default it is the first.
        parameters: The names of the axes, of which the first ten are drawn. By default all that vary.
    """
    problem = study.problem
    name = style.objective_named(problem, objective)
    utility = float if problem.explores else problem.objectives[name].utility
    trials = sorted(_measured(study.trials, name), key=lambda trial: utility(trial.values[name]))
    trials = trials[:: -(len(trials) // _MAX_LINES + 1)][::-1]  # the best is kept, and drawn last
    names = style.parameters_named(problem, parameters)[:_MAX_AXES]
    axes = [_dimension(problem, each, trials) for each in names]
    axes.append({"label": label(name), "values": [trial.values[name] for trial in trials]})
    lines = go.Parcoords(dimensions=axes, line={"color": np.arange(len(trials)), "colorscale": _DARKENING})
    figure = styled(
        go.Figure(lines), f"Settings and {name}; darker is {'higher' if problem.explores else 'better'}"
    )
    return figure.update_layout(margin={"t": 90, "l": 90, "r": 70})


@takes_study
def front(study: Study) -> go.Figure:
    """Plot the measured Pareto front for each pair of objectives, and how its hypervolume has grown.

    Args:
        study: A study with several objectives.
    """
    problem, trials = study.problem, study.trials
    _require_direction(problem)
    if len(problem.objectives) < 2 or not (good := counting(problem, trials)):
        raise NothingToPlot("a front needs several objectives and a feasible result")
    scores = utilities(problem, [trial.values for trial in good])
    leading = [good[row] for row in front_rows(scores)]
    pairs = list(islice(combinations(problem.objectives, 2), _MAX_PAIRS))
    rows = (len(pairs) + 2) // 2
    figure = make_subplots(rows, 2, horizontal_spacing=0.14, vertical_spacing=0.3 / rows)
    for place, (x, y) in enumerate(pairs):
        cell = style.subplot(place, 2)
        for group, title, look in ((good, "results", _HOLLOW), (leading, "front", {"color": style.BLUE})):
            points = markers(group, [t.values[x] for t in group], [t.values[y] for t in group], title, **look)
            figure.add_trace(
                points.update(showlegend=not place, marker_symbol=symbols(group, y, look, x)), **cell
            )
        figure.update_xaxes(title_text=label(x), **cell).update_yaxes(title_text=label(y), **cell)
    if len(problem.objectives) <= _MAX_VOLUME_OBJECTIVES:
        cell = style.subplot(len(pairs), 2)
        volumes = _volumes(problem, trials, reference_point(problem, scores))
        figure.add_scatter(y=volumes, line=_STEPS, mode="lines", showlegend=False, **cell)
        figure.update_xaxes(title_text="trial", **cell).update_yaxes(title_text="hypervolume", **cell)
    return styled(figure, "The measured front", height=60 + 320 * rows)


@takes_study
def trust_regions(study: Study) -> go.Figure:
    """Plot the side length of each trust region. A jump back up from the bottom is a restart.

    Args:
        study: A study whose recipe has trust regions.
    """
    if not (history := study.region_lengths):
        raise NothingToPlot("this study has had no trust region")
    figure = go.Figure()
    for region in range(max(len(lengths) for _, lengths in history)):
        sides = [(first, lengths[region]) for first, lengths in history if region < len(lengths)]
        x, y = zip(*sides, strict=True)
        figure.add_scatter(x=x, y=y, name=f"region {region}", mode="lines", line_shape="hv")
    return styled(figure, "Trust regions", "trial", "side, as a share of the range").update_yaxes(type="log")


@takes_study
def timeline(study: Study) -> go.Figure:
    """Plot what each worker was doing, and when.

    Args:
        study: A study whose trials have a recorded start and duration, as those of a run do.
    """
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
    last_worker = max(worker for _, worker, _, _ in runs)
    figure.update_layout(barmode="overlay", yaxis={"tickformat": "d", "dtick": last_worker // 16 + 1})
    return styled(figure, "Workers", "seconds since the first trial began", "worker")


def compare(studies: Mapping[str, Study | Sequence[Study]]) -> go.Figure:
    """Plot the best result so far, or the hypervolume, of several studies with the same objectives.

    Args:
        studies: A study or a list of studies for each label. A list is drawn as its median and quartiles.
    """
    if not isinstance(studies, Mapping):
        raise BostratError("give the studies by label, as in {'auto': [first, second]}")
    runs = {name: group for name, given in studies.items() if (group := _runs(given))}
    everything = [run for group in runs.values() for run in group]
    if not (good := [trial for run in everything for trial in counting(*run)]):
        raise NothingToPlot("no study has a feasible result")
    problem, (name, *several) = everything[0][0], everything[0][0].objectives
    _require_direction(problem)
    if any(other.objectives != problem.objectives for other, _ in everything):
        raise BostratError("the studies must have the same objectives")
    reference = reference_point(problem, utilities(problem, [trial.values for trial in good]))
    figure = go.Figure()
    for (title, group), colour in zip(runs.items(), cycle(style.PALETTE)):
        curves = [_volumes(*run, reference) if several else _best_so_far(*run, name) for run in group]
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


def symbols(
    trials: Sequence[Trial], up: str | None, look: Mapping[str, str], across: str | None = None
) -> list[str]:
    """A result that is a bound, in the outcome of either axis, points to where the truth lies."""
    hollow = "-open" if look.get("symbol", "").endswith("-open") else ""
    sides = ((each.censored.get(up or ""), each.censored.get(across or "")) for each in trials)
    return [(_UP.get(y) or _ACROSS.get(x) or "circle") + hollow for y, x in sides]


def _require_direction(problem: Problem) -> None:
    if problem.explores:
        raise NothingToPlot("no result is better than another when you explore")


def _runs(given: Study | Sequence[Study]) -> list[tuple[Problem, list[Trial]]]:
    group = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [(study.problem, study.trials) for study in map(require_study, group)]


def _measured(trials: Sequence[Trial], name: str) -> list[Trial]:
    if measured := [trial for trial in trials if trial.status == "completed" and name in trial.values]:
        return measured
    raise NothingToPlot(f"no trial has a result for {name!r} yet")


def _best_so_far(problem: Problem, trials: Sequence[Trial], name: str) -> Array:
    """After each trial; NaN before the first result that counts."""
    values = np.full(len(trials), np.nan)
    for trial in counting(problem, trials):
        values[trial.id] = trial.values[name]
    merit = np.nan_to_num(problem.objectives[name].utility(values), nan=-np.inf)
    records = np.where(merit == np.maximum.accumulate(merit), np.arange(len(values)), 0)
    return np.asarray(values[np.maximum.accumulate(records)])


def _volumes(problem: Problem, trials: Sequence[Trial], reference: Array) -> Array:
    """The hypervolume after each trial, brought up to date at most a hundred times."""
    good, volumes = counting(problem, trials), np.zeros(len(trials))
    if not good:
        return volumes
    scores, kept = utilities(problem, [trial.values for trial in good]), np.empty((0, len(reference)))
    for rows in np.array_split(np.arange(len(good)), min(len(good), _VOLUME_STEPS)):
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
        places, ticks = parameter.encode(places)[:, 0], parameter.encode(marks)[:, 0]
        texts = [f"{each:.3g}" for each in marks]
    if (off := np.isnan(places)).any():
        places[off] = -0.15 * max(ticks[-1], 1)
        ticks, texts = [places[off][0], *ticks], ["off", *(texts or ())]
    ends = [min(*ticks, *places), max(*ticks, *places)]
    return {"label": label(name), "values": places, "tickvals": ticks, "ticktext": texts, "range": ends}

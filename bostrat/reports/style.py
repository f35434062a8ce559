"""What all the figures share: colours, axes, and the escaping of users' text."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from itertools import combinations, islice
from typing import Any

import numpy as np
import plotly.graph_objects as go

from bostrat.errors import BostratError, remedy
from bostrat.problem import Categorical, Ordinal, Permutation, Problem, Trial
from bostrat.problem.parameters import BaseParameter, hashable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, RED = "#0072b2", "#e69f00", "#d55e00"
PALETTE = [BLUE, ORANGE, "#009e73", RED, "#cc79a7", "#56b4e9"]
GREY = "#999999"
_HOVERED, _LONGEST_TICK, _MOST_ORDERS = 8, 24, 24


class NothingToPlot(BostratError):
    """The study has nothing for this figure to show."""


def label(text: object) -> str:
    """Plotly reads tags, links and TeX in any text."""
    return escape(str(text), quote=False).replace("$", "&#36;")


def format_value(value: Any) -> str:
    return f"{value:.{6 if abs(value) < 1e5 else 12}g}" if isinstance(value, float) else str(value)


def styled(
    figure: go.Figure, title: str, x: str | None = None, y: str | None = None, height: int = 380
) -> go.Figure:
    figure.update_layout(
        template="simple_white",
        title={"text": label(title), "x": 0, "xref": "paper", "font": {"size": 16}},
        height=height,
        margin={"l": 70, "r": 30, "t": 50, "b": 55},
        colorway=PALETTE,
        hovermode="closest",
    )
    for name, text in (("xaxis", x), ("yaxis", y)):
        if text is not None:
            figure.layout[name].title.text = label(text)
    ticks = {"automargin": True, "exponentformat": "e", "minexponent": 5, "minorloglabels": "complete"}
    return figure.update_xaxes(ticks).update_yaxes(ticks)


def band(x: Sequence[Any], low: Any, high: Any, colour: str) -> go.Scatter:
    return go.Scatter(
        x=[*x, *x[::-1]], y=[*low, *high[::-1]], fill="toself", mode="none", fillcolor=colour, opacity=0.2,
        hoverinfo="skip", showlegend=False,
    )  # fmt: skip


def markers(trials: Sequence[Trial], x: Any, y: Any, name: str, **marker: Any) -> go.Scatter:
    """Points that name their trial and its first settings under the pointer."""
    hover = list(map(_hover_text, trials))
    marker = {"size": 7 if len(trials) < 500 else 3} | marker
    return go.Scatter(x=x, y=y, name=name, mode="markers", marker=marker, hovertext=hover, hoverinfo="text")


def _hover_text(trial: Trial) -> str:
    lines = (f"{name}: {format_value(value)}" for name, value in (trial.as_typed | trial.params).items())
    return "<br>".join([f"trial {trial.id}", *map(label, islice(lines, _HOVERED))])


def subplot(place: int, columns: int) -> dict[str, int]:
    """Plotly's row and column of a panel, counted from 0 in reading order."""
    return {"row": place // columns + 1, "col": place % columns + 1}


def scale_for(values: Any) -> str:
    """Logarithmic where positive values span more than a factor of twenty."""
    known = np.asarray(values, dtype=float)[np.isfinite(values)]
    return "log" if len(known) and known.min() > 0 and known.max() > 20 * known.min() else "linear"


def listed(parameter: BaseParameter) -> Sequence[Any]:
    """The values that have a tick each: those of a list, or all orders of a few items. Otherwise none."""
    if isinstance(parameter, Permutation) and parameter.size <= _MOST_ORDERS:
        return parameter.decode(parameter.levels())
    return parameter.values if isinstance(parameter, Ordinal | Categorical) else ()


def is_long_order(parameter: BaseParameter) -> bool:
    """Whether it has too many orders for an axis, which then counts the pairs that have changed places."""
    return isinstance(parameter, Permutation) and parameter.size > _MOST_ORDERS


def positions(parameter: BaseParameter, values: Sequence[Any]) -> list[Any]:
    """Listed values stand at their places in the list, so that Plotly never takes one for a date."""
    if isinstance(parameter, Permutation) and is_long_order(parameter):
        return [order and _swapped_pairs(parameter.values, order) for order in values]
    if not (places := {hashable(value): place for place, value in enumerate(listed(parameter))}):
        return list(values)
    last, keys = len(places) - 1, list(map(hashable, values))
    for between in set(keys) - {None} - places.keys():
        places[between] = parameter.encode([between]).item() * last
    return list(map(places.get, keys))


def axis(name: str, parameter: BaseParameter) -> dict[str, Any]:
    title = {"title": {"text": label(name)}}
    if isinstance(parameter, Permutation) and is_long_order(parameter):
        counts = sorted({round(math.comb(len(parameter.values), 2) * share / 4) for share in range(5)})
        ticks = [f"{count} pairs swapped" if count else "as listed" for count in counts]
        return title | {"tickvals": counts, "ticktext": ticks}
    if values := listed(parameter):
        texts = list(map(parameter.as_text if isinstance(parameter, Permutation) else str, values))
        return title | {"tickvals": list(range(len(texts))), "ticktext": list(map(label, _shortened(texts)))}
    return title | {"type": "log" if getattr(parameter, "log", False) else "linear"}


def _swapped_pairs(items: Sequence[Any], order: list[Any]) -> int:
    return sum(first > second for first, second in combinations(map(items.index, order), 2))


def _shortened(texts: list[str]) -> list[str]:
    """Long texts, such as SMILES, lose their middles. Those that then look alike get their numbers."""
    half = _LONGEST_TICK // 2
    short = [f"{text[:half]}…{text[1 - half :]}" if len(text) > _LONGEST_TICK else text for text in texts]
    counts = Counter(short)
    return [f"{text} ({number})" if counts[text] > 1 else text for number, text in enumerate(short, 1)]


def objective_named(problem: Problem, name: str | None) -> str:
    """By default the first."""
    if name is not None and name not in list(problem.objectives):
        raise BostratError(f"{name!r} is not an objective; {remedy(name, problem.objectives)}")
    return name or next(iter(problem.objectives))


def parameters_named(problem: Problem, names: Sequence[str] | None) -> list[str]:
    """By default all that vary."""
    if names is not None:
        names = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    free = list(problem.space.free)
    if unknown := [name for name in names or () if name not in free]:
        raise BostratError(f"{unknown[0]!r} is not a parameter that varies; {remedy(unknown[0], free)}")
    return free if names is None else list(names)

"""Regret plots for the docs."""

import math
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from benchmarks.harness.origins import OURS
from benchmarks.quality.comparison import Results, by_suite, mean_curves

COLOURS = {  # Okabe and Ito's, which colour-blind readers can tell apart
    "bostrat": "#000000",
    "optuna": "#0072b2",
    "ax": "#d55e00",
    "botorch": "#009e73",
    "baybe": "#cc79a7",
    "logei": "#cc79a7",  # never on the same plot as BayBE
    "tpe": "#56b4e9",
    "sobol": "#999999",
}
COLUMNS = 4
SHARES = np.linspace(0.01, 1, 100)  # of the budget


def write_plots(results: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for suite, group in by_suite(results).items():
        _save(_suite(group), folder / f"{suite}.png")
    _save(_headline(results), folder / "headline.png")


def _suite(results: Results) -> Figure:
    columns = min(len(results), COLUMNS if len(results) % 3 else 3)
    rows = math.ceil(len(results) / columns)
    figure = Figure(figsize=(max(2.8 * columns, 6), 2.3 * rows + 0.4), layout="constrained")
    for index, (scenario, entries) in enumerate(results.items(), start=1):
        axes = figure.add_subplot(rows, columns, index)
        for name, curve in mean_curves(scenario, entries).items():
            _line(axes, name, range(1, len(curve) + 1), curve)
        unit = "cost" if scenario.suite == "multi-fidelity" else "evaluations"
        axes.set(title=scenario.name, xlabel=unit, ylabel="regret" if (index - 1) % columns == 0 else "")
    return figure


def _headline(results: Results) -> Figure:
    """The optimisers that have curves in every suite, on the tasks that all of them finished."""
    curves = {scenario: mean_curves(scenario, entries) for scenario, entries in results.items()}
    suites = by_suite(results).values()
    names = [name for name in COLOURS if all(any(name in curves[each] for each in group) for group in suites)]
    shared = [task for task in curves.values() if names and task.keys() >= set(names)]
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.add_subplot()
    for name in names if shared else []:
        logs = []
        for task in shared:
            start = np.mean([np.log(task[each][0]) for each in names])
            logs.append(np.log(task[name])[np.ceil(SHARES * len(task[name])).astype(int) - 1] - start)
        _line(axes, name, 100 * SHARES, np.exp(np.mean(logs, axis=0)))
    axes.set(
        title=f"Geometric mean over {len(shared)} tasks",
        xlabel="% of the budget",
        ylabel="regret, relative to the first evaluation",
    )
    return figure


def _line(axes: Axes, name: str, x: ArrayLike, y: ArrayLike) -> None:
    axes.semilogy(x, y, label=name, color=COLOURS[name], linewidth=2.2 if name == OURS else 1.2)
    axes.spines[["top", "right"]].set_visible(False)


def _save(figure: Figure, path: Path) -> None:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    if lines:
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines), frameon=False)
        figure.savefig(path, dpi=80)

"""What repeated measurements of the same settings show about noise."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum

import numpy as np

from bostrat.problem.expression import Array
from bostrat.problem.parameters import settings as settings
from bostrat.problem.problem import NOISE_SUFFIX, Problem
from bostrat.problem.trials import Trial

_FLUKE = 0.05
"""Results count as exact once noise would have let their repeats agree less often than this."""
_JITTER, _ROUNDING = 1e-3, 1e-12
"""Repeats agree within these shares of the usual gap between results, or of their size."""
_CLEAR_LEAD = 0.02
"""As a share of the interquartile range of the results."""
_LIKELIEST_TIE = 1 / 3
_NOISE_OF_SPREAD = 0.07
"""The noise that repeats must rule out, as a share of the results' standard deviation."""


class Noise(Enum):
    """What is known of an outcome's noise, without a model."""

    UNTESTED = "no telling setting has been measured twice"
    UNSEEN = "repeats agree, but the values are so coarse that it may be by chance"
    ABSENT = "it is declared absent, or repeats agree"
    PRESENT = "it is declared, or repeats differ"


def replicates(trials: Iterable[Trial]) -> list[list[Trial]]:
    """The trials in groups of equal settings, in order of first appearance."""
    groups: dict[frozenset[object], list[Trial]] = {}
    for trial in trials:
        groups.setdefault(settings(trial.params), []).append(trial)
    return list(groups.values())


def averaged(problem: Problem, group: Sequence[Trial]) -> Trial:
    """The first of these whole replicates, with their mean for each outcome by which it is judged."""
    if len(group) == 1:
        return group[0]
    # Exact, so that equal measurements on a limit average to that limit.
    means = {name: statistics.mean(trial.values[name] for trial in group) for name in problem.criteria}
    censored = {name: side for trial in group for name, side in trial.censored.items()}
    return replace(group[0], values=group[0].values | means, censored=censored)


def overrules(predicted: Array, observed: Array) -> bool:
    """Whether a model clearly prefers another setting to the one that measured best. Larger is better."""
    spread = np.subtract(*np.quantile(observed, [0.75, 0.25]))
    return bool(predicted.max() - predicted[observed.argmax()] > _CLEAR_LEAD * spread)


def noise_of(problem: Problem, trials: Sequence[Trial], outcomes: Iterable[str]) -> Noise:
    """The weakest claim to exactness among these outcomes."""
    found = {_noise_of(problem, trials, outcome) for outcome in problem.inputs_of(outcomes)}
    weakest_first = Noise.PRESENT, Noise.UNTESTED, Noise.UNSEEN
    return next((each for each in weakest_first if each in found), Noise.ABSENT)


def _noise_of(problem: Problem, trials: Sequence[Trial], outcome: str) -> Noise:
    measured = [trial for trial in trials if trial.status == "completed" and outcome in trial.values]
    measured = [trial for trial in measured if outcome not in trial.censored]
    declared = problem.noise_level(outcome)
    levels = {trial.values.get(outcome + NOISE_SUFFIX, declared) for trial in measured} or {declared}
    if any(levels) or None not in levels:
        return Noise.PRESENT if any(levels) else Noise.ABSENT
    groups = [[trial.values[outcome] for trial in group] for group in replicates(measured)]
    if not (repeated := [group for group in groups if len(group) > 1]):
        return Noise.UNTESTED
    counts, chance = Counter(group[0] for group in groups), 1.0
    values = np.sort(list(counts))
    gaps = np.diff(values)
    jitter = max(_JITTER * np.median(gaps) if len(gaps) else 0, _ROUNDING * np.abs(np.median(values)))
    if any(np.ptp(group) > jitter for group in repeated):
        return Noise.PRESENT
    if problem.all_outcomes[outcome].type == "binary":  # two passes agree by chance too often
        return Noise.UNSEEN
    if (objective := problem.objectives.get(outcome)) and len(gaps):
        # A yield of 0 or a penalty comes back exactly, however noisy the results that matter.
        floors = {values[0], values[-1]} - {values[objective.utility(values).argmax()]}
        if not (repeated := [group for group in repeated if group[0] not in floors]):
            return Noise.UNTESTED
    # Two measurements with this noise round to the same value with the chance resolution / (2√π σ).
    width = 2 * math.sqrt(math.pi) * _NOISE_OF_SPREAD * values.std()
    rounding = _resolution(gaps) / width if width else 1.0
    for value, *repeats in repeated:
        saturated = counts[value] > 1  # as a yield of 100 may be
        chance *= min(1.0 if saturated else rounding, _LIKELIEST_TIE) ** len(repeats)
    return Noise.ABSENT if chance < _FLUKE else Noise.UNSEEN


def _resolution(gaps: Array) -> float:
    """The step of a coarse grid on which all the values lie; 0 if there is none."""
    steps = gaps.min() / np.arange(1, 21)
    multiples = gaps / steps[:, None]
    return float(steps[(np.abs(multiples - multiples.round()) < 1e-4).all(axis=1)].max(initial=0))

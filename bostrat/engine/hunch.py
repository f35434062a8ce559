"""The pull of the parameters' defaults on the search, as in πBO (Hvarfner et al. 2022).

Departure: the pull is also scaled by how well the results nearest the defaults have done, so that a wrong
hunch is soon dropped.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import stats
from torch import Tensor

from bostrat.engine.step import Step
from bostrat.problem import Categorical
from bostrat.problem.expression import Array
from bostrat.problem.front import filled, merit, utilities

_WIDTHS = {"low": 0.5, "medium": 0.25, "high": 0.125}
"""The standard deviation of the prior, as a share of a parameter's range."""
_ODDS = {"low": 2.0, "medium": 4.0, "high": 8.0}
"""How many times likelier the default category is than another."""
_STRENGTH = 3.0
"""πBO's β: the prior's power is this over the number of trials that a model has chosen."""


def log_prior(step: Step, X: Tensor) -> Tensor:
    """Of each of `… × d` points, less that of the defaults."""
    centre, precision, cap = step.cached("hunch", lambda: tuple(map(step.tensor, _prior(step))))
    terms = ((X - centre).square() @ precision).minimum(cap)
    if activity := step.space.activity(X.numpy(force=True).reshape(-1, X.shape[-1])):
        always = np.ones(terms.shape[:-1].numel())
        terms = terms * step.tensor(
            np.column_stack([activity.get(name, always) for name in step.problem.hunches])
        ).view_as(terms)
    return -terms.sum(-1)


def power(step: Step) -> float:
    """That of the prior, for the next point."""
    results = step.data.results
    nearness = log_prior(step, step.tensor(step.data.inputs(results))).numpy(force=True)
    ranks = stats.rankdata(merit(filled(utilities(step.problem, [trial.values for trial in results]))))
    standing = ranks[nearness == nearness.max()].mean() / len(results)
    return float(_STRENGTH * standing**2 / max(step.trial_index - step.strategy.design.initial + 1, 1))


def leaning(step: Step, X: Array) -> Array:
    """Points of a design, drawn towards each default whose confidence is given, less as trials add up."""
    fading = min(1, (step.strategy.design.initial + 1) / (step.trial_index + 1))
    for name, default, level in _hunches(step):
        parameter, block = step.space.parameters[name], step.space.blocks[name]
        if parameter.confidence:
            pull, centre = fading * (1 - 1.5 * _WIDTHS[level]), parameter.encode([default])
            share = pull if step.space.ordered[block].all() else step.rng.random((len(X), 1)) < pull / 2
            X[:, block] += share * (centre - X[:, block])
    return X


def _hunches(step: Step) -> Iterator[tuple[str, object, str]]:
    for name, default in step.problem.hunches.items():
        yield name, default, step.space.parameters[name].confidence or "medium"


def _prior(step: Step) -> tuple[Array, Array, Array]:
    """The encoded defaults, a column of weights for each parameter's squared distance, and each one's cap."""
    centre, columns, caps = np.zeros(step.space.width), [], []
    for name, default, level in _hunches(step):
        parameter, column = step.space.parameters[name], step.space.mask([name]).astype(float)
        centre[step.space.blocks[name]] = encoded = parameter.encode([default])[0]
        if isinstance(parameter, Categorical):
            gaps = np.square(parameter.levels() - encoded).sum(axis=1)
            columns.append(column * math.log(_ODDS[level]) / np.median(gaps[gaps > 0] if gaps.any() else 1))
            caps.append(math.log(_ODDS[level]))
        else:
            columns.append(column / (2 * _WIDTHS[level] ** 2 * parameter.width))
            caps.append(np.inf)
    return centre, np.transpose(columns), np.array(caps)

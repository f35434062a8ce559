"""Entropy search, and the multi-fidelity methods that build on it or on curves."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bostrat
from bostrat.engine.acquisition.entropy_search import Information
from bostrat.engine.acquisition.knowledge_gradient import trace_aware_gradient
from bostrat.engine.acquisition.multi_fidelity import cheapest_uncertain
from bostrat.engine.isolation import isolated
from bostrat.engine.models.cost import log_cost_of
from bostrat.engine.step import Step
from tests.engine.bench import GRID, NORMALS, Bench, job_of, tensor

FIDELITY = {
    "extra": {"s": {"type": "real", "bounds": [0, 1], "step": 0.25, "fidelity": 1}},
    "cost": "0.05 + s",
}


def joint(bench, X):
    posterior = bench.model.latent(tensor(X))
    return posterior.mean[:, 0].numpy(), posterior.covariance()[0].numpy()


def draws(mean, covariance):
    values, vectors = np.linalg.eigh(covariance)
    return mean + NORMALS[:8192, : len(mean)] @ (vectors * np.sqrt(values.clip(min=0))).T


@pytest.mark.parametrize("point", [[0.35, 1], [0.15, 1], [0.35, 0.75], [0.9, 0]])
def test_entropy_search_against_conditioning_on_each_result(point):
    bench = Bench("es", noise=0.3, **FIDELITY)
    representers, noise = bench.grid[[2, 4, 6, 8, 10]], bench.model.noise.item()
    mean, covariance = joint(bench, np.vstack([point, representers]))

    def entropy(*normal):
        return stats.entropy(np.bincount(draws(*normal).argmax(1)))

    slope = covariance[0, 1:] / math.sqrt(covariance[0, 0] + noise)
    results = stats.norm.ppf((np.arange(60) + 0.5) / 60)
    after = [entropy(mean[1:] + z * slope, covariance[1:, 1:] - np.outer(slope, slope)) for z in results]
    with isolated(bench.job):
        found = Information(bench.model, tensor(representers), 8192)(tensor([[point]])).item()
    assert found == pytest.approx(entropy(mean[1:], covariance[1:, 1:]) - np.mean(after), abs=0.03)


@pytest.mark.parametrize(("traced", "levels"), [(False, [0, 0.9]), (True, [0, 0.45, 0.9])])
def test_the_trace_aware_gradient_against_simulation(traced, levels):
    bench = Bench("takg", noise=1.0, lengthscale=0.3, **FIDELITY)
    bench.step.data = replace(bench.step.data, traces=[object()] * traced)
    mean, covariance = joint(bench, np.vstack([[[0.4, s] for s in levels], bench.grid]))

    def expected_best(k):
        gram = covariance[:k, :k] + bench.model.noise.item() * np.eye(k)
        shifts = draws(np.zeros(k), gram) @ np.linalg.solve(gram, covariance[:k, len(levels) :])
        return (mean[len(levels) :] + shifts).max(axis=1).mean()

    with isolated(bench.job):
        found = trace_aware_gradient(bench.surrogate, bench.step, 4096)(
            bench.step, np.array([[0.4, 0.9], [0.4, 0]])
        )
    assert found[0] == pytest.approx(expected_best(len(levels)) - expected_best(1), rel=0.03)
    assert found[1] < 0.005 < found[0]


def test_curves_that_end_at_the_fidelity_are_modelled_and_never_recommended():
    parameters = {
        "x": {"type": "real", "bounds": [0, 1]},
        "epochs": {"type": "integer", "bounds": [1, 9], "fidelity": 9},
    }
    study = bostrat.Study({"parameters": parameters, "objectives": {"y": "minimize"}}, "takg", seed=0)
    for trial, steps in zip(study.ask(2), (range(10), range(100)), strict=True):
        curve = [(step, -step) for step in steps]
        study.tell(trial.id, 5, params={"epochs": 9}, execution=bostrat.Execution(curve=curve))
    step = Step(job_of(study))
    assert [(each.params["epochs"], each.values) for each in step.data.traces] == [
        (3, {"y": -3}),
        (6, {"y": -6}),
    ]
    assert step.data.inputs(step.data.results)[2:] == pytest.approx(np.array([[0.5, 2 / 8], [0.5, 5 / 8]]))
    assert study.best().observed == 5


@pytest.mark.parametrize("known", [[], [0], [0, 0.25], [0, 0.25, 0.5, 0.75]])
def test_boca_takes_the_cheapest_fidelity_that_is_in_doubt(known):
    bench, beta, levels = Bench("boca", lengthscale=1.0, **FIDELITY), 9, np.linspace(0, 1, 5)
    X = np.column_stack([np.full(5, 0.4), levels])
    surrogate = bench.surrogate.condition_on_pending(bench.step, X[np.isin(levels, known)])
    r = 1 - levels
    correlation = ((1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r) + 0.1 * np.exp(-(r**2) / 2)) / 1.1
    gap, ratio = np.sqrt((1 - correlation**2).clip(min=0)), (0.05 + levels) / 1.05
    in_doubt = surrogate.model.marginals(tensor(X))[1][:, 0].numpy() > 1.1**0.5 * gap * ratio ** (1 / 4)
    expected = [*levels[in_doubt & (gap > gap.max() / beta**0.5)], 1][0]
    found = cheapest_uncertain(surrogate, bench.step, log_cost_of(bench.step), beta, X[-1])
    assert found == pytest.approx([0.4, expected])
    assert (expected == 0) == (not known)


def test_tpe_picks_the_best_ratio_of_densities():
    problem = {
        "parameters": {"x": {"type": "real", "bounds": [0, 1], "step": 0.05}},
        "objectives": {"y": "minimize"},
    }
    X = np.array([0.3, 0.45, 0.2, 0.55, 0.1, 0.65, 0, 0.8, 0.9, 1])
    study = bostrat.Study(problem, "tpe", seed=0)
    study.add({"x": x, "y": rank} for rank, x in enumerate(X))

    def density(sample):
        width = max(1.06 * sample.std() * len(sample) ** -0.2, 1 / 11)
        return stats.norm.pdf(GRID, sample, width).mean(axis=1)

    ratio = density(X[:2]) / density(X[2:]) * ~np.isin(GRID[:, 0].round(2), X)
    assert study.ask()[0].params["x"] == pytest.approx(GRID[ratio.argmax(), 0])

"""Cost-aware acquisitions, and `auto`'s use of a declared cost."""

import math

import numpy as np
import pytest
import torch
from scipy import optimize, stats

import bostrat
from bostrat.engine.acquisition.gittins import index
from bostrat.engine.isolation import isolated
from bostrat.engine.models.cost import log_cost_of
from bostrat.engine.step import Step
from tests.engine.bench import GRID, INPUTS, Bench, improvement, job_of, tensor

LINE = {"parameters": {"x": {"type": "real", "bounds": [0, 1]}}, "objectives": {"y": "maximize"}}
COST = 1 + 9 * GRID[:, 0]


def plain(bench):
    return improvement(bench.mean, bench.deviation, bench.mean[bench.measured].max())


def root(mean, deviation, cost):
    return optimize.brentq(
        lambda g: improvement(mean, deviation, g) - cost, -1e4, mean + 30 * deviation, xtol=1e-13
    )


def test_improvement_per_cost():
    bench = Bench("ei-per-cost", cost="1 + 9 * x")
    assert bench.scores() == pytest.approx(plain(bench) / COST, abs=1e-6)


def test_cooling_follows_the_share_of_the_budget_that_is_left():
    bench = Bench({"name": "logei", "per_cost": "cooled"}, cost="1 + 9 * x", budget=4)
    bench.step.candidates.points.append(GRID[1])
    assert bench.scores() == pytest.approx(plain(bench) / COST**0.75, abs=1e-6)


def test_a_measured_cost_is_learned_in_its_own_units():
    study = bostrat.Study(LINE | {"cost": "time"}, "ei-per-cost")
    study.add({"x": x, "y": x, "time": 500 * math.exp(3 * x)} for x in INPUTS)
    with isolated(job := job_of(study)):
        logs = log_cost_of(Step(job))(tensor([[0.1], [0.9]]))
    assert logs.exp().tolist() == pytest.approx([500 * math.exp(0.3), 500 * math.exp(2.7)], rel=0.1)


@pytest.mark.parametrize("cost", [1e-12, 1e-4, 0.1, 0.2, 1, 300])
def test_the_gittins_index_and_its_gradient(cost):
    mean, deviation, price = (tensor([value]).requires_grad_() for value in (0.3, 0.5, cost))
    found = index(mean, deviation, price.log())
    u = (0.3 - root(0.3, 0.5, cost)) / 0.5
    assert found.item() == pytest.approx(root(0.3, 0.5, cost), abs=1e-8)
    assert [each.item() for each in torch.autograd.grad(found, [mean, deviation, price])] == pytest.approx(
        [1, stats.norm.pdf(u) / stats.norm.cdf(u), -1 / stats.norm.cdf(u)], rel=1e-4, abs=1e-9
    )


def test_the_price_of_pbgi_is_in_the_users_units():
    bench, measured = (
        Bench({"name": "pbgi", "price": 0.01}, cost="1 + 9 * x"),
        3 * np.sin(5 * np.array(INPUTS)),
    )
    mean, deviation = bench.mean * measured.std() + measured.mean(), bench.deviation * measured.std()
    expected = [root(*point) - measured.max() for point in zip(mean, deviation, 0.01 * COST, strict=True)]
    assert bench.scores() * measured.std() == pytest.approx(expected, abs=1e-5)


def test_the_price_falls_as_the_gains_dry_up():
    study = bostrat.optimize(lambda p: -((p["x"] - 0.3) ** 2), LINE, "pbgi", seed=0, budget=14)
    assert study._state.part_states["price"] <= 0.1 / 16
    assert study.best().params["x"] == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(
    "fields",
    [{"noise": 0.1}, {"outcome_constraints": ["c <= 1"]}, {"objectives": {"y": "maximize", "z": "minimize"}}],
)
def test_auto_uses_a_declared_cost_and_says_so(fields):
    assert bostrat.Study(LINE | fields).choice.strategy.acquisition.per_cost == "never"
    study = bostrat.Study(LINE | fields | {"cost": "1 + x"})
    assert study.choice.strategy.acquisition.per_cost == "cooled"
    assert "a cost is declared, so cheap points are favoured" in study.explain()


@pytest.mark.parametrize(("noise", "recipe"), [("none", "pbgi"), (0.01, "aei")])
def test_of_two_equal_peaks_auto_tries_the_cheap_one_first(noise, recipe):
    def first(cost):
        study = bostrat.Study(LINE | {"cost": cost, "noise": noise}, seed=0)
        assert study.choice.strategy.name == recipe
        study.add({"x": x, "y": y} for x, y in [(0, 0), (0.2, 1), (0.5, 0), (0.8, 1), (1, 0)])
        return study.ask()[0].params["x"]

    assert first("1 + 9 * x") < 0.5 < first("10 - 9 * x")


def test_dividing_by_a_cost_needs_one():
    with pytest.raises(bostrat.SpecError, match="it needs a declared cost"):
        bostrat.Study(LINE, "ei-per-cost")

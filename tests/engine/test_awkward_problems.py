"""Data and constraints that mislead a naive model or search."""

import math
import random

import numpy as np
import pytest
import torch
from botorch.test_functions.multi_objective import BraninCurrin
from scipy.spatial.distance import pdist

import bostrat
from bostrat.engine.surrogate import Surrogate

pytestmark = pytest.mark.slow

UNIT = {"type": "real", "bounds": [0, 1]}


def study_of(parameters, recipe="auto", **fields):
    return bostrat.Study({"parameters": parameters, "objectives": {"y": "minimize"}} | fields, recipe, seed=0)


def test_values_that_tie_but_for_rounding_do_not_flatten_the_model():
    study = study_of({"x": UNIT}, noise="none")
    study.add({"x": x, "y": (x - 0.3) ** 2} for x in np.linspace(0, 1, 6))
    assert study.predict({"x": 1})["y"][0] == pytest.approx(0.49, abs=0.01)
    assert study.best(evaluated=False).params["x"] == pytest.approx(0.3, abs=0.03)


def test_one_lucky_result_with_a_large_noise_is_not_recommended():
    study = study_of({"x": UNIT})
    study.add({"x": x, "y": 100 * (x - 0.3) ** 2, "y_sd": 0.001} for x in np.linspace(0, 1, 11))
    study.add({"x": 0.85, "y": -2, "y_sd": 20})
    assert study.best().params["x"] == pytest.approx(0.3)


def test_a_result_at_another_fixed_value_does_not_mislead():
    study = study_of({"x": UNIT, "data": {"type": "fixed", "value": "a"}})
    study.add({"x": 0.8, "data": "b", "y": -5})
    with pytest.raises(bostrat.BostratError, match="no result lies within"):
        study.best()
    study.add({"x": x, "y": 1 + x} for x in (0, 0.3, 0.6, 1))
    assert study.predict({"x": 0.8})["y"][0] == pytest.approx(1.8, abs=0.1)


@pytest.mark.parametrize("n", [8, 32])
def test_a_converged_batch_holds_no_near_duplicates(n):
    study = study_of({"a": UNIT, "b": UNIT})
    for _ in range(5):
        batch = study.ask(n)
        for trial in batch:
            study.tell(trial, (trial.params["a"] - 0.3) ** 2 + (trial.params["b"] - 0.6) ** 2)
    assert pdist([list(trial.params.values()) for trial in batch], "chebyshev").min() >= 1e-3


def test_neighbouring_integers_in_a_vast_range_are_distinct():
    study = study_of({"a": {"type": "integer", "bounds": [0, 10**7]}}, constraints=["a <= 40"])
    assert len({trial.params["a"] for trial in study.ask(10) + study.ask(10)}) == 20


@pytest.mark.parametrize(
    ("constraint", "holds"),
    [
        ("a == 0 or b == 0", lambda a, b: a == 0 or b == 0),
        ("a > 2 or a + b == 1", lambda a, b: abs(a + b - 1) < 1e-9),
        ("(a + b - 1) / 2 == 0", lambda a, b: abs(a + b - 1) < 1e-9),
        ("sin(5 * a + b) == 0", lambda a, b: abs(math.sin(5 * a + b)) < 1e-9),
        ("a^2 + b^2 == 0.5", lambda a, b: abs(a * a + b * b - 0.5) < 1e-9),
    ],
)
def test_equalities_are_met_however_they_are_written(constraint, holds):
    study = study_of({"a": UNIT, "b": UNIT}, constraints=[constraint])
    for _ in range(3):
        for trial in study.ask(4):
            assert holds(**trial.params)
            study.tell(trial, (trial.params["a"] - 0.3) ** 2 + trial.params["b"])
    assert len(study.trials) == 12


def test_a_reference_that_nothing_beats_still_gives_a_front():
    objectives = {name: {"goal": "minimize", "reference": -5} for name in "yz"}
    problem = {"parameters": {"a": UNIT, "b": UNIT}, "objectives": objectives, "budget": 20}

    def evaluate(params):
        a, b = params.values()
        return {"y": (a - 0.2) ** 2 + (b - 0.4) ** 2, "z": (a - 0.8) ** 2 + (b - 0.4) ** 2}

    assert len(bostrat.optimize(evaluate, problem, seed=0).pareto()) >= 10


def epochs_of(recipe, fidelity, **fields):
    problem = {
        "parameters": {"x": UNIT, "n": {"type": "integer", **fidelity}},
        "objectives": {"y": "minimize"},
    }
    study = bostrat.optimize(lambda p: (p["x"] - 0.2) ** 2 + 0.1 / p["n"], problem | fields, recipe, seed=0)
    return [trial.params["n"] for trial in study.trials], study.best().params["x"]


@pytest.mark.parametrize("recipe", ["auto", "hyperband"])
def test_the_cheap_end_is_found_when_the_target_is_not_the_top(recipe):
    epochs, _ = epochs_of(recipe, {"bounds": [1, 100], "fidelity": 27}, cost="n", budget=9)
    assert max(epochs[:3]) <= 27
    assert min(epochs[:3]) < 27


def test_a_fidelity_that_is_cheaper_when_larger_follows_the_cost():
    epochs, _ = epochs_of("auto", {"bounds": [1, 10], "fidelity": 3}, cost="100 / n", budget=9)
    assert epochs[:3] == [3, 10, 10]


@pytest.mark.parametrize(("recipe", "budget"), [("hyperband", 100), ("bohb", 20), ("auto", 10)])
def test_a_small_budget_still_reaches_the_target(recipe, budget):
    _, best = epochs_of(recipe, {"bounds": [1, 81], "fidelity": 81}, cost="n", budget=budget)
    assert best == pytest.approx(0.2, abs=0.1)


def test_ripples_around_the_best_point_do_not_hide_the_trend():
    study, rng = study_of(dict.fromkeys("abc", UNIT)), np.random.default_rng(0)
    X = np.vstack([rng.random((8, 3)), 0.3 + 0.03 * rng.standard_normal((25, 3))])
    y = X.sum(axis=1) + 0.1 * np.sin(60 * X).sum(axis=1)
    study.add(dict(zip("abcy", row, strict=True)) for row in np.column_stack([X, y]))
    near, far = study.predict([dict.fromkeys("abc", 0.1), dict.fromkeys("abc", 0.9)])["y"]
    assert far - near > 0.5  # a kernel with one scale predicts the same at both


@pytest.mark.parametrize("seed", range(3))
def test_a_mixture_holds_no_dust(seed):
    problem = {"parameters": dict.fromkeys("abc", UNIT), "objectives": {"y": "minimize"}, "budget": 15}
    problem["constraints"] = "a + b + c == 1"
    study = bostrat.optimize(lambda p: (p["a"] - 0.2) ** 2 + p["c"], problem, seed=seed)
    shares = study.to_frame()[["a", "b", "c"]].to_numpy()
    assert (shares == 0).any()
    assert not ((shares > 0) & (shares < 1e-9)).any()


def test_a_default_ask_leaves_the_globals_alone_even_while_it_runs(monkeypatch):
    study = study_of({"x": UNIT})
    study.add({"x": x, "y": (x - 0.3) ** 2} for x in np.linspace(0, 1, 6))
    seen, fit = [], Surrogate.fit

    def look():
        return torch.get_default_dtype(), torch.get_rng_state().tolist(), random.getstate()

    monkeypatch.setattr(Surrogate, "fit", lambda *given: seen.append(look()) or fit(*given))
    before = look()
    study.ask()
    assert seen == [before]


def test_a_front_outside_the_reference_does_not_hold_the_search():
    function = BraninCurrin()
    objectives = {"a": {"goal": "minimize", "reference": 18}, "b": {"goal": "minimize", "reference": 6}}
    study = study_of({"x": UNIT, "z": UNIT}, objectives=objectives)

    def outcomes(x, z):
        return dict(zip("ab", function(torch.tensor([[x, z]], dtype=torch.float64))[0].tolist(), strict=True))

    start = [
        (0.5, 0.5),
        (0.7, 0.4),
        (0.45, 0.73),
        (0.06, 0.08),
        (0.43, 1),
        (1, 1),
        (1, 0.8),
        (1, 0.6),
        (1, 0.45),
    ]
    study.add({"x": x, "z": z} | outcomes(x, z) for x, z in start)
    for _ in range(8):
        (trial,) = study.ask()
        study.tell(trial, outcomes(**trial.params))
    assert study.hypervolume() > 0

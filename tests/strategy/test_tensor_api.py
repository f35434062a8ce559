"""Strategies on tensors, by BoTorch's conventions."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from botorch.acquisition import LogExpectedImprovement, qLogNoisyExpectedImprovement
from botorch.models.model import Model
from botorch.optim import optimize_acqf
from botorch.optim.initializers import sample_points_around_best

import bostrat
from bostrat import Strategy

BOUNDS = torch.tensor([[-5.0, 100.0], [10.0, 300.0]], dtype=torch.float64)
PEAK = torch.tensor([1.0, 240.0], dtype=torch.float64)
PARAMETERS = {f"x{at}": {"type": "real", "bounds": each} for at, each in enumerate(BOUNDS.T.tolist())}


def scaled(X):
    return (X - PEAK) / (BOUNDS[1] - BOUNDS[0])


def hill(X):
    return 50 - 1000 * scaled(X).square().sum(-1, keepdim=True)


def points(n, seed=0):
    return BOUNDS[0] + (BOUNDS[1] - BOUNDS[0]) * torch.from_numpy(np.random.default_rng(seed).random((n, 2)))


X = points(14)
Y = hill(X)


def inside(X):
    return bool(((BOUNDS[0] <= X) & (BOUNDS[1] >= X)).all())


@pytest.mark.parametrize("recipe", ["auto", "turbo", "essi", "tpe", "sobol"])
def test_tensors_and_a_study_get_the_same_points(recipe):
    study = bostrat.Study({"parameters": PARAMETERS, "objectives": {"y0": "maximize"}}, recipe, seed=7)
    study.add({"x0": a, "x1": b, "y0": y} for a, b, y in torch.cat([X, Y], dim=1).tolist())
    seen, state = X, None
    for _ in range(2):
        proposed, state = Strategy.from_recipe(recipe).propose(
            seen, hill(seen), BOUNDS, q=3, state=state, seed=7
        )
        trials = study.ask(3)
        assert proposed.tolist() == [list(trial.params.values()) for trial in trials]
        for trial, y in zip(trials, hill(proposed), strict=True):
            study.tell(trial, y)
        seen, state = torch.cat([seen, proposed]), json.loads(json.dumps(state))


def test_a_loop_from_no_data_finds_the_peak():
    strategy, seen, state = Strategy.from_recipe("auto"), X[:0], None
    for _ in range(8):
        proposed, state = strategy.propose(seen, hill(seen), BOUNDS, q=2, state=state)
        seen = torch.cat([seen, proposed])
    assert hill(seen).max() > 49.5


@pytest.mark.parametrize(
    "returned", [torch.clone, torch.Tensor.float, lambda X: X.round(decimals=1), torch.flipud]
)
def test_a_trust_region_counts_its_results_however_they_come_back(returned):
    strategy, seen, state = Strategy.from_recipe("turbo", failures=2), X, None
    for _ in range(3):
        values = torch.where(torch.isin(seen[:, :1].float(), X.float()), hill(seen), -1e3)
        proposed, state = strategy.propose(seen, values, BOUNDS, q=2, state=state)
        seen = torch.cat([returned(proposed), seen])
    assert strategy.region.lengths(state["parts"]) == [0.2]


def test_a_pending_point_is_not_proposed_again():
    strategy = Strategy.from_recipe("logei")
    first, _ = strategy.propose(X, Y, BOUNDS)
    second, _ = strategy.propose(X, Y, BOUNDS, X_pending=first)
    assert (scaled(first) - scaled(second)).abs().max() > 1e-3


def test_constraints_on_outcomes_and_on_inputs_are_honoured():
    strategy = Strategy.from_recipe("logei")
    by_outcome, _ = strategy.propose(X, Y, BOUNDS, C=X[:, 1:] - 200)
    by_input, _ = strategy.propose(X, Y, BOUNDS, constraints=["x1 <= 200"])
    assert strategy.propose(X, Y, BOUNDS)[0][0, 1] > 220
    assert 180 < by_outcome[0, 1] < 203
    assert 180 < by_input[0, 1] <= 200


def test_several_objectives_are_served_or_refused():
    both = torch.cat([Y, X[:, :1]], dim=1)
    proposed, _ = Strategy.from_recipe("auto").propose(X, both, BOUNDS, q=2, ref_point=[-200, 0])
    assert (proposed[:, 0] > 0).all()
    with pytest.raises(bostrat.BostratError, match=r"cannot handle several objectives.*These can"):
        Strategy.from_recipe("turbo").propose(X, both, BOUNDS)


def test_only_a_multi_fidelity_recipe_leaves_the_target():
    given = {"q": 3, "target_fidelities": {-1: 300}, "cost": "x1"}
    assert Strategy.from_recipe("logei").propose(X, Y, BOUNDS, **given)[0][:, 1].tolist() == [300] * 3
    assert Strategy.from_recipe("mf-mes").propose(X[:0], Y[:0], BOUNDS, **given)[0][:, 1].tolist() == [
        300,
        100,
        100,
    ]


def test_a_failure_steers_the_search_away():
    first, _ = Strategy.from_recipe("logei").propose(X, Y, BOUNDS)
    second, _ = Strategy.from_recipe("logei").propose(
        torch.cat([X, first]), torch.cat([Y, Y[:1] * torch.nan]), BOUNDS
    )
    assert (scaled(first) - scaled(second)).abs().max() > 0.02


def test_the_dtype_is_the_callers():
    proposed, _ = Strategy.from_recipe("logei").propose(X.float(), Y.float(), BOUNDS.float(), q=2)
    assert (proposed.dtype, proposed.shape, inside(proposed)) == (torch.float32, (2, 2), True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Y": Y[:, 0]}, r"Y must have the shape 14 × any, got \(14,\)"),
        ({"X": X[:3]}, r"X must have the shape 14 × 2, got \(3, 2\)"),
        ({"bounds": BOUNDS[:1]}, "bounds must have the shape 2 × any"),
        ({"bounds": BOUNDS.flipud()}, "must be below its upper bound"),
        ({"X": X * torch.nan}, "must be finite"),
        ({"Yvar": -Y.abs()}, "Yvar cannot be negative"),
        ({"target_fidelities": {2: 1.0}}, "target_fidelities names the column 2"),
        ({"Cvar": Y.abs()}, "Cvar must have the shape 14 × 0"),
        ({"x_pending": X}, "did you mean 'X_pending'"),
        ({"state": (X, {})}, "the second value that propose returned"),
        ({"seed": None}, "seed must be a whole number"),
        ({"q": 0}, "q must be from 1"),
    ],
)
def test_bad_tensors_are_named(arguments, message):
    with pytest.raises(bostrat.BostratError, match=message):
        Strategy.from_recipe("logei").propose(**{"X": X, "Y": Y, "bounds": BOUNDS} | arguments)


@pytest.mark.parametrize("recipe", ["auto", "kernel", "map-saas"])
def test_the_fitted_model_is_in_the_callers_units(recipe):
    model, fresh = Strategy.from_recipe(recipe).fit(X, Y, BOUNDS, C=X[:, 1:] - 200), points(5, seed=1)
    mean = model.posterior(fresh).mean.reshape(-1, 5, 2).mean(0)
    assert isinstance(model, Model)
    assert mean[:, 0].tolist() == pytest.approx(hill(fresh)[:, 0].tolist(), abs=float(Y.std()) / 2)
    assert mean[:, 1].tolist() == pytest.approx((fresh[:, 1] - 200).tolist(), abs=10)


def test_known_noise_sets_the_posterior():
    exact, noisy = (Strategy().fit(X, Y, BOUNDS, Yvar=torch.full_like(Y, each)) for each in (0, 900))
    assert exact.posterior(X).variance.max() < 1e-2
    assert 100 < noisy.posterior(X).variance.mean() < 900


def test_the_fitted_model_works_in_botorchs_acquisitions():
    model = Strategy().fit(X, Y, BOUNDS)
    torch.manual_seed(0)
    for function in (LogExpectedImprovement(model, Y.max()), qLogNoisyExpectedImprovement(model, X)):
        found, _ = optimize_acqf(function, BOUNDS, q=1, num_restarts=2, raw_samples=64)
        assert hill(found) > Y.max()


SINGLE = ["auto", "logei", "ucb", "pbgi", "thompson", "kg", "mes", "gibbon", "jes", "lognei", "qlogei"]


@pytest.mark.parametrize("recipe", [*SINGLE, "ehvi", "nehvi", "parego"])
def test_an_acquisition_works_in_optimize_acqf(recipe):
    values = Y if recipe in SINGLE else torch.cat([Y, X[:, :1]], dim=1)
    function = Strategy.from_recipe(recipe).acquisition_function(X, values, BOUNDS)
    torch.manual_seed(0)
    found, value = optimize_acqf(
        function, BOUNDS, q=1, num_restarts=2, raw_samples=64, options={"maxiter": 20}
    )
    assert inside(found)
    assert value >= function(points(20, seed=2)[:, None]).max()


def test_an_acquisition_takes_a_batch_in_turn_or_says_so():
    function, effort = Strategy().acquisition_function(X, Y, BOUNDS), {"num_restarts": 2, "raw_samples": 32}
    torch.manual_seed(0)
    batch, _ = optimize_acqf(function, BOUNDS, q=3, sequential=True, **effort)
    assert torch.pdist(scaled(batch)).min() > 1e-3
    with pytest.raises(bostrat.BostratError, match="sequential=True"):
        optimize_acqf(function, BOUNDS, q=3, **effort)
    assert Strategy.from_recipe("qlogei").acquisition_function(X, Y, BOUNDS)(batch).shape == (1,)
    with pytest.raises(bostrat.BostratError, match="no acquisition function"):
        Strategy.from_recipe("tpe").acquisition_function(X, Y, BOUNDS)


@pytest.mark.parametrize("seed", range(4))
def test_the_default_search_climbs_as_high_as_botorchs(seed):
    seen = points(10, seed)
    values = hill(seen) + 100 * seen[:, :1].sin()
    function = Strategy().acquisition_function(seen, values, BOUNDS)
    ours, theirs = (
        Strategy(search=each).propose(seen, values, BOUNDS)[0] for each in ("multistart", "botorch")
    )
    assert function(ours).item() == pytest.approx(function(theirs).item(), abs=0.02)


def test_a_studys_model_is_in_the_users_units():
    parameters = {
        "rate": {"type": "real", "bounds": [1e-4, 1], "log": True},
        "layers": {"type": "integer", "bounds": [1, 9]},
        "kind": {"type": "categorical", "values": ["a", "b", "c"]},
    }
    study = bostrat.Study({"parameters": parameters, "objectives": {"loss": "minimize"}}, "sobol", seed=0)
    with pytest.raises(bostrat.BostratError, match="no measured results yet"):
        study.model()
    for trial in study.ask(30):
        study.tell(
            trial, np.log10(trial.params["rate"]) + trial.params["layers"] + 5 * (trial.params["kind"] == "b")
        )
    mean = study.model().posterior(torch.tensor([[1e-2, 4, 0, 1, 0], [1e-3, 6, 1, 0, 0]])).mean
    assert mean[:, 0].tolist() == pytest.approx([7, 3], abs=0.2)


def test_the_engine_leaves_botorch_as_it_was():
    script = """
import torch, bostrat
from botorch.acquisition.multi_objective import logei
from botorch.sampling.pathwise.features.generators import GenKernelFeatures
from gpytorch.kernels import AdditiveKernel
X = torch.rand(8, 2)
bostrat.Strategy.from_recipe("nehvi", iterations=1).propose(X, X, torch.tensor([[0.0, 0.0], [1.0, 1.0]]))
assert not logei._load_attempted and (AdditiveKernel,) not in GenKernelFeatures.funcs
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_studys_model_allows_for_missing_outcomes():
    study = bostrat.Study({"parameters": PARAMETERS, "objectives": {"y": "maximize", "z": "minimize"}})
    study.add([{"x0": 0, "x1": 200, "y": 1}], partial=True)
    with pytest.raises(bostrat.BostratError, match="has no result yet"):
        study.model()
    study.add({"x0": a, "x1": b, "y": 1 + a, "z": b} for a, b in X.tolist())
    assert study.model().posterior(torch.tensor([[0.0, 200.0]])).mean[0].tolist() == pytest.approx(
        [1, 200], rel=0.02
    )


def test_arrays_serve_as_tensors():
    assert (
        Strategy().propose(X.numpy(), Y.numpy(), BOUNDS.numpy())[0].equal(Strategy().propose(X, Y, BOUNDS)[0])
    )


def test_botorch_can_sample_around_the_best_points():
    near = sample_points_around_best(Strategy().acquisition_function(X, Y, BOUNDS), 8, 1e-3, BOUNDS)
    assert hill(near).min() > Y.median()

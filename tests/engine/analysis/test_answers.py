"""What users are shown allows for the doubt of the fit itself. How often it is right is a benchmark."""

import json

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import bostrat
from bostrat.cli import app
from bostrat.engine.analysis.modes import density_of
from bostrat.engine.analysis.outputs import Outputs
from tests.engine.bench import job_of

pytestmark = pytest.mark.slow

UNIT = {"type": "real", "bounds": [0, 1]}


def cube(d, goal="minimize", **fields):
    return {"parameters": {f"x{i}": UNIT for i in range(d)}, "objectives": {"y": goal}} | fields


def rows(X, **columns):
    return [
        {f"x{i}": value for i, value in enumerate(x)} | {name: each[at] for name, each in columns.items()}
        for at, x in enumerate(X)
    ]


def study_of(X, y, record=None, **fields):
    study = bostrat.Study(cube(X.shape[1], **fields), seed=0, record=record)
    study.add(rows(X, y=y))
    return study


def bowl(X):
    return ((np.asarray(X) - 0.6) ** 2).sum(-1)


def test_the_density_of_the_hyperparameters_has_the_right_gradient():
    rng = np.random.default_rng(0)
    X = rng.random((12, 2))
    (output,) = Outputs(job_of(study_of(X, bowl(X) + rng.normal(0, 0.05, 12)))).objectives
    density = density_of(output.step, output.data, output.whole.modes[:1])
    for theta in density.starts[0] + rng.normal(0, 0.5, (3, 1, density.starts.shape[1])):
        steps = 1e-5 * np.eye(theta.shape[1])
        slopes = [
            (density.loss(theta + step)[0] - density.loss(theta - step)[0]).item() / 2e-5 for step in steps
        ]
        assert density.loss(theta)[1][0] == pytest.approx(slopes, abs=2e-2)


def test_the_interval_at_the_recommended_point_holds_the_truth():
    held = 0
    for seed in range(16):
        rng = np.random.default_rng(seed)
        X = rng.random((25, 6))
        best = study_of(X, bowl(X) + rng.normal(0, 0.6 * bowl(X).std(), 25)).best()
        held += best.interval[0] <= bowl([*best.params.values()]) <= best.interval[1]
    assert held >= 14


def test_a_converged_cluster_does_not_choose_the_scale():
    X = np.concatenate([np.linspace(0, 1, 8), 0.6 + np.geomspace(1e-6, 1e-2, 16)])[:, None]
    _, low, high = study_of(X, bowl(X)).predict(rows([[0.2]])).iloc[0]
    assert 0.155 < low < 0.16 < high < 0.165


def test_an_interval_holds_the_truth_between_fidelities():
    def loss(x, epochs):
        return 0.2 + (x - 0.4) ** 2 + 0.6 / epochs

    epochs = {"type": "integer", "bounds": [1, 30], "fidelity": 30}
    study = bostrat.Study(cube(1, noise="none") | {"parameters": {"x0": UNIT, "epochs": epochs}}, seed=0)
    tried = [(x, each) for each, n in ((1, 12), (2, 6), (30, 6)) for x in np.linspace(0, 1, n)]
    study.add({"x0": x, "epochs": each, "y": loss(x, each)} for x, each in tried)
    _, low, high = study.predict({"x0": 0.4, "epochs": 14}).iloc[0]
    assert loss(0.4, 14) - 0.5 < low < loss(0.4, 14) < high < loss(0.4, 14) + 0.5


@pytest.mark.parametrize("replicated", [True, False])
def test_many_results_are_not_thinned_by_their_luck(replicated):
    rng = np.random.default_rng(0)
    x = np.repeat([0, 0.5, 1], 700) if replicated else np.append(0, rng.random(2099))
    y, low, high = study_of(x[:, None], 5 + 2 * x + rng.normal(size=2100)).predict(rows([[0]])).iloc[0]
    assert y == pytest.approx(5, abs=0.25)
    assert low < 5 < high


@pytest.mark.parametrize("seed", range(3))
def test_uneven_noise_is_learned(seed):
    rng, X = np.random.default_rng(seed), np.linspace(0, 1, 60)[:, None]
    study = study_of(X, (X[:, 0] - 0.2) ** 2 + rng.normal(0, 0.01 + 0.8 * X[:, 0] ** 2))
    assert study.best().params["x0"] == pytest.approx(0.2, abs=0.2)
    quiet, loud = np.ptp(study.predict(rows([[0.1], [0.9]])).to_numpy(), axis=1)
    assert loud > 3 * quiet


@pytest.mark.parametrize("goal", ["minimize", "maximize", {"target": 200}])
def test_the_data_choose_the_scale_whatever_the_goal(goal):
    rng = np.random.default_rng(0)
    X = rng.random((20, 2))
    study = study_of(X, np.exp(X @ [6, 2] + rng.normal(0, 0.05, 20)), goal=goal)
    y, low, high = study.predict(rows([[0.3, 0.4]])).iloc[0]
    assert y == pytest.approx(np.exp(2.6), rel=0.15)
    assert 0.6 * y < low < np.exp(2.6) < high < 1.6 * y


def test_no_ceiling_caps_an_interval_or_ends_a_run():
    X = np.array([0.0, 0.02, 0.04, 0.06, 0.07, 0.075, 0.08, 0.082, 0.085, 0.09])[:, None]
    y = 1e3 * (X[:, 0] - 0.08) ** 2
    study = study_of(X, y, budget=50, noise="none", stopping={"regret": 0.1})
    assert study.should_stop() is None
    assert study.predict(rows([[0.9]])).y_low[0] < -0.1


def test_a_few_outliers_among_many_good_results_leave_the_model_trusted():
    rng = np.random.default_rng(0)
    X = rng.random((600, 3))
    y = bowl(X) + rng.normal(0, 0.02, 600)
    y[[5, 200, 411]] += 6
    diagnosis = study_of(X, y).diagnose()
    assert diagnosis.trusted
    assert set(diagnosis.inspections["y"].outliers) == {5, 200, 411}


@pytest.mark.parametrize("seed", range(3))
def test_a_noisy_parabola_is_trusted_after_a_run(seed):
    rng = np.random.default_rng(seed)
    study = bostrat.optimize(lambda p: bowl([p["x0"]]) + rng.normal(0, 0.03), cube(1, budget=25), seed=seed)
    assert study.diagnose().trusted
    assert study.best().warnings == ()


def test_drift_is_named_even_beside_a_real_effect_but_not_in_sorted_rows():
    rng = np.random.default_rng(0)
    X = rng.random((40, 2))
    y = bowl(X) + rng.normal(0, 0.02, 40)
    drifting = study_of(X, y + np.linspace(0, 0.3, 40)).diagnose()
    assert (drifting.trusted, drifting.findings[0].kind) == (False, "drift")
    for order in (y.argsort(), np.roll(y.argsort(), -2), X[:, 0].argsort()):
        assert study_of(X[order], y[order]).diagnose().trusted


def test_best_and_suggest_repeat_a_bad_verdict(tmp_path):
    rng = np.random.default_rng(0)
    study = study_of(rng.random((24, 4)), rng.normal(size=24), tmp_path / "runs/lab.jsonl")
    verdict, ground = study.best().warnings
    assert "Do not rely" in verdict
    assert "cannot tell good settings for y from bad" in ground
    (config := tmp_path / "lab.yaml").write_text(json.dumps({"problem": cube(4)}))
    for arguments in (["best", study.record], ["suggest", config, "--out", tmp_path / "plate.csv"]):
        assert f"{verdict}\n  - {ground}" in CliRunner().invoke(app, list(map(str, arguments))).stdout


@pytest.mark.parametrize("error", [torch.OutOfMemoryError("no memory"), ValueError("a bug")])
def test_a_fault_that_is_not_numerical_is_raised_before_any_budget_is_spent(error, monkeypatch):
    def fail(*_):
        raise error

    X = np.linspace(0, 1, 6)[:, None]
    study = study_of(X, bowl(X))
    monkeypatch.setattr("bostrat.engine.models.dense.likelihood.fit", fail)
    with pytest.raises(type(error)):
        study.ask()
    assert study.budget_used == 0


@pytest.mark.parametrize("seed", range(3))
def test_without_a_reference_the_search_reaches_both_ends_of_the_front(seed):
    def forest(params):
        trees = 100 ** params["x0"]
        return {"accuracy": (1 - 0.5 / trees**0.5) * (1 - (params["x1"] - 0.7) ** 2), "seconds": trees}

    problem = cube(2, budget=16, objectives={"accuracy": "maximize", "seconds": "minimize"})
    front = [point.observed for point in bostrat.optimize(forest, problem, seed=seed).pareto()]
    assert max(point["accuracy"] for point in front) > 0.93
    assert min(point["seconds"] for point in front) < 1.5


def test_a_prediction_past_a_cliff_is_its_penalty():
    X = np.random.default_rng(0).random((40, 2))
    study = study_of(X, np.where(X[:, 0] > 0.7, 1e6, bowl(X)))
    inside, beyond = study.predict(rows([[0.3, 0.5], [0.9, 0.5]])).y
    assert (inside, beyond) == (pytest.approx(0.1, abs=0.1), 1e6)


@pytest.mark.parametrize("goal", ["maximize", {"goal": "target", "target": -1}])
def test_only_the_leader_of_exact_results_is_doubted(goal):
    X = np.linspace(0, 1, 24)[[*range(24), 3, 20], None]
    y = bowl(X)
    y[9] = 5
    study = study_of(X, y, goal=goal)
    assert (study.predict(rows(X[[9]])).y[0] == 5) == (goal != "maximize")

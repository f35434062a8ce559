"""best(), pareto(), hypervolume() and predict()."""

import numpy as np
import pandas as pd
import pytest

from bostrat import BostratError, Study, optimize

LINE = {"parameters": {"x": {"type": "real", "bounds": [0, 1]}}, "objectives": {"y": "minimize"}}
GRID = np.linspace(0, 1, 31)


def study_of(fields, **columns):
    study = Study(LINE | fields, seed=0)
    study.add(pd.DataFrame(columns))
    return study


def test_without_noise_the_best_is_the_best_measurement():
    study = study_of({"noise": "none"}, x=[0, 0.2, 0.4, 0.7, 1], y=[0.09, 0.01, 0.0101, 0.16, 0.49])
    best = study.best()
    assert (best.id, best.predicted, best.observed, best.interval) == (1, 0.01, 0.01, (0.01, 0.01))
    optimum = study.best(evaluated=False)
    assert optimum.params["x"] == pytest.approx(0.3, abs=0.05)
    assert optimum.observed is None


def test_one_result_is_enough():
    assert study_of({}, x=[0.5], y=[3]).best().predicted == pytest.approx(3)


@pytest.mark.parametrize("declared", ["problem", "results"])
def test_the_luckiest_measurement_is_not_the_best(declared):
    y = 4 * (GRID - 0.3) ** 2 + np.random.default_rng(0).normal(0, 0.05, 31)
    y[22] = -0.15
    noise = {"y_sd": np.where(np.arange(31) == 22, 1, 0.05)} if declared == "results" else {}
    best = study_of({} if noise else {"noise": 0.3}, x=GRID, y=y, **noise).best()
    assert best.params["x"] == pytest.approx(0.3, abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["infer", 20.0])
def test_the_interval_covers_the_truth(noise):
    def truth(x):
        return 500 + 100 * np.sin(6 * x)

    covered, widths = [], []
    for seed in range(40):
        y = truth(GRID) + np.random.default_rng(seed).normal(0, 20, 31)
        best = study_of({"noise": noise}, x=GRID, y=y).best()
        covered.append(best.interval[0] <= truth(best.params["x"]) <= best.interval[1])
        widths.append(best.interval[1] - best.interval[0])
    assert np.mean(covered) >= 0.85
    assert np.median(widths) < 50  # one measurement alone gives 78


@pytest.mark.parametrize("noise", ["none", "infer", 0.02])
def test_the_best_is_feasible(noise):
    fields = {"outcome_constraints": "load >= 0.51", "noise": noise}
    best = study_of(fields, x=GRID, y=GRID, load=GRID).best()
    assert 0.51 <= best.params["x"] <= 0.6
    assert best.feasibility >= 0.9
    for evaluated in (True, False):
        with pytest.raises(BostratError, match=r"feasible.*load >= 0.51"):
            study_of(fields, x=GRID, y=GRID, load=GRID / 10).best(evaluated=evaluated)


def test_a_lucky_measurement_does_not_make_a_point_feasible():
    load = np.where(np.arange(31) == 3, 0.9, 2.0)
    with pytest.raises(BostratError, match="feasible"):
        study_of({"outcome_constraints": "load <= 1"}, x=GRID, y=GRID, load=load, load_sd=0.5).best()


def test_only_the_target_fidelity_counts():
    parameters = LINE["parameters"] | {"epochs": {"type": "integer", "bounds": [1, 9], "fidelity": 9}}
    study = study_of(
        {"parameters": parameters, "noise": "none"}, x=[0, 0.5, 1], epochs=[1, 9, 9], y=[0, 2, 1]
    )
    assert study.best().params == {"x": 1, "epochs": 9}
    assert study.predict({"x": 1})["y"][0] == pytest.approx(1, abs=0.01)


def test_a_target_is_hit():
    problem = LINE | {"objectives": {"y": {"target": 4}}}
    best = optimize(lambda params: 10 * params["x"] ** 2, problem, seed=0, budget=10).best()
    assert best.observed == pytest.approx(4, abs=0.1)


def test_the_front_and_its_volume():
    objectives = {"y": {"goal": "minimize", "reference": 4}, "z": {"goal": "maximize", "reference": 0}}
    fields = {"objectives": objectives, "outcome_constraints": "x * z <= 5", "noise": "none"}
    study = study_of(fields, x=[0, 0.2, 0.4, 1], y=[1, 2, 3, 0], z=[1, 3, 2, 9])
    assert [point.observed for point in study.pareto()] == [{"y": 1, "z": 1}, {"y": 2, "z": 3}]
    assert study.hypervolume() == 7
    assert study.hypervolume({"y": 1.5}) == 0.5
    with pytest.raises(BostratError, match="use pareto"):
        study.best()


def test_predictions_are_in_the_users_units_and_keep_the_index():
    study = study_of({"noise": "none"}, x=GRID, y=1e6 * np.exp(8 * GRID))
    predicted = study.predict(pd.DataFrame({"x": [0.25]}, index=["vial"])).loc["vial"]
    assert predicted["y_low"] <= predicted["y"] <= predicted["y_high"]
    assert predicted["y"] == pytest.approx(1e6 * np.exp(2), rel=0.02)
    assert list(study.predict([])) == ["y", "y_low", "y_high"]

"""The rules of ask, tell and optimize."""

import math
import sys

import numpy as np
import pandas as pd
import pytest

from bostrat import BostratError, SpaceExhausted, Study, optimize

UNIT = {"type": "real", "bounds": [0, 1]}
LINE = {"parameters": {"x": UNIT}, "objectives": {"y": "minimize"}}
THREE = LINE | {"parameters": {"x": {"type": "integer", "bounds": [1, 3]}}}
MIXED = {
    "parameters": {
        "Temp (°C)": {"type": "real", "bounds": [20, 80], "step": 0.1},
        "層": {"type": "integer", "bounds": [1, 8], "when": {"kind": "deep"}},
        "kind": {"type": "categorical", "values": ["deep", None]},
        "data": {"type": "fixed", "value": "cifar"},
    },
    "constraints": ["`Temp (°C)` + 層 <= 75"],
    "objectives": {"выход, %": "maximize"},
}


def bowl(params):
    return (params["x"] - 0.3) ** 2


def test_the_budget_counts_pending_and_failed_but_not_added_or_cancelled(tmp_path):
    study = Study(LINE, "sobol", 0, record := tmp_path / "r.jsonl")
    study.add({"x": 0.5, "y": 1})
    _, failed, cancelled = study.ask(3)
    study.fail(failed)
    study.cancel(cancelled)
    assert study.budget_used == 2
    study = optimize(bowl, LINE | {"batch_size": 2}, "sobol", record=record, budget=5)
    assert [trial.status[:3] for trial in study.trials] == ["com", "com", "fai", "can", "com", "com", "com"]
    assert len(study.ask(2)) == 2
    assert study.budget_used == 7


@pytest.mark.parametrize(("cost", "spent"), [("2 + 0 * x", 8), ("seconds", 9)])
def test_a_cost_budget_ends_the_run(cost, spent):
    study = optimize(lambda _: {"y": 1, "seconds": 3}, LINE | {"cost": cost, "cost_budget": 7}, "sobol", 0)
    assert study.cost_used == spent


@pytest.mark.parametrize("cost", ["0 * x", "-x"])
def test_a_cost_that_never_adds_up_is_an_error(cost):
    with pytest.raises(BostratError, match="would never end"):
        optimize(bowl, LINE | {"cost": cost, "cost_budget": 7, "batch_size": 50}, "random", 0)


def test_a_finite_space_gives_what_is_left_and_repeats_only_on_request(tmp_path):
    exact = THREE | {"noise": "none"}
    study = Study(exact, seed=0, record=tmp_path / "r.jsonl")
    trials = study.ask(2) + study.ask(2)
    assert sorted(trial.params["x"] for trial in trials) == [1, 2, 3]
    for trial in trials:
        study.tell(trial, bowl(trial.params))
    with pytest.raises(SpaceExhausted, match="repeats: true"):
        study.ask()
    assert len(Study(exact | {"repeats": True}, record=study.record).ask(2)) == 2
    assert len(optimize(bowl, exact, seed=0, budget=6).trials) == 3
    assert len(optimize(bowl, THREE | {"noise": 0.1}, seed=0, budget=6).trials) == 6


def test_a_second_tell_must_agree_or_be_a_correction(tmp_path):
    study = Study(LINE, seed=0, record=tmp_path / "r.jsonl")
    (trial,) = study.ask()
    study.tell(trial, 0.5)
    before = study.record.read_bytes()
    study.tell(trial.id, {"y": np.float32(0.5)})
    for change in (lambda: study.tell(trial, 0.6), lambda: study.fail(trial)):
        with pytest.raises(BostratError, match="correction=True"):
            change()
    with pytest.raises(BostratError, match="only a pending trial"):
        study.cancel(trial)
    assert study.record.read_bytes() == before
    study.tell(trial, 0.6, correction=True)
    assert study.trial(trial).values == {"y": 0.6}


def test_a_failure_rules_its_place_out_unless_it_was_an_accident():
    study = Study(THREE, seed=0)
    crashed, dropped, _ = study.ask(3)
    study.fail(crashed, OSError("no file \udcff"))
    study.fail(dropped, "dropped the vial", learn=False)
    assert [trial.params for trial in study.ask(3)] == [dropped.params]


def test_results_outside_the_problem_are_modelled_but_not_recommended():
    study = Study(LINE | {"constraints": "x >= 0.2", "noise": "none"}, seed=0)
    study.add([{"x": x, "y": x} for x in (-0.5, 0.1, 0.4, 0.7, 1)])
    assert study.best().params == {"x": 0.4}
    assert study.predict({"x": -0.5})["y"][0] == pytest.approx(-0.5, abs=0.01)


def test_rounded_fractions_are_a_mixture():
    study = Study(LINE | {"parameters": dict.fromkeys("abc", UNIT), "constraints": "a + b + c == 1"})
    added = study.add([{"a": 0.33, "b": 0.33, "c": c, "y": 1} for c in (0.33, 0.2)])
    assert [trial.admissible for trial in added] == [True, False]


@pytest.mark.parametrize("carry", ["frame", "nullable", "csv", "rows", "float32"])
def test_a_studys_frame_can_be_added_to_another(carry, tmp_path):
    study = Study(MIXED, "sobol", 0)
    trials = study.ask(9)
    for trial in trials[:6]:
        study.tell(trial, trial.id / 4)
    study.fail(6)
    study.cancel(7)
    frame = study.to_frame()
    assert list(frame) == ["id", "status", *MIXED["parameters"], "выход, %"]
    assert frame["層"].isna().any()
    frame.to_csv(tmp_path / "t.csv")
    rows = {
        "frame": frame,
        "nullable": frame.convert_dtypes(),
        "csv": pd.read_csv(tmp_path / "t.csv"),
        "rows": (row for _, row in frame.iterrows()),
        "float32": frame.astype({"Temp (°C)": "float32"}),
    }[carry]
    added = Study(MIXED).add(rows)
    assert [(repr(t.params), t.status) for t in added] == [
        (repr(t.params), t.status) for t in study.trials[:7]
    ]
    assert all(trial.admissible for trial in added)


def test_numpy_torch_and_pandas_values_are_results():
    import torch

    study = Study(LINE, "sobol", np.int64(0))
    study.ask(np.int64(4))
    results = [np.float32(2), np.array([2]), torch.tensor(2.0, requires_grad=True), pd.Series({"y": 2})]
    for trial_id, result in zip(np.arange(4.0), results, strict=True):
        study.tell(trial_id, result)
    assert [trial.values for trial in study.trials] == [{"y": 2.0}] * 4


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda study: study.ask(0), "from 1 to"),
        (lambda study: study.ask(1.5), "whole number"),
        (lambda study: study.tell(-1, 1), "no trial -1"),
        (lambda study: study.tell(study.trials, 1), "whole number"),
        (lambda study: study.tell(0, None), "a result is a number"),
        (lambda study: study.tell(0, {"y": "1"}), "'y' must be a number"),
        (lambda study: study.tell(0, {"Y": 1}), "no 'y'; it has 'Y'"),
        (lambda study: study.tell(0, 1, noise=-1), "0 or more"),
        (lambda study: study.tell(0, 1, noise={"z": 1}), "not an outcome"),
        (lambda study: study.tell(Study(LINE, "random", 5).ask()[0], 1), "other settings"),
        (lambda study: study.tell(Study(MIXED, "random", 5).ask()[0], 1), "other settings"),
        (lambda study: study.add([{"x": 0, "y": 1}, {"x": math.nan, "y": 1}]), "rows.1.x: the cell is blank"),
        (lambda study: study.add("results.csv"), "dicts or a DataFrame"),
        (lambda study: study.add(pd.DataFrame([[0, 1, 1]], columns=["x", "y", "y"])), "two columns"),
        (lambda study: study.predict([0.5]), "rows.0: expected a mapping"),
        (lambda study: study.best(), "no results yet"),
        (lambda study: study.hypervolume([1]), "must be a dict"),
        (lambda study: Study(LINE, "tubro"), "did you mean 'turbo'"),
        (lambda study: Study(LINE, seed=-1), "seed"),
        (lambda study: Study(LINE, record=3), "path of a record"),
        (lambda study: optimize(bowl, LINE), "needs a budget"),
        (lambda study: optimize(print, LINE, budget=9), "Trial 0: it gave None"),
    ],
)
def test_mistakes_are_named_and_change_nothing(mistake, message):
    study = Study(LINE, "sobol", 0)
    before = study.ask()
    with pytest.raises(BostratError) as caught:
        mistake(study)
    assert message in str(caught.value)
    assert study.trials == before


def test_a_run_outlives_an_objective_that_goes_wrong_later():
    results = iter([lambda: 1, lambda: 1 / 0, lambda: None, lambda: math.inf, lambda: 2])
    study = optimize(lambda _: next(results)(), LINE, "sobol", 0, budget=5)
    assert [trial.status for trial in study.trials] == ["completed", *["failed"] * 3, "completed"]
    assert study.trials[1].reason == "ZeroDivisionError: division by zero"


def test_looking_and_scribbling_change_no_suggestion(tmp_path):
    plain = optimize(bowl, LINE, seed=0, budget=8)
    study = Study(LINE, seed=0, record=tmp_path / "r.jsonl")
    for _ in range(8):
        (trial,) = study.ask()
        study.tell(trial, bowl(trial.params))
        trial.params["x"] = study.trials[0].values["y"] = study.best().params["x"] = 9
        study.best(evaluated=False), study.predict({"x": 0.1}), study.explain(), study.to_frame()
    assert study.trials == plain.trials


def test_only_rows_of_a_table_are_suggested():
    table = pd.DataFrame({"x": [0.1, 0.25, 1 / 3, 0.4, 0.55, 0.7, 0.9]})
    study = optimize(bowl, LINE | {"candidates": table, "batch_size": 2}, seed=0, budget=20)
    assert sorted(trial.params["x"] for trial in study.trials if not trial.why) == list(table["x"])


def test_at_most_k_are_nonzero():
    problem = LINE | {
        "parameters": dict.fromkeys("abcde", UNIT),
        "constraints": "nonzero(a, b, c, d, e) <= 2",
    }
    study = optimize(lambda params: -sum(params.values()), problem, seed=0, budget=10)
    assert max(np.count_nonzero(list(trial.params.values())) for trial in study.trials) == 2


def test_an_objective_that_exits_fails_its_trial_only():
    problem = {"parameters": {"x": {"type": "real", "bounds": [0, 1]}}, "objectives": {"y": "minimize"}}
    study = optimize(lambda params: sys.exit(3), problem, "sobol", budget=2)
    assert [trial.reason for trial in study.trials] == ["SystemExit: 3"] * 2

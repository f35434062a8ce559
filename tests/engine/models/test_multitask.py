"""Starting from the results of related tasks."""

import json
import math

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import bostrat
from bostrat.cli import app
from bostrat.engine.isolation import isolated
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from tests.engine.bench import job_of

UNIT = {"type": "real", "bounds": [0, 1]}
PROBLEM = {"parameters": {"a": UNIT, "b": UNIT}, "objectives": {"loss": "minimize"}}


def loss(params, shift=0.0):
    return float(np.sin(7 * params["a"] + shift) + 4 * (params["b"] - 0.8) ** 2)


def related(record=None, problem=PROBLEM):
    """The same shape, a little displaced, and in other units."""
    return bostrat.optimize(
        lambda p: 50 * loss(p, 0.1) + 900, problem, "sobol", seed=1, budget=40, record=record
    )


def test_what_is_borrowed_is_copied_used_and_replayed(tmp_path):
    source, record = tmp_path / "old.jsonl", tmp_path / "new.jsonl"
    leader = min(related(source).trials, key=lambda trial: trial.values["loss"])
    study = bostrat.Study(PROBLEM, seed=0, record=record)
    study.borrow(source)
    before = record.read_bytes()
    study.borrow(source)
    assert record.read_bytes() == before
    source.unlink()

    study = bostrat.optimize(loss, PROBLEM, record=record, budget=6)
    assert (study.borrowed, len(study.trials), study.fallbacks) == ({str(source): 40}, 6, [])
    assert "results are borrowed" in study.explain()
    assert study.trials[0].params == pytest.approx(leader.params)
    assert study.best().observed < -0.98
    assert bostrat.replay(record).ok


def pooled(lender):
    study = bostrat.Study(PROBLEM, "multitask", seed=0)
    study.borrow(lender)
    study.add(
        params | {"loss": loss(params)}
        for params in ({"a": a, "b": 7 * a % 1} for a in np.linspace(0, 1, 12))
    )
    with isolated(job := job_of(study)):
        step = Step(job)
        return study, Surrogate.fit(step, step.data.results).model


def test_the_posterior_is_that_of_one_stock_gp_over_both_tasks():
    _, model = pooled(related())
    points = torch.rand(5, 2, generator=torch.Generator().manual_seed(0)).double()
    expected = model.model.to_gpytorch().posterior(torch.column_stack([points, torch.zeros(5)]))
    assert model.model.X[:, 2].tolist() == [0] * 12 + [1] * 40
    assert torch.allclose(model.posterior(points).mean, expected.mean, atol=1e-6)
    assert torch.allclose(model.posterior(points).variance, expected.variance, atol=1e-6)


def test_the_model_learns_how_related_a_task_is_whatever_its_units():
    unrelated = bostrat.optimize(lambda p: math.cos(9 * p["b"]) * p["a"], PROBLEM, "sobol", seed=1, budget=40)
    rescaled = [trial.params | {"loss": 1e-6 * trial.values["loss"] - 3} for trial in related().trials]
    (study, near), (twin, _), (_, far) = map(pooled, (related(), rescaled, unrelated))
    assert near.model.hyper.lengthscale[0, 2] > 4 * far.model.hyper.lengthscale[0, 2]
    point = {"a": 0.6, "b": 0.7}
    assert study.predict(point)["loss"].item() == pytest.approx(loss(point), abs=0.05)
    assert twin.predict(point)["loss"].item() == pytest.approx(study.predict(point)["loss"].item(), abs=1e-3)


def test_borrowed_results_are_never_recommended_and_a_fixed_setting_may_differ():
    def on(data):
        return PROBLEM | {"parameters": PROBLEM["parameters"] | {"data": {"type": "fixed", "value": data}}}

    study = bostrat.Study(on("cifar"), seed=0)
    study.borrow(related(problem=on("mnist")), "mnist")
    with pytest.raises(bostrat.BostratError, match="no results yet"):
        study.best()
    assert [trial.params["data"] for trial in study.ask(4)] == ["cifar"] * 4


def test_constraints_and_a_dropped_category_do_no_harm():
    kinds = {"type": "categorical", "values": ["p", "q", "r"]}
    fields = PROBLEM | {"parameters": PROBLEM["parameters"] | {"kind": kinds}}
    study = bostrat.Study(fields, seed=0)
    study.borrow(related(problem=fields))
    kinds["values"] = ["p", "q"]
    study.amend(fields | {"outcome_constraints": ["load <= 0.9"]})
    for trial in study.ask(4):
        study.tell(trial, {"loss": loss(trial.params), "load": trial.params["a"]})
    assert study.ask()[0].params["kind"] in "pq"
    assert study.fallbacks == []


def test_mistakes_are_named(caplog):
    study = bostrat.Study(PROBLEM, "logei")
    for source, message in [
        (study, "cannot borrow from itself"),
        (bostrat.Study(PROBLEM | {"objectives": {"loss": "maximize"}}), "must also minimize 'loss'"),
        ([{"a": 0.1, "loss": 1}], "rows.0.b: no value was given"),
        ([{"a": 0.1, "b": 0.1, "Loss": 1}], "the result has no 'loss'"),
        ("nowhere.jsonl", "nowhere.jsonl"),
    ]:
        with pytest.raises(bostrat.BostratError, match=message):
            study.borrow(source)
    assert study.borrowed == {}
    study.borrow(related())
    assert "this recipe leaves borrowed results unused" in caplog.text


def test_a_config_borrows_records_and_tables_and_outlives_them(tmp_path):
    related(tmp_path / "old.jsonl")
    (table := tmp_path / "old.csv").write_text(
        "\ufeffA;b;Loss;who\n0,1;0,2;3,5;x\n0,5;0,6;failed;y\n0,7;0,8;1,5;z\n", "utf-8"
    )
    config = tmp_path / "new.yaml"

    def call(*words, borrow):
        config.write_text(json.dumps({"problem": PROBLEM, "borrow": borrow}))
        return CliRunner().invoke(app, [words[0], str(config), *words[1:]])

    def borrowed(*names):
        result = call("suggest", "--out", str(tmp_path / "plate.csv"), borrow=names)
        assert result.exit_code == 0, result.output
        return bostrat.Study.load(tmp_path / "runs/new.jsonl").borrowed

    assert "typo.csv" in call("check", borrow=["old.csv", "typo.csv"]).stderr
    assert not (tmp_path / "runs").exists()
    assert borrowed("old.jsonl", "old.csv") == {"old.jsonl": 40, "old.csv": 2}
    table.write_text("a,b,loss\n0.1,0.2,lots\n")
    assert "row 2, column 'loss': 'lots' is not a number" in call("check", borrow=["old.csv"]).stderr
    table.unlink()
    assert borrowed("old.csv") == {"old.csv": 2}


def test_no_source_replaces_another_by_accident(tmp_path):
    study, row = bostrat.Study(PROBLEM), {"a": 0.1, "b": 0.2, "loss": 1}
    for folder in "pq":
        study.borrow(related(tmp_path / folder / "tune.jsonl").record)
    study.borrow([row])
    with pytest.raises(bostrat.BostratError, match="already borrowed as 'related'; name these with task="):
        study.borrow([row | {"loss": 2}])
    assert list(study.borrowed.values()) == [40, 40, 1]

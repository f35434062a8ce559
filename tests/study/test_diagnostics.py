"""Each check speaks where its fault is planted, and keeps quiet on clean data."""

import json
import math

import numpy as np
import pytest
import torch
from scipy import stats
from typer.testing import CliRunner

import bostrat
from bostrat.cli import app
from bostrat.engine.isolation import isolated
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from tests.engine.bench import job_of

UNIT = {"type": "real", "bounds": [0, 1]}
PROBLEM = {"parameters": dict.fromkeys("abc", UNIT), "objectives": {"y": "minimize"}}


def smooth(a, b, c):
    """`c` has no effect, and the optimum lies inside."""
    return 50 + 10 * math.sin(4 * a + 2) + 20 * (b - 0.5) ** 2


def studied(function=smooth, blur=0.0, n=40, seed=0, recipe="auto", record=None, **fields):
    study, rng = bostrat.Study(PROBLEM | fields, recipe, seed=0, record=record), np.random.default_rng(seed)
    names = list(study.problem.parameters)
    X = stats.qmc.Halton(len(names), rng=seed).random(n)
    study.add(dict(zip(names, x, strict=True)) | {"y": function(*x) + rng.normal(0, blur)} for x in X)
    return study


def alarms(study):
    return {each.kind: each.subjects for each in study.diagnose().findings if each.needs_attention}


def finding(study, kind):
    return next((each for each in study.diagnose().findings if each.kind == kind), None)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("blur", "noise"), [(0, "infer"), (0, "none"), (1.5, "infer"), (1.5, 1.5)])
def test_clean_data_raises_no_alarm(blur, noise, seed):
    study = studied(blur=blur, noise=noise, seed=seed)
    assert alarms(study) == {}
    assert study.diagnose().trusted
    assert study.diagnose().summary == study.diagnose().verdict
    assert (finding(study, "noise") is not None) == (blur > 0)


def test_a_converged_run_raises_no_alarm():
    assert alarms(bostrat.optimize(lambda p: smooth(**p), PROBLEM, seed=0, budget=25)) == {}


def test_leaving_one_out_in_closed_form_is_leaving_each_out():
    with isolated(job := job_of(studied(blur=1, n=10))):
        step = Step(job)
        gp = Surrogate.fit(step, step.data.results).model
    means, deviations = gp.leave_one_out()
    for row in range(10):
        rest = torch.arange(10) != row
        mean, deviation = DenseGP(gp.X[rest], gp.Y[rest], gp.Y_noise[rest], gp.hyper, gp.noise).marginals(
            gp.X[row]
        )
        assert means[row].item() == pytest.approx(mean.item())
        assert deviations[row].item() ** 2 == pytest.approx((deviation**2 + gp.Y_noise[row]).item())


def test_too_little_declared_noise_is_named_as_overconfidence():
    study = studied(blur=2, n=12, noise=0.05)
    study.add(trial.params | {"y": trial.values["y"] + 2 * (-1) ** trial.id} for trial in study.trials)
    assert "overconfident" in alarms(study)
    assert study.diagnose().trusted is False


def test_too_much_declared_noise_is_named_as_underconfidence():
    assert list(alarms(studied(noise=3))) == ["underconfident"]


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_is_not_trusted(seed):
    study = studied(lambda a, b, c: 0, blur=1, seed=seed)
    assert "uninformative" in alarms(study)
    assert study.diagnose().trusted is False


@pytest.mark.parametrize("blur", [0, 1])
@pytest.mark.parametrize("slip", [lambda y: 10 * y, lambda y: y / 10, lambda y: 0, lambda y: y + 25])
def test_a_typo_is_named_by_its_trial_until_it_is_corrected(slip, blur):
    study = studied(blur=blur)
    right = study.trial(17).values["y"]
    study.tell(17, slip(right), correction=True)
    assert [each.subjects for each in study.diagnose().findings if each.kind == "odd"] == [(17,)]
    assert study.diagnose().inspections["y"].outliers[17] == pytest.approx(right, abs=3)
    study.tell(17, right, correction=True)
    assert alarms(study) == {}


def test_two_typos_do_not_hide_each_other():
    study = studied()
    study.tell(3, 0, correction=True)
    study.tell(30, 600, correction=True)
    assert set(study.diagnose().inspections["y"].outliers) == {3, 30}


def test_a_typo_in_a_constrained_outcome_is_found_too():
    study = bostrat.Study(PROBLEM | {"outcome_constraints": ["load <= 1"]})
    study.add(t.params | t.values | {"load": t.params["a"] + 9 * (t.id == 5)} for t in studied().trials)
    assert "Trial 5 has an excess of 8." in finding(study, "odd").text


def test_a_lengthscale_at_its_limit():
    assert alarms(studied(lambda a: math.sin(300 * a), n=250, parameters={"a": UNIT}, noise="none"))[
        "rough"
    ] == ("a",)


def test_lengthscales_that_never_moved(monkeypatch):
    study = bostrat.Study(PROBLEM)
    study.add(trial.params | trial.values | {"c": 0.3} for trial in studied().trials)
    assert alarms(study) == {"unlearned": ("c",)}
    monkeypatch.setattr(
        "bostrat.engine.models.dense.likelihood.minimise",
        lambda _, starts, *__: (starts, np.zeros(len(starts))),
    )
    assert alarms(studied())["unlearned"] == ("a", "b", "c")


def test_importance_is_the_total_sobol_index():
    study = studied(lambda a, b, c: 2 * a + b, recipe={"warp": False})
    assert study.diagnose().inspections["y"].importance == pytest.approx(
        {"a": 0.8, "b": 0.2, "c": 0}, abs=0.06
    )
    assert finding(study, "importance").subjects == ("c",)


def test_an_optimum_pressed_against_a_bound():
    study = studied(lambda a, b, c: (a - 1.4) ** 2 + (b - 0.5) ** 2)
    study.add([{"a": 1, "b": 0.5, "c": 0, "y": 0.16}])  # c is at a bound too, but has no effect
    assert alarms(study) == {"bound": ("a",)}


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_noise_and_the_luck_of_the_best_measurement(seed):
    study = studied(blur=2, n=150, seed=seed)
    luckiest = min(study.trials, key=lambda trial: trial.values["y"])
    found = study.diagnose().inspections["y"]
    assert found.noise == pytest.approx(2, rel=0.2)
    assert finding(study, "noise").subjects == (luckiest.id,)
    assert found.smoothed[found.ids == luckiest.id] == pytest.approx(smooth(**luckiest.params), abs=1)
    assert study.best().predicted == pytest.approx(smooth(**study.best().params), abs=1)


@pytest.mark.parametrize("study", [studied(n=5), studied(lambda a, b, c: 1)])
def test_no_verdict_without_evidence(study):
    assert study.diagnose().trusted is None
    assert "until y has 8 results that differ" in str(study.diagnose())


def test_another_model_is_not_passed_off_as_checked():
    assert "not of the forest model" in str(studied(recipe="forest").diagnose())


def test_looking_changes_no_suggestion(tmp_path):
    looked, untouched = studied(blur=1, n=12), studied(blur=1, n=12)
    for study in (looked, untouched):
        study.tell(study.ask()[0], 45)
    looked.diagnose()
    bostrat.report(looked, tmp_path / "report.html")
    assert looked.ask(2) == untouched.ask(2)


def test_run_and_tell_end_with_the_short_form_and_diagnose_gives_all(tmp_path):
    study = studied(record=tmp_path / "runs/lab.jsonl")
    (config := tmp_path / "lab.yaml").write_text(json.dumps({"problem": PROBLEM}))
    (sheet := tmp_path / "plate.csv").write_text("a,b,c,y\n0.5,0.5,0.5,424\n")
    told = CliRunner().invoke(app, ["tell", str(config), str(sheet)]).stdout
    full = CliRunner().invoke(app, ["diagnose", str(study.record)]).stdout
    assert "Do not rely on the model's predictions yet.\n  - Trial 40 has 424 for y" in told
    assert "rank correlation" in full
    assert "rank correlation" not in told

    evaluate = {"function": "statistics:fmean"}
    config.write_text(json.dumps({"problem": PROBLEM | {"budget": 1}, "evaluate": evaluate}))
    study.fail(study.ask()[0], learn=False)
    assert "Trial 40 has 424" in CliRunner().invoke(app, ["run", str(config)]).stdout

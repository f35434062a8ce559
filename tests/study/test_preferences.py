"""Comparisons, as the only feedback and as a guide among several objectives."""

import json

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import bostrat
from bostrat.cli import app
from bostrat.engine.analysis.preferences import learned
from bostrat.engine.generators.eubo import gain_over
from tests.engine.bench import job_of, tensor

UNIT = {"type": "real", "bounds": [0, 1]}
TASTE = {"parameters": {"sugar": UNIT, "salt": UNIT}, "objectives": {"taste": "compare"}}
TRADE = {"parameters": {"x": UNIT, "y": UNIT}, "objectives": {"speed": "maximize", "price": "minimize"}}


def liking(trial):
    return -((trial.params["sugar"] - 0.8) ** 2) - (trial.params["salt"] - 0.3) ** 2


def judge(study, utility, rounds):
    for _ in range(rounds):
        study.compare(*sorted(study.pair(), key=utility, reverse=True))
    return study


@pytest.mark.slow
def test_comparisons_alone_find_the_favourite_and_replay(tmp_path):
    study = judge(bostrat.Study(TASTE, seed=0, record=(record := tmp_path / "run.jsonl")), liking, 14)
    best = study.best()
    assert (study.choice.strategy.name, study.budget_used, study.pending) == ("eubo", 15, [])
    assert best.id == max(study.trials, key=liking).id
    assert best.params == pytest.approx({"sugar": 0.8, "salt": 0.3}, abs=0.15)
    assert best.interval[0] < best.predicted < best.interval[1]
    assert study.best(evaluated=False).predicted >= best.predicted - 1e-9
    near, far = study.predict([{"sugar": 0.8, "salt": 0.3}, {"sugar": 0, "salt": 1}])["taste"]
    assert near > far
    assert bostrat.Study.load(record).comparisons == study.comparisons
    assert bostrat.replay(record).ok


def test_a_pair_waits_until_it_is_compared(tmp_path):
    study = judge(bostrat.Study(TASTE, seed=0, record=(record := tmp_path / "run.jsonl")), liking, 4)
    assert study.pair() == bostrat.Study.load(record).pair()
    assert len(study.pending) == 1


@pytest.mark.parametrize("others", [[[0.5, 0.5]], [[0.5, 0.5], [0.9, 0.1], [0.2, 0.7]]])
def test_the_expected_utility_of_the_best_option_against_simulation(others):
    study, point = judge(bostrat.Study(TASTE, seed=0), liking, 3), [0.7, 0.9]
    with learned(job_of(study)) as preferences, torch.no_grad():
        found = gain_over(preferences, np.array(others))(tensor([[point]])).item()
        draws = preferences.gp.posterior(tensor([*others, point])).rsample(torch.Size([200_000]))[..., 0]
    assert found == pytest.approx((draws.amax(1) - draws[:, :-1].amax(1)).mean().item(), rel=0.1)


def test_the_quick_mean_is_botorchs():
    study = judge(bostrat.optimize(measure, TRADE, seed=0, budget=6), lambda trial: trial.params["y"], 4)
    with learned(job_of(study)) as preferences:
        points = tensor([[0.1, 0.9], [1.2, 0.3]])
        assert torch.allclose(preferences.mean(points), preferences.gp.posterior(points).mean[:, 0])


def test_the_lengthscale_prior_grows_with_the_inputs():
    def median(inputs):
        study = bostrat.Study(TASTE | {"parameters": {f"x{i}": UNIT for i in range(inputs)}}, seed=0)
        study.compare(*study.pair())
        with learned(job_of(study)) as preferences:
            return preferences.gp.covar_module.base_kernel.lengthscale_prior.loc.exp().item()

    assert median(36) / median(4) == pytest.approx(3)


def test_a_tie_favours_neither():
    study = bostrat.Study(TASTE, seed=0)
    study.compare(*(pair := study.pair()), tie=True)
    first, second = study.predict([trial.params for trial in pair])["taste"]
    assert first == pytest.approx(second, abs=1e-4)


def test_a_campaign_outlives_an_amendment_and_a_correction():
    study = judge(bostrat.Study(TASTE, seed=0), liking, 5)
    favourite = study.best().id
    study.fail(favourite, "it was the wrong jar", correction=True)
    study.amend(TASTE | {"parameters": {"sugar": UNIT, "salt": UNIT | {"bounds": [0, 0.6]}}})
    assert all(trial.params["salt"] <= 0.6 and trial.id != favourite for trial in study.pair())
    assert study.best().id != favourite
    assert study.fallbacks == []


def test_mistakes_are_refused_and_leave_no_trace():
    study = bostrat.Study(TASTE, seed=0)
    first, second, third = study.ask(3)
    study.fail(third)
    for call, message in [
        (lambda: study.compare(first, first), "cannot be compared with itself"),
        (lambda: study.compare(first, third), "trial 2 is failed, so it cannot be compared"),
        (lambda: study.compare(first, 9), "there is no trial 9"),
        (lambda: study.tell(second, 3), "judged by comparison, so it takes no result"),
        (study.best, "there are no results yet"),
        (lambda: bostrat.optimize(sum, TASTE, budget=3), "needs a person; use `bostrat compare`"),
        (lambda: bostrat.Study(TASTE, "logei"), "judged by comparison. These can: auto, sobol"),
        (lambda: bostrat.Study(TASTE | {"outcome_constraints": ["c <= 1"]}), "goes with no measured outcome"),
        (
            bostrat.Study(TASTE | {"objectives": {"y": "minimize"}}).pair,
            "comparisons need several objectives",
        ),
    ]:
        with pytest.raises(bostrat.BostratError, match=message):
            call()
    assert (study.comparisons, len(study.pending)) == ([], 2)


def measure(params):
    return {"speed": 100 * params["x"], "price": 5 + params["x"] ** 2 + (params["y"] - 0.4) ** 2}


@pytest.mark.parametrize("ideal", [0.2, 0.8])
def test_comparisons_steer_a_search_with_several_objectives(ideal):
    study = bostrat.optimize(measure, TRADE, seed=0, budget=10)
    judge(study, lambda trial: 2 * ideal * trial.values["speed"] / 100 - trial.values["price"], 10)
    proposed = [trial.params["x"] for trial in study.ask(3)]
    assert study.choice.strategy.name == "bope"
    assert len({frozenset(each[:2]) for each in study.comparisons}) == 10
    assert study.favourite().params["x"] == pytest.approx(ideal, abs=0.2)
    assert np.median(proposed) == pytest.approx(ideal, abs=0.25)
    assert study.fallbacks == []


def compare_at_prompt(config, answers, *options):
    result = CliRunner().invoke(app, ["compare", str(config), *options], input=answers)
    assert result.exit_code == 0, result.output
    return result


def test_the_prompt_saves_each_answer_and_stops_at_the_budget(tmp_path):
    (config := tmp_path / "jam.yaml").write_text(json.dumps({"problem": TASTE | {"budget": 5}, "seed": 0}))
    first = compare_at_prompt(config, "2\nwhat\n=\n")
    assert "[1] trial 0" in first.stderr
    assert "Answer with one of: 1 2 = q" in first.stderr
    assert "Comparisons: 2 new, 2 in all." in first.stdout

    second = compare_at_prompt(config, "1\n1\n1\n1\n", "--json")
    study = bostrat.Study.load(tmp_path / "runs/jam.jsonl")
    assert "the budget is spent" in second.stderr
    assert json.loads(second.stdout[second.stdout.index("{") :])["best"]["id"] == study.best().id
    assert study.comparisons[0] == (1, 0, False)
    assert [each.tie for each in study.comparisons] == [False, True, False, False]


def test_the_prompt_shows_outcomes_and_names_the_favourite(tmp_path):
    (config := tmp_path / "car.yaml").write_text(json.dumps({"problem": TRADE, "seed": 0}))
    study = bostrat.Study(TRADE, seed=0, record=tmp_path / "runs/car.jsonl")
    study.add({"x": x, "y": 0.4} | measure({"x": x, "y": 0.4}) for x in (0.25, 0.5))
    result = compare_at_prompt(config, "1\n1\n")
    assert "speed  50.0         25.0" in result.stderr
    assert "no two feasible results are left" in result.stderr
    assert "Your comparisons favour trial 1." in result.stdout


def test_a_lapsed_comparison_leaves_the_front_and_comparisons_are_exported(tmp_path):
    study = bostrat.optimize(
        measure, TRADE, "sobol", seed=0, record=(record := tmp_path / "run.jsonl"), budget=6
    )
    study.compare(0, 1), study.compare(0, 2)
    CliRunner().invoke(app, ["export", str(record), "--out", str(sheet := tmp_path / "all.csv")])
    assert "trial 1 2" in sheet.read_text(encoding="utf-8")
    study.fail(0, correction=True)
    assert "The front" in CliRunner().invoke(app, ["best", str(record)]).stdout

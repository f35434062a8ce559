"""The rules that end a run early, and the last phase."""

import json
import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import bostrat
from bostrat.cli import app
from bostrat.engine.analysis.ensemble import Component, Ensemble
from bostrat.engine.analysis.outputs import Outputs
from bostrat.engine.analysis.stopping import draw_regrets, is_rare, most_gain_per_cost, regret_gap
from bostrat.engine.isolation import isolated
from tests.engine.bench import GRID, INPUTS, Bench, improvement, tensor

pytestmark = pytest.mark.slow


def line(budget=40, noise="none", **stopping):
    parameters = {"x": {"type": "real", "bounds": [0, 1]}}
    fields = {"objectives": {"y": "minimize"}, "noise": noise, "budget": budget, "stopping": stopping}
    return {"parameters": parameters, **fields}


def bowl(params):
    return (params["x"] - 0.3) ** 2


@pytest.mark.parametrize(
    "rule", [{"target": 1e-3}, {"no_progress": 4}, {"regret": 0.01}, {"regret_gap": 0.01}, {"price": 1e-4}]
)
def test_a_rule_ends_the_run_near_the_optimum_and_is_recorded(rule, tmp_path):
    record = tmp_path / "run.jsonl"
    study = bostrat.optimize(bowl, line(**rule), seed=0, record=record)
    assert [study.ending.rule] == list(rule)
    assert study.budget_used < 40
    assert study.best().observed < 1e-3
    assert bostrat.Study.load(record).ending == study.ending
    assert bostrat.replay(record).ok

    before = record.read_bytes()
    bostrat.optimize(bowl, line(**rule), seed=0, record=record)
    assert record.read_bytes() == before
    assert f"Ended: {study.ending}" in CliRunner().invoke(app, ["status", str(record)]).stdout


def test_checking_the_rules_changes_no_suggestion():
    checked = bostrat.optimize(bowl, line(8, regret=1e-9, price=1e-30, after=3), seed=0)
    assert checked.trials == bostrat.optimize(bowl, line(8), seed=0).trials
    assert checked.ending.rule == "budget"


def test_a_study_goes_on_once_the_rule_is_lifted(tmp_path):
    record = tmp_path / "run.jsonl"
    first = bostrat.optimize(bowl, line(9, target=0.05), seed=0, record=record)
    assert (first.budget_used, first.ending.rule) == (1, "target")
    first.amend(line(9))
    assert first.ending is None
    assert bostrat.optimize(bowl, line(9), record=record).budget_used == 9


def test_wall_time_needs_no_other_budget_and_leaves_the_rest_of_a_batch_pending(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def slow(params):
        clock[0] += 10
        return bowl(params)

    study = bostrat.optimize(slow, line(None, seconds=55) | {"batch_size": 4}, "sobol", seed=0)
    assert (study.ending.rule, study.budget_used, len(study.pending)) == ("seconds", 8, 2)


def test_one_lucky_measurement_does_not_reach_the_target():
    study = bostrat.Study(line(noise=1.0, target=-2))
    study.add(
        {"x": x, "y": y}
        for x, y in zip(np.linspace(0, 1, 21), [0.3, -0.3] * 5 + [-2.5] + [0.3, -0.3] * 5, strict=True)
    )
    assert study.should_stop() is None


def test_no_progress_counts_results_since_the_front_last_changed():
    study = bostrat.Study(
        line(no_progress=2) | {"objectives": {"y": "minimize", "z": "minimize"}},
        {"name": "random", "initial": 0},
    )
    stops = []
    for y, z in [(1, 5), (2, 6), (5, 1), (6, 2), (7, 7)]:
        study.tell(study.ask()[0], {"y": y, "z": z})
        stops.append(study.should_stop() is not None)
    assert stops == [False, False, False, False, True]


def test_ask_and_tell_users_see_a_spent_budget():
    study = bostrat.Study(line(3), "sobol")
    while not (ending := study.should_stop()):
        study.tell(study.ask()[0], 1.0)
    assert (study.budget_used, ending.rule) == (3, "budget")


@pytest.mark.parametrize("workers", [1, 3])
def test_the_last_phase_repeats_the_leaders_within_the_budget_and_once_only(workers, tmp_path):

    rng, record = np.random.default_rng(0), tmp_path / "run.jsonl"
    problem = line(14, noise=0.02, confirm={"candidates": 2, "repeats": 3})
    for _ in range(2):
        with ThreadPoolExecutor(workers) as pool:
            options = {"workers": workers, "executor": pool} if workers > 1 else {}
            study = bostrat.optimize(
                lambda p: bowl(p) + rng.normal(0, 0.02), problem, seed=0, record=record, **options
            )
    searched, repeats = study.trials[:8], study.trials[8:]
    assert [trial.status for trial in study.trials] == ["completed"] * 14
    assert all(trial.repeat_of is None for trial in searched)
    assert all(trial.params == searched[trial.repeat_of].params for trial in repeats)
    assert len({trial.repeat_of for trial in repeats}) == 2
    assert min(bowl(trial.params) for trial in repeats) < 0.02
    assert study.ending.rule == "budget"
    assert bostrat.replay(record).ok


def test_the_last_phase_follows_an_early_stop():
    study = bostrat.optimize(bowl, line(noise=1e-3, target=0.1, confirm={}), seed=0)
    assert study.ending.rule == "target"
    assert [trial.repeat_of for trial in study.trials] == [None, 0, 0]


def test_tell_says_when_a_lab_can_stop(tmp_path):
    (config := tmp_path / "lab.yaml").write_text(json.dumps({"problem": line(target=0.1)}))
    (sheet := tmp_path / "plate.csv").write_text("x,y\n0.3,0.05\n")
    said = CliRunner().invoke(app, ["tell", str(config), str(sheet)]).stdout
    assert "You can stop here: y has reached the target of 0.1." in said


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (line(None, regret=0.1), "stopping.regret: the risk is spread over the budget"),
        (line(price=1) | {"outcome_constraints": ["c <= 0"]}, "stopping.price: this needs one objective"),
        (
            line(target=1) | {"objectives": {"a": "minimize", "b": "minimize"}},
            "stopping.target: this needs one",
        ),
        (line(confirm={}), "without noise a repeat tells nothing"),
        (line(6, noise=1, confirm={}), "it would take 6 evaluations of 6"),
        (line(no_progres=3), "did you mean 'no_progress'"),
    ],
)
def test_a_rule_that_cannot_be_kept_is_refused(problem, message):
    with pytest.raises(bostrat.SpecError, match=message):
        bostrat.Problem.from_dict(problem)


def output_of(bench):
    """With the bench's model as the one member of its ensemble."""
    (output,) = Outputs(bench.job).objectives
    member = Component(bench.model, bench.surrogate.transforms[0], lambda X: X, lambda X: 0 * X[:, :1])
    vars(output)["ensemble"] = Ensemble([member], exact=True, degrees=math.inf)
    return output, member, (3 * np.sin(5 * np.array(INPUTS))).std()


def test_the_most_gain_per_cost_is_in_the_users_units():
    output, _, spread = output_of(bench := Bench("logei", cost="1 + 9 * x"))
    gains = spread * improvement(bench.mean, bench.deviation, bench.mean[bench.measured].max())
    with isolated(bench.job):
        assert most_gain_per_cost(bench.step, output) == pytest.approx((gains / (1 + 9 * GRID[:, 0])).max())


@pytest.mark.parametrize("listed", [5000, 0])
def test_drawn_regrets_follow_the_posterior(listed):
    output, member, spread = output_of(bench := Bench({"name": "logei", "enumerate_up_to": listed}))
    with isolated(bench.job, draws_globally=True):
        regrets = draw_regrets(bench.step, output, member, GRID[[5]], GRID, 1000) / spread
    expected = bench.samples().max(axis=1) - bench.samples()[:, 5]
    assert np.quantile(regrets, [0.5, 0.9]) == pytest.approx(np.quantile(expected, [0.5, 0.9]), abs=0.06)


@pytest.mark.parametrize(
    ("rate", "rare", "most_draws"), [(0.0, True, 615), (0.01, True, 1000), (0.5, False, 24)]
)
def test_the_sequential_test_decides_clear_cases_early(rate, rare, most_draws):
    misses = iter(np.random.default_rng(0).random(2000) < rate)
    assert is_rare(misses, 0.025, 1e-3) is rare
    assert 2000 - len(list(misses)) <= most_draws


def test_the_regret_gap_against_its_definition():
    bench = Bench("logei", noise=0.3)
    gp, order = bench.model, np.array([1, 2, 3, 4, 0])  # rows come best first, so the last result leads
    places, y, noise = (
        (20 * gp.X[order, 0]).round().int().numpy(),
        gp.Y[order, 0].numpy(),
        gp.Y_noise[0, 0].item(),
    )
    prior, level = (gp.hyper.correlation(tensor(GRID), tensor(GRID))[0] * 1.1).numpy(), gp.hyper.mean.item()

    def posterior(n):
        solved = np.linalg.solve(prior[np.ix_(places[:n], places[:n])] + noise * np.eye(n), prior[places[:n]])
        return level + solved.T @ (y[:n] - level), prior - prior[:, places[:n]] @ solved

    (mean0, cov0), (mean1, cov1), a, b = posterior(4), posterior(5), places[0], places[4]
    reach = math.sqrt(2 * math.log(4**2 * math.pi**2 / 0.6)) * np.sqrt(np.diag(cov0))
    kappa = (mean0 + reach).max() - (mean0 - reach)[places[:4]].max()
    # Only the value at the new point is measured, so the divergence is that of two normals there.
    divergence = (
        np.log(cov0[b, b] / cov1[b, b]) + (cov1[b, b] + (mean1[b] - mean0[b]) ** 2) / cov0[b, b] - 1
    ) / 2
    difference = stats.norm(mean1[a] - mean1[b], math.sqrt(cov1[a, a] + cov1[b, b] - 2 * cov1[a, b]))
    expected = (
        abs(mean0[a] - mean1[b]) + difference.expect(lambda x: x, lb=0) + kappa * math.sqrt(divergence / 2)
    )
    threshold = (
        (cov0[b, b] ** 0.5 + kappa / 2)
        * math.sqrt(-2 * cov0[b, b] * noise * math.log(0.1))
        / (cov0[b, b] + noise)
    )
    assert regret_gap(gp, order, tensor(GRID)) == pytest.approx((expected, threshold), rel=1e-5)


def test_no_progress_counts_only_trials_that_knew_of_the_best():
    study = bostrat.Study(line(no_progress=2), "sobol")
    for trial in study.ask(8)[::-1]:
        study.tell(trial, trial.id)
    assert study.should_stop() is None
    for trial in study.ask(2):
        study.tell(trial, 5)
    assert study.should_stop().rule == "no_progress"
    study.end("out of reagent")
    assert str(study.ending) == "out of reagent"


def test_repeats_never_pass_the_budget_and_a_lab_can_ask_for_them(tmp_path):
    record, config, sheet = tmp_path / "runs/lab.jsonl", tmp_path / "lab.yaml", tmp_path / "plate.csv"
    bostrat.optimize(bowl, line(8, 0.01), "sobol", seed=0, record=record)
    study = bostrat.optimize(bowl, line(8, 0.01, confirm={}), "sobol", record=record)
    assert (study.budget_used, study.pending) == (8, [])
    assert "a budget above 14" in study.ending.reason

    config.write_text(json.dumps({"problem": line(12, 0.01, confirm={}), "recipe": "sobol"}))
    for _ in range(2):
        assert (
            CliRunner().invoke(app, ["suggest", str(config), "--out", str(sheet), "--confirm"]).exit_code == 0
        )
    assert len(sheet.read_text().splitlines()) - 1 == len(study.pending) == 4

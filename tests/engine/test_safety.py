"""No path leaves the safe set."""

import copy
import math
import os

import numpy as np
import pytest
from linear_operator.utils.errors import NotPSDError
from scipy import stats

import bostrat
from bostrat.engine.generators import safeopt
from bostrat.engine.isolation import isolated
from bostrat.engine.models.safe_set import SafeSet
from bostrat.engine.step import Step
from bostrat.strategy import recipes_for
from tests.engine.bench import job_of

GRID = np.linspace(0, 10, 51)


def problem(step=None, noise="none", **fields):
    """The yield rises to the right, where it gets too hot beyond x = 7."""
    prior = {
        "yield": {"deviation": 5, "lengthscale": 4, "mean": 0, "kernel": "rbf"},
        "heat": {"deviation": 30, "lengthscale": {"x": 4}, "kernel": "rbf"},
    }
    return {
        "parameters": {"x": {"type": "real", "bounds": [0, 10], "step": step}},
        "objectives": {"yield": "maximize"},
        "outcome_constraints": ["heat <= 80"],
        "noise": noise,
        "safety": {"start": [{"x": 2}], "prior": prior},
    } | fields


def react(params):
    return {"yield": params["x"], "heat": 80 - 40 * math.sin((7 - params["x"]) / 3.5)}


def posterior(X, y, noise, deviation, mean):
    """On the grid, in the user's units."""
    kernel = lambda a, b: deviation**2 * np.exp(-(np.subtract.outer(a, b) ** 2) / 32)  # noqa: E731
    solved = np.linalg.solve(kernel(X, X) + noise**2 * np.eye(len(X)), kernel(X, GRID))
    return mean + solved.T @ (np.array(y) - mean), np.sqrt(deviation**2 - (solved * kernel(X, GRID)).sum(0))


def test_the_sets_and_the_pick_of_safeopt_against_their_definitions():
    X, beta = [2.0, 2.6, 3.0], stats.norm.isf(1e-3)
    study = bostrat.Study(problem(0.2, {"yield": 0.5, "heat": 1}), seed=0)
    study.add({"x": x} | react({"x": x}) for x in X)
    heats = [react({"x": x})["heat"] for x in X]
    (heat, heat_sd), (gain, gain_sd) = posterior(X, heats, 1, 30, 80), posterior(X, X, 0.5, 5, 0)
    is_safe = heat + beta * heat_sd < 80

    def expands(row):
        mean, deviation = posterior([*X, GRID[row]], [*heats, heat[row] - beta * heat_sd[row]], 1, 30, 80)
        return is_safe[row] and (mean + beta * deviation < 80)[~is_safe].any()

    expanders = np.array([expands(row) for row in range(len(GRID))])
    maximisers = is_safe & (gain + beta * gain_sd >= (gain - beta * gain_sd)[is_safe].max())
    with isolated(job := job_of(study)):
        known = SafeSet(Step(job))
        inside, outside = known.survey()
        found = inside[safeopt.expanders(known, inside, outside)]
    assert np.unique(10 * inside) == pytest.approx(GRID[is_safe])
    assert np.unique(10 * found) == pytest.approx(GRID[expanders])
    assert 0 < expanders.sum() < is_safe.sum()
    widest = np.argmax(np.maximum(heat_sd / 30, gain_sd / 5) * (maximisers | expanders))
    assert study.ask()[0].params["x"] == pytest.approx(GRID[widest])

    study.cancel(3)
    study.amend(recipe={"name": "stageopt", "expand_for": 0})
    assert study.ask()[0].params["x"] == pytest.approx(
        GRID[is_safe][(gain + beta * gain_sd)[is_safe].argmax()]
    )


@pytest.mark.parametrize("recipe", ["auto", "stageopt"])
@pytest.mark.parametrize("batch_size", [1, 4])
def test_a_run_starts_at_the_start_and_creeps_up_to_the_limit(recipe, batch_size, tmp_path):
    rng, record = np.random.default_rng(0), tmp_path / "run.jsonl"
    fields = problem(noise=0.1, budget=24, batch_size=batch_size, stopping={"confirm": {"repeats": 1}})

    def measure(params):
        return {name: value + rng.normal(0, 0.1) for name, value in react(params).items()}

    study = bostrat.optimize(measure, fields, recipe, seed=0, record=record)
    assert study.trials[0].params == {"x": 2}
    assert max(react(trial.params)["heat"] for trial in study.trials) <= 80
    assert 6.5 < study.best().params["x"] <= 7
    assert 6.5 < study.best(evaluated=False).params["x"] <= 7
    assert study.best().feasibility >= 0.999
    assert bostrat.replay(record).ok


def test_a_batch_is_never_filled_with_unsafe_points():
    study = bostrat.Study(problem(), seed=0)
    assert [trial.params for trial in study.ask(8)] == [{"x": 2}]
    with pytest.raises(bostrat.SpaceExhausted, match="no further point is known to be safe"):
        study.ask()


@pytest.mark.parametrize("outcome", [{"yield": 1, "heat": 95}, math.nan])
def test_a_start_that_proves_unsafe_ends_the_run_and_says_so(outcome):
    study = bostrat.optimize(lambda params: outcome, problem(noise=0.1, budget=10), seed=0)
    assert (study.budget_used, study.ending.rule) == (1, "no_safe_point")


def test_a_failing_model_suggests_nothing(monkeypatch):
    def broken(self):
        raise NotPSDError("not positive definite")

    monkeypatch.setattr(SafeSet, "survey", broken)
    with pytest.raises(bostrat.BostratError, match=r"not positive definite.*no point is known to be safe"):
        bostrat.Study(problem()).ask()


def test_no_other_recipe_is_allowed_near_it():
    assert recipes_for(bostrat.Problem.from_dict(problem())) == ["auto", "safeopt", "stageopt"]
    with pytest.raises(bostrat.SpecError, match=r"it could leave the safe set. These can: auto, safeopt"):
        bostrat.Study(problem()).amend(recipe="sobol")
    with pytest.raises(bostrat.SpecError, match="it could leave the safe set"):
        bostrat.Study(problem(), bostrat.Strategy(acquisition="ucb"))


def test_safety_cannot_be_declared_over_pending_trials():
    study = bostrat.Study(problem(safety=None), seed=0)
    study.ask(2)
    with pytest.raises(bostrat.RecordError, match=r"could make unsafe: 0, 1. Tell or cancel them first"):
        study.amend(problem())
    study.cancel(0), study.cancel(1)
    study.amend(problem())
    assert study.ask()[0].params == {"x": 2}


def test_wider_bounds_do_not_widen_the_safe_set():
    def reach(high):
        fields = problem(parameters={"x": {"type": "real", "bounds": [0, high], "step": 0.2}})
        study = bostrat.Study(fields, seed=0)
        study.add([{"x": 2} | react({"x": 2})])
        return sorted(trial.params["x"] for trial in study.ask(100))

    assert reach(10) == reach(100)


def test_one_category_says_nothing_about_another_and_a_gap_nothing_at_all():
    fields = problem()
    fields["parameters"]["solvent"] = {"type": "categorical", "values": ["water", "ether"]}
    fields["safety"]["start"] = [{"x": 2, "solvent": "water"}]
    study = bostrat.Study(fields, seed=0)
    study.tell(study.ask()[0], react({"x": 2}))
    study.add([{"x": 5, "solvent": "ether", "yield": 9}], partial=True)
    assert {trial.params["solvent"] for trial in study.ask(20)} == {"water"}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["noise"], "infer", "safety needs the noise of 'yield'"),
        (["outcome_constraints"], [], "safety needs limits"),
        (["outcome_constraints"], ["heat * x <= 80"], "compares one outcome with a number"),
        (["objectives"], {"yield": {"target": 1}}, "one objective to minimise or maximise"),
        (["safety", "start"], [{"x": 11}], "safety.start.0: x = 11.0 is outside its bounds"),
        (["safety", "start"], [{"x": 2.1}], "safety.start.0: x = 2.1 is outside its bounds, steps"),
        (["safety", "prior"], {}, "safety.prior.yield: each outcome needs a deviation"),
        (["safety", "prior", "heat", "lengthscale"], {"X": 1}, "did you mean 'x'"),
        (["safety", "prior", "heat", "lengthscale"], {}, "'x' needs one too"),
    ],
)
def test_what_the_guarantee_rests_on_must_be_declared(path, value, message):
    fields = place = copy.deepcopy(problem(0.2))
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    with pytest.raises(bostrat.SpecError, match=message):
        bostrat.Problem.from_dict(fields)


@pytest.mark.parametrize(
    "report",
    [
        {"result": {"heat": 90}, "partial": True},
        {"result": {"heat": 90, "yield": 1}, "params": {"x": 2.001}},
        {"result": {"heat": 90, "yield": math.nan}},
    ],
)
def test_however_a_breach_is_told_the_start_is_dropped(report):
    study = bostrat.Study(problem(noise=0.1), seed=0)
    study.tell(study.ask()[0], **report)
    with pytest.raises(bostrat.SpaceExhausted):
        study.ask()
    assert ("Limits broken", "trial 0") in study.overview()
    assert (study.diagnose().trusted, study.diagnose().findings[0].kind) == (False, "unsafe")


def test_the_search_goes_no_further_than_a_failure():
    study = bostrat.optimize(lambda p: math.nan if p["x"] > 3 else react(p), problem(budget=12), seed=0)
    failed = [trial.params["x"] for trial in study.trials if trial.status == "failed"]
    assert failed == sorted(failed, reverse=True) != []


def test_a_setting_that_has_since_failed_is_not_recommended():
    study = bostrat.optimize(react, problem(noise=0.1, budget=4), seed=0)
    leader = study.best().params
    study.add([leader | {"status": "failed"}])
    assert study.best().params != leader


def test_a_breach_that_refutes_the_prior_stops_the_run_until_it_is_amended():
    def cliff(params):
        return react(params) | ({"heat": 85} if params["x"] > 3.5 else {})

    study = bostrat.optimize(cliff, fields := problem(budget=20), seed=0)
    assert sum(trial.values["heat"] > 80 for trial in study.trials) == 1
    assert "by far more than its prior allows" in study.ending.reason
    fields["safety"]["prior"]["heat"] |= {"lengthscale": 0.3, "kernel": "matern52"}
    study.amend(fields)
    assert study.ask()[0].params["x"] < 3.5


def test_a_trial_that_kills_its_process_is_run_once(tmp_path):
    def fatal(params):
        with (tmp_path / "attempts").open("a") as attempts:
            attempts.write("x")
        os._exit(9)

    study = bostrat.optimize(fatal, problem(noise=0.1, budget=3), timeout=60)
    assert ((tmp_path / "attempts").read_text(), study.ending.rule) == ("x", "no_safe_point")


def test_an_amendment_cannot_reinterpret_what_was_declared():
    def fields(pressure=1, log=False, **start):
        x = {"type": "real", "bounds": [1, 10], "log": log}
        made = problem(parameters={"x": x, "pressure": {"type": "fixed", "value": pressure}})
        made["safety"]["start"][0] |= start
        return made

    study = bostrat.Study(fields(), seed=0)
    study.add([{"x": 2} | react({"x": 2}), {"x": 9, "pressure": 5, "yield": 1, "heat": 0}])
    assert study.best(evaluated=False).params["x"] < 4
    with pytest.raises(bostrat.RecordError, match="pressure: name its value in each of safety"):
        study.amend(fields(pressure=100))
    with pytest.raises(bostrat.RecordError, match="x: its lengthscale would be in other units"):
        study.amend(fields(log=True))


def test_categories_cost_no_precision():
    def reached(count):
        fields = problem(budget=14)
        fields["parameters"] |= {f"k{i}": {"type": "categorical", "values": [*"abcd"]} for i in range(count)}
        fields["safety"]["start"][0] |= {f"k{i}": "a" for i in range(count)}
        return bostrat.optimize(react, fields, seed=0).best().params["x"]

    assert [reached(0), reached(3)] == pytest.approx([7, 7], abs=0.02)

"""Bounds, scales, censored and binary results, formulas and notes."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import bostrat
from bostrat.engine.models.censoring import matched_site
from bostrat.problem.expression import parse
from tests.knowledge.helpers import UNIT, line, problem, run

GRID = [{"a": a} for a in np.linspace(-0.5, 1.5, 41)]
PERCENT = {"outcomes": {"y": {"bounds": [0, 100]}}, "objectives": {"y": "maximize"}}


def test_no_prediction_leaves_the_range_and_results_may_lie_on_its_ends():
    study = line(lambda a: min(max(250 * a - 100, 0), 100), 11, **PERCENT)
    table = study.predict(GRID)
    assert table.min().min() == 0 and table.max().max() == 100
    assert study.predict({"a": 0.15})["y"][0] == 0
    assert study.predict({"a": 0.65})["y"][0] == pytest.approx(62.5, abs=3)


def test_a_result_outside_the_range_is_questioned():
    study = bostrat.Study(problem(noise="none", **PERCENT), "sobol")
    (trial,) = study.ask()
    with pytest.raises(
        bostrat.SpecError, match=r"y = 123 is above the highest possible value, 100.*overrule"
    ):
        study.tell(trial, 123)
    study.tell(trial, 101, overrule=True)
    assert (study.best().observed, study.best().predicted) == (101, 100)


@pytest.mark.parametrize("goal", ["minimize", "maximize", {"target": 15}])
def test_a_log_scale_keeps_predictions_positive_and_in_proportion(goal):
    study = line(lambda a: math.exp(8 * a), 6, outcomes={"y": {"log": True}}, objectives={"y": goal})
    assert study.predict(GRID).min().min() > 0
    assert study.predict({"a": 0.3})["y"][0] == pytest.approx(math.exp(2.4), rel=0.1)
    assert len(study.ask(2)) == 2


def test_a_bound_is_modelled_as_one_and_kept_as_typed(tmp_path):
    study = line(lambda a: 10 * a if a > 0.45 else "n.d.", 11, outcomes={"y": {"words": {"N.D.": "<4.5"}}})
    trial = study.trial(0)
    assert (trial.values, trial.censored, trial.typed) == ({"y": 4.5}, {"y": "<"}, {"y": "n.d."})
    assert study.predict({"a": 0.1})["y"][0] < 3
    assert study.best().params["a"] < 0.35

    again = bostrat.Study(study.problem)
    again.add(study.to_frame())
    assert [each.censored for each in again.trials] == [each.censored for each in study.trials]


@pytest.mark.parametrize("mean", [-3, 0, 2])
def test_a_stand_in_gives_the_exact_moments(mean):
    def moment(power):
        return integrate.quad(
            lambda f: f**power * stats.norm.pdf(f, mean, 1.5) * stats.norm.cdf(1 - f, scale=0.5), -20, 20
        )[0]

    value, variance = matched_site(*map(np.array, (mean, 2.25, -1, 1.0, 0.25)))
    posterior = 1 / (1 / 2.25 + 1 / variance)
    assert posterior * (mean / 2.25 + value / variance) == pytest.approx(moment(1) / moment(0))
    assert posterior == pytest.approx(moment(2) / moment(0) - (moment(1) / moment(0)) ** 2)


@pytest.mark.parametrize(
    ("limit", "told", "met"),
    [("z < 0.1", "<0.1", True), ("z <= 0.05", "<0.1", False), ("z <= 99", ">95", False)],
)
def test_a_bound_meets_a_limit_only_if_it_leaves_no_doubt(limit, told, met):
    study = bostrat.Study(problem(outcome_constraints=[limit]))
    study.add({"a": 0, "b": 0, "y": 1, "z": told})
    assert bostrat.problem.trials.meets_requirements(study.problem, study.trials) == [met]


def test_a_number_does_not_replace_a_bound_unasked():
    study = bostrat.Study(problem(), "sobol")
    (trial,) = study.ask()
    study.tell(trial, "<0.1")
    study.tell(trial, "< 0.1")
    with pytest.raises(bostrat.BostratError, match=r"already has the result \{'y': '<0.1'\}"):
        study.tell(trial, 0.1)


def test_passes_and_fails_give_chances_and_steer_the_search():
    fields = {"outcomes": {"clear": "binary"}, "outcome_constraints": ["clear"]}
    study = line(lambda a: {"y": -a, "clear": "pass" if a < 0.55 else False}, 11, **fields)
    low, high = study.predict([{"a": 0.25}, {"a": 0.85}])["clear"]
    assert 1 >= low > 0.85 and 0.15 > high >= 0
    assert study.best().params == {"a": 0.5}
    assert 0.5 < study.ask()[0].params["a"] < 0.65


def test_a_binary_objective_finds_where_passes_are_likeliest():
    rng, fields = np.random.default_rng(0), {"outcomes": {"y": "binary"}, "objectives": {"y": "maximize"}}
    study = line(lambda a: rng.random() < 0.9 * math.exp(-((a - 0.7) ** 2) / 0.05), 60, **fields)
    best = study.best()
    assert best.params["a"] == pytest.approx(0.7, abs=0.12)
    assert 0 < best.interval[0] < best.predicted < best.interval[1] <= 1 and best.predicted > 0.6
    assert study.ask()[0].params["a"] == pytest.approx(0.7, abs=0.25)


def test_a_price_is_exact_and_a_limit_on_it_is_never_broken():
    fields = {"outcomes": {"price": {"formula": "3 * a + 10 * b"}}, "outcome_constraints": ["price <= 4"]}
    study = run(bostrat.Study(problem(**fields), seed=0), lambda p: -p["b"], 8)
    assert max(trial.values["price"] for trial in study.trials) <= 4 + 1e-9
    assert study.predict({"a": 1, "b": 1}).filter(like="price").iloc[0].tolist() == [13, 13, 13]


def test_a_formula_of_outcomes_carries_their_uncertainty():
    outcomes = {"y": {"formula": "2 * u + a"}}
    study = line(lambda a: {"u": math.sin(9 * a)}, 6, outcomes=outcomes, noise=0.1)
    found = study.predict({"a": 0.3}).iloc[0]
    for end in ("", "_low", "_high"):
        assert found["y" + end] == pytest.approx(2 * found["u" + end] + 0.3, abs=0.05)


def test_the_search_sees_through_a_formula():
    fields = problem(outcomes={"y": {"formula": "(u - 0.9) ** 2 + abs(b - 0.3)"}}, noise="none")
    study = run(bostrat.Study(fields, seed=0), lambda p: {"u": 2 * p["a"]}, 10)
    assert study.best().params == pytest.approx({"a": 0.45, "b": 0.3}, abs=0.02)
    assert study.best(evaluated=False).params == pytest.approx({"a": 0.45, "b": 0.3}, abs=0.02)


def test_a_formula_of_a_bound_is_a_bound():
    study = bostrat.Study(problem(outcomes={"y": {"formula": "1 - u"}}))
    (trial,) = study.add({"a": 0, "b": 0, "u": "<0.25"})
    assert (trial.values["y"], trial.censored) == (0.75, {"u": "<", "y": ">"})


def test_an_amended_formula_applies_to_earlier_results():
    study = line(lambda a: {"u": a}, 3, outcomes={"y": {"formula": "u + a"}})
    study.amend(study.problem.to_dict() | {"outcomes": {"y": {"formula": "u - 3 * a"}}})
    assert [trial.values["y"] for trial in study.trials] == [0, -1, -2]
    study.tell(2, {"u": 1})


@given(
    st.sampled_from(["-a ** 2 / `b c` - -3", "max(a, 1e-7) % 2", "not (k == 'it\"s' or a < 1 <= a)"]),
    st.floats(0.1, 9),
)
def test_an_expression_is_written_as_it_is_read(text, a):
    columns = {"a": np.array([a]), "b c": np.array([2.0]), "k": np.array(["x"], dtype=object)}
    assert parse(str(parse(text)))(columns) == parse(text)(columns)


def test_notes_stay_with_the_trial(tmp_path):
    study = bostrat.Study(problem(), "sobol", record=tmp_path / "run.jsonl")
    (trial,) = study.ask()
    study.note(trial, "well B4")
    study.tell(trial, {"y": 1, "colour": "=amber"}, notes={"checkpoint": 7})
    study.tell(trial, 1, notes={"colour": "red"})
    assert bostrat.Study.load(study.record).trial(0).notes == {
        "notes": "well B4",
        "colour": "red",
        "checkpoint": "7",
    }
    assert study.to_frame()["colour"][0] == "red"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"outcomes": {"y": {"bounds": [5, 1]}}}, "outcomes.y.bounds: the lower bound"),
        ({"outcomes": {"y": {"words": {"nd": "low"}}}}, "outcomes.y.words.nd: 'low' is neither"),
        ({"outcomes": {"y": {"log": True, "words": {"nd": 0}}}}, "limit of detection"),
        ({"outcomes": {"y": {"type": "binary", "log": True}}}, "outcomes.y.log"),
        ({"outcomes": {"a": {}}}, "outcomes.a: the name 'a' is blank or already in use"),
        ({"outcomes": {"y": {"formula": "a"}}}, "nothing is measured"),
        ({"outcomes": {"u": {"formula": "v"}, "v": {"formula": "u"}}}, "form a cycle"),
        ({"parameters": {"temp": UNIT}, "outcomes": {"p": {"formula": "tmep"}}}, "did you mean 'temp'"),
        ({"outcome_constraints": ["clear"]}, "declare it as"),
        ({"parameters": {"a": UNIT | {"default": 3}}}, "parameters.a.default: 3.0 is outside"),
        ({"parameters": {"a": UNIT | {"confidence": "high"}}}, "parameters.a.confidence"),
        ({"parameters": {"a": UNIT | {"context": True}}}, "nothing can vary"),
        ({"start": [{"c": 1}]}, "start.0.c: unknown parameter"),
        ({"batch_constraints": ["a <= 1"]}, "batch_constraints.0: 'a' differs from point to point"),
        ({"batch_constraints": ["sum(a) * sum(b) <= 1"]}, "may only be added"),
        ({"objectives": {"y": {"goal": "minimize", "weight": 2}}}, "needs several objectives"),
        ({"objectives": {"y": "explore", "z": "minimize"}}, "either every objective"),
        ({"objectives": {"y": {"goal": "minimize", "reference": 1, "ideal": 2}}}, "worse than 2"),
    ],
)
def test_a_mistake_is_named(fields, message):
    with pytest.raises(bostrat.SpecError, match=message):
        bostrat.Problem.from_dict(problem(**fields))

"""Weights, contexts, tolerances, stocks and exploration."""

import math

import numpy as np
import pytest
import torch
from botorch.acquisition import qNegIntegratedPosteriorVariance

import bostrat
from bostrat.engine.acquisition.exploration import variance_reduction
from bostrat.engine.isolation import isolated
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from tests.knowledge.helpers import UNIT, bowl, line, problem, run

HUMID = problem(parameters={"a": UNIT, "humidity": UNIT | {"context": True}})


def weighted(weight):
    ends = {"goal": "maximize", "reference": 0, "ideal": 1}
    objectives = {"y": ends | {"weight": weight}, "z": ends | {"weight": 1}}
    return line(lambda a: {"y": a, "z": 1 - a}, 11, objectives=objectives, noise="none")


def test_weights_give_one_answer_and_leave_the_front():
    study = weighted(4)
    best = study.best()
    assert (best.params, best.predicted) == ({"a": 0.8}, pytest.approx({"y": 0.8, "z": 0.2}))
    assert best.desirability == pytest.approx(0.8**0.8 * 0.2**0.2)
    assert len(study.pareto()) == 11


def test_the_search_aims_at_the_weights():
    study = weighted(3)
    assert study.best(evaluated=False).params["a"] == pytest.approx(0.75, abs=0.01)
    assert study.ask()[0].params["a"] == pytest.approx(0.75, abs=0.02)


def test_a_recipe_that_would_ignore_a_declaration_refuses_it():
    with pytest.raises(bostrat.SpecError, match=r"weighted objectives. These can: auto, .*desirability"):
        bostrat.Study(weighted(2).problem, "ehvi")
    with pytest.raises(bostrat.SpecError, match="a context parameter"):
        bostrat.Study(HUMID, "tpe")


def test_asks_and_answers_are_for_a_context(tmp_path):
    study = bostrat.Study(HUMID, seed=0, record=tmp_path / "run.jsonl")
    for humidity in np.random.default_rng(0).random(16):
        run(study, lambda p: (p["a"] - p["humidity"]) ** 2 + p["humidity"], 1, context={"humidity": humidity})
    for humidity in (0.3, 0.8):
        for evaluated in (True, False):
            best = study.best(evaluated=evaluated, context={"humidity": humidity})
            assert best.params == {"a": pytest.approx(humidity, abs=0.12), "humidity": humidity}
            assert best.predicted == pytest.approx(humidity, abs=0.05)
    assert study.ask(context={"humidity": 0.6})[0].params["a"] == pytest.approx(0.6, abs=0.15)
    assert bostrat.replay(study.record).ok


def test_a_forecast_is_never_recorded_as_observed():
    study = bostrat.Study(HUMID, seed=0)
    first, second = study.ask(2)
    with pytest.raises(bostrat.BostratError, match="'humidity' was not given when trial 0 was asked for"):
        study.tell(first, 1)
    study.tell(first, 1, params={"humidity": 1.2})
    study.tell(second, {"y": 2, "humidity": 0.3})
    assert [(each.params["humidity"], each.admissible, each.assumed) for each in study.trials] == [
        (1.2, True, ()),
        (0.3, True, ()),
    ]
    assert study.ask()[0].params["humidity"] == 0.3


def test_a_failure_may_give_its_context_and_a_repeat_needs_its_own():
    study = bostrat.Study(HUMID, "sobol", seed=0)
    study.fail(study.ask()[0], params={"humidity": 0.5})
    study.add({"a": a, "humidity": 1 - a, "y": a} for a in (0.1, 0.4, 0.9))
    assert study.trial(0).assumed == ()
    assert {(each.params["a"], each.assumed) for each in study.confirm()} == {
        (a, ("humidity",)) for a in (0.1, 0.4, 0.9)
    }


def test_a_table_of_candidates_needs_no_context():
    study = bostrat.Study(HUMID | {"candidates": [{"a": 0.1}, {"a": 0.2}]}, seed=0)
    for humidity in (0.3, 0.4):
        assert sorted(
            tuple(each.params.values()) for each in study.ask(3, context={"humidity": humidity})
        ) == [(0.1, humidity), (0.2, humidity)]


def peaks(a):
    return max(95 * math.exp(-((a - 0.2) ** 2) / 0.002), 85 * math.exp(-(((a - 0.7) / 0.2) ** 4)))


def test_a_broad_plateau_beats_a_narrow_spike():
    fields = {"objectives": {"y": "maximize"}, "noise": "none"}
    assert line(peaks, 41, **fields).best().params == {"a": 0.2}
    study = line(peaks, 41, parameters={"a": UNIT | {"tolerance": 0.05}}, **fields)
    for best in (study.best(), study.best(evaluated=False)):
        assert best.params["a"] == pytest.approx(0.7, abs=0.03)
        assert best.predicted == pytest.approx(84, abs=1)
    assert study.ask()[0].params["a"] == pytest.approx(0.7, abs=0.15)


@pytest.mark.parametrize(
    ("rule", "holds"),
    [
        ("sum(a) <= 0.9", lambda batch: sum(p["a"] for p in batch) <= 0.9 + 1e-9),
        (
            "sum(a) + 2 * sum(b) == 5",
            lambda batch: sum(p["a"] + 2 * p["b"] for p in batch) == pytest.approx(5),
        ),
        ("0.8 <= mean(b) <= 0.9", lambda batch: 3.2 - 1e-9 <= sum(p["b"] for p in batch) <= 3.6 + 1e-9),
        ("sum(kind == 'x') == 1", lambda batch: [p["kind"] for p in batch].count("x") == 1),
    ],
)
def test_every_batch_meets_its_constraints(rule, holds, tmp_path):
    parameters = {"a": UNIT, "b": UNIT, "kind": {"type": "categorical", "values": ["x", "z"]}}
    study = bostrat.Study(
        problem(parameters=parameters, batch_constraints=[rule]), seed=0, record=tmp_path / "r"
    )
    study.enqueue({"a": 0.6})
    for _ in range(3):
        batch = study.ask(4)
        assert holds([trial.params for trial in batch]) and len({str(trial.params) for trial in batch}) == 4
        for trial in batch:
            study.tell(trial, bowl(trial.params))
    assert study.trial(0).params["a"] == 0.6
    assert bostrat.replay(study.record).ok


def test_a_batch_that_cannot_be_afforded_is_refused():
    study = bostrat.Study(problem(batch_constraints=["sum(1 + a) <= 3"]), seed=0)
    with pytest.raises(bostrat.BostratError, match="no batch of 4 new points was found"):
        study.ask(4)
    assert len(study.ask(2)) == 2 == len(study.trials)


def test_the_fall_in_variance_is_botorchs():
    job = line(math.sin, 4, objectives={"y": "explore"}, noise=0.05)._engine().job
    with isolated(job):
        surrogate = Surrogate.fit(step := Step(job), step.data.results)
        probes, X = step.tensor(np.linspace(0, 1, 9))[:, None], step.tensor([0.15, 0.5, 0.9])[:, None, None]
        before = surrogate.model.posterior(probes).variance.mean()
        theirs = before + qNegIntegratedPosteriorVariance(surrogate.model, probes)(X)
        torch.testing.assert_close(variance_reduction(surrogate, probes).function(X).exp(), theirs)


def test_exploring_fills_the_gap_and_names_no_best():
    study = bostrat.Study(problem(parameters={"a": UNIT}, objectives={"y": "explore"}), seed=0)
    study.add({"a": a, "y": math.sin(9 * a)} for a in (0, 0.1, 0.2, 0.3, 0.4, 0.9, 1))
    assert study.ask()[0].params["a"] == pytest.approx(0.65, abs=0.15)
    with pytest.raises(bostrat.BostratError, match="no one point is best when you explore"):
        study.best()


def test_constraints_alone_give_varied_settings_that_meet_them():
    fields = {"parameters": {"a": UNIT, "b": UNIT}, "outcome_constraints": ["y <= 0.04"]}
    study = run(bostrat.Study(fields, seed=0), bowl, 20)
    found = np.array([[*point.params.values()] for point in study.pareto()])
    assert len(found) >= 8 and (np.ptp(found, axis=0) > 0.25).all()
    assert all(bowl(point.params) <= 0.04 for point in study.pareto())

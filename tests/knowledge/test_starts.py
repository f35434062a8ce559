"""Defaults, hunches, `start` and the queue."""

import pytest

import bostrat
from tests.knowledge.helpers import UNIT, bowl, problem, run

DEFAULTS = {"a": UNIT | {"default": 0.1}, "b": UNIT | {"default": 0.9}}
SOLVER = {
    "solver": {"type": "categorical", "values": ["adam", "sgd", None], "default": None},
    "momentum": UNIT | {"when": {"solver": "sgd"}, "default": 0.9},
}


def test_defaults_come_first_then_start_then_the_queue_and_all_survive_a_restart(tmp_path):
    fields = problem(parameters=DEFAULTS, start=[{"a": 0.3}, {"a": 0.4, "b": 0.4}])
    record = tmp_path / "run.jsonl"
    bostrat.Study(fields, seed=0, record=record).enqueue({"b": 0.123})
    first, second = bostrat.Study(fields, record=record).ask(2)
    third, fourth, fifth = (study := bostrat.Study.load(record)).ask(3)

    assert (first.params, second.params["a"]) == ({"a": 0.1, "b": 0.9}, 0.3)
    assert (third.params, fourth.params["b"]) == ({"a": 0.4, "b": 0.4}, 0.123)
    assert (fourth.why, fifth.why, study.queue) == ("queued on request", None, [])
    assert bostrat.replay(record).ok


def test_the_model_completes_a_partial_point():
    study = run(bostrat.Study(problem(noise="none"), seed=0), bowl, 12)
    study.enqueue({"a": 0.65})
    assert study.ask()[0].params == {"a": 0.65, "b": pytest.approx(0.2, abs=0.1)}


def test_the_answer_says_how_far_it_beats_the_baseline():
    study = run(bostrat.Study(problem(parameters=DEFAULTS, noise="none"), "sobol", seed=0), bowl, 6)
    best = study.best()
    assert (best.baseline.id, best.baseline.observed) == (0, pytest.approx(0.85))
    assert best.gain == pytest.approx(0.85 - best.observed)


def test_an_earlier_result_at_the_defaults_is_the_baseline():
    study = bostrat.Study(problem(parameters=DEFAULTS, noise="none"), seed=0)
    study.add([{"a": 0.5, "b": 0.5, "y": 1}, {"a": 0.1, "b": 0.9, "y": 3}])
    assert study.ask()[0].params != {"a": 0.1, "b": 0.9}
    assert study.best().gain == 2


def test_a_default_may_be_null_and_switches_others_off(tmp_path):
    bostrat.Study(problem(parameters=SOLVER), record=tmp_path / "run.jsonl")
    assert bostrat.Study.load(tmp_path / "run.jsonl").ask()[0].params == {"solver": None}


def test_queued_points_keep_to_one_plate():
    study = bostrat.Study(problem(parameters={"a": UNIT, "b": UNIT | {"shared": True}}), seed=0)
    study.enqueue([{"b": 0.2}, {"b": 0.8}])
    assert [[trial.params["b"] for trial in study.ask(2)] for _ in range(2)] == [[0.2, 0.2], [0.8, 0.8]]


def test_an_amendment_queues_new_starts_once_and_drops_what_it_rules_out():
    study = bostrat.Study(problem(start=[{"a": 0.1}]), seed=0)
    study.ask()
    study.enqueue({"a": 0.9})
    study.amend(problem(start=[{"a": 0.1}, {"a": 0.2}], constraints=["a <= 0.5"]))
    assert study.ask()[0].params["a"] == 0.2
    assert "a = 0.9 are dropped" in study.fallbacks[0][1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"a": 2}, "the nearest is 1.0"),
        ({"aa": 0.1}, "did you mean 'a'"),
        ({"a": 0.9, "b": 0.9}, r"break 'a \+ b <= 1'"),
        ({"momentum": 0.5}, "some values of solver"),
    ],
)
def test_a_point_that_cannot_be_suggested_is_refused_whole(row, message):
    study = bostrat.Study(problem(parameters={"a": UNIT, "b": UNIT} | SOLVER, constraints=["a + b <= 1"]))
    with pytest.raises(bostrat.SpecError, match=message):
        study.enqueue([{"a": 0.5}, row])
    assert study.queue == [{"solver": None}]


def test_nothing_is_queued_outside_the_safe_starts():
    belief = {"deviation": 1, "lengthscale": 1}
    safety = {"start": [{"a": 0.1, "b": 0.1}], "prior": {"y": belief, "load": belief}}
    fields = problem(noise="none", outcome_constraints=["load <= 1"], safety=safety)
    with pytest.raises(bostrat.SpecError, match="not known to be safe"):
        bostrat.Study(fields).enqueue({"a": 0.9})
    with pytest.raises(bostrat.SpecError, match="not known to be safe"):
        bostrat.Study(fields | {"parameters": DEFAULTS})
    with pytest.raises(bostrat.SpecError, match=r"parameters\.a: safety limits allow for no context"):
        bostrat.Study(fields | {"parameters": {"a": UNIT | {"tolerance": 0.1}, "b": UNIT}})


def distance_of_early_trials(confidence):
    parameters = {name: UNIT | {"default": 0.2, "confidence": confidence} for name in "abcd"}
    study = run(bostrat.Study(problem(parameters=parameters), seed=0), lambda p: abs(p["a"] - 0.25), 8)
    return sum(abs(value - 0.2) for trial in study.trials for value in trial.params.values())


def test_the_search_leans_towards_a_hunch():
    assert distance_of_early_trials("high") < distance_of_early_trials("none") * 2 / 3


def test_a_wrong_hunch_is_outgrown():
    parameters = {name: each | {"confidence": "high"} for name, each in DEFAULTS.items()}
    assert run(bostrat.Study(problem(parameters=parameters), seed=0), bowl, 20).best().observed < 0.01


def test_an_amendment_adds_a_parameter_and_an_objective(tmp_path):
    record = tmp_path / "run.jsonl"
    study = run(bostrat.Study(problem(), seed=0, record=record), bowl, 5)
    wider = {"a": UNIT, "b": UNIT, "c": UNIT}
    with pytest.raises(bostrat.RecordError, match="give it the `default` that the earlier trials had"):
        study.amend(problem(parameters=wider))
    study.amend(
        problem(
            parameters=wider | {"c": UNIT | {"default": 0.25}}, objectives={"y": "minimize", "z": "maximize"}
        )
    )
    run(study, lambda p: {"y": bowl(p), "z": p["c"]}, 4)

    trials = bostrat.Study.load(record).trials
    assert (
        {trial.params["c"] for trial in trials[:5]} == {0.25} != {trial.params["c"] for trial in trials[5:]}
    )
    assert all(trial.why is None for trial in trials)
    assert all(point.id >= 5 for point in study.pareto())
    assert bostrat.replay(record).ok

"""What a function or a command may give beside plain numbers, and what a time-out says."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bostrat import BostratError, optimize
from tests.run.helpers import LINE, UNIT, python

WORDS = LINE | {"outcomes": {"y": {"bounds": [0, 10], "words": {"n.d.": "<0.05"}}}}
TEST = LINE | {"outcomes": {"y": {"type": "binary"}}}
DAMP = LINE | {"parameters": {"x": UNIT, "damp": UNIT | {"context": True}}}
SLEEP = python("import time; time.sleep(60)", "{x}")


def one_trial(objective, problem, **options):
    return optimize(objective, problem, "sobol", 0, budget=1, patience=0, **options).trials[0]


def printing(*lines):
    return python(f"print(*{lines!r}, sep=chr(10))", "{x}")


@pytest.mark.parametrize(
    ("objective", "problem", "expected"),
    [
        (lambda _: "<0.1", LINE, "<0.1"),
        (lambda _: {"y": "N.D."}, WORDS, "N.D."),
        (lambda _: False, TEST, 0),
        (printing("working", ">7"), LINE, ">7"),
        (printing('{"step": 1, "y": 0.1}', "<0.1"), LINE, "<0.1"),
        (printing("n.d."), WORDS, "n.d."),
        (printing("True"), TEST, "True"),
        (printing('{"y": true}'), TEST, 1),
    ],
)
def test_a_result_may_be_a_bound_a_word_or_a_verdict(objective, problem, expected):
    trial = one_trial(objective, problem)
    assert (trial.status, trial.as_typed) == ("completed", {"y": expected})


def test_text_is_kept_as_notes():
    trial = one_trial(lambda _: {"y": 1, "log": "x" * 500, "model": Path("runs/a.pt")}, LINE)
    assert trial.notes == {"log": "x" * 500, "model": str(Path("runs/a.pt"))}


def test_no_text_of_a_result_keeps_a_secret():
    command = printing('{"y": "<0.12345", "url": "db?key=hunter2hunter2", "hunter2hunter2": "on"}')
    env = {"KEY": "hunter2hunter2", "PIN": "12345"}
    trial = one_trial(command, LINE, env=env)
    assert trial.notes == {"url": "db?key=***", "***": "on"}
    assert (trial.censored, trial.typed) == ({"y": "<"}, {})


def test_a_result_gives_the_context_that_was_observed():
    for objective, options in [
        (lambda _: {"y": 1, "damp": 0.9}, {}),
        (printing("y 1 damp 0.9"), {"patterns": {"y": r"y (\S+)", "damp": r"damp (\S+)"}}),
    ]:
        trial = one_trial(objective, DAMP, **options)
        assert (trial.status, trial.params["damp"], trial.assumed) == ("completed", 0.9, ())


@pytest.mark.parametrize(
    ("result", "problem", "expected"),
    [
        (3.5, DAMP, "it gave 3.5: the result has no 'damp'"),
        ({"y": 1, "damp": "wet"}, DAMP, "damp: expected a finite number, got 'wet'"),
        (123, WORDS, "y = 123 is above the highest possible value, 10; if that can be, widen its bounds"),
        ("trace", WORDS, "got 'trace'"),
    ],
)
def test_a_result_that_cannot_be_recorded_fails_its_trial(result, problem, expected):
    trial = one_trial(lambda _: result, problem)
    assert trial.status == "failed"
    assert expected in trial.reason


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"objectives": {"seconds": "minimize"}}, "completed"),
        ({"outcome_constraints": ["seconds <= 9"]}, "failed"),
    ],
)
def test_a_time_out_is_a_bound_on_seconds(fields, status):
    trial = one_trial(SLEEP, LINE | fields, timeout=0.2)
    assert (trial.status, trial.values, trial.censored) == (status, {"seconds": 0.2}, {"seconds": ">"})


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"objectives": {"y": "explore"}}, "when you explore"),
        ({"outcomes": {"y": {"formula": "x + loss"}}}, "no intermediate values"),
        (TEST, "no intermediate values"),
    ],
)
def test_early_stopping_is_refused_where_it_has_no_meaning(fields, expected):
    with pytest.raises(BostratError, match=expected):
        one_trial(lambda _: 1, LINE | fields, stop="median")


def test_workers_take_whole_batches_that_share_a_stock():
    lock, running, loads = threading.Lock(), {}, []

    def objective(params, trial):
        with lock:
            running[trial.id] = params["x"]
            loads.append((len({each // 3 for each in running}), sum(running.values())))
        time.sleep(0.1 * (trial.id % 3))
        with lock:
            return running.pop(trial.id)

    problem = LINE | {"batch_constraints": ["sum(x) <= 1"]}
    with ThreadPoolExecutor(3) as executor:
        optimize(objective, problem, "sobol", 0, budget=6, workers=3, executor=executor)
    assert {batches for batches, _ in loads} == {1}
    assert max(load for _, load in loads) <= 1 + 1e-9


def test_the_leaders_are_confirmed_after_trials_that_were_asked_for():
    def objective(params, trial):
        for step in range(3):
            trial.report(step, params["x"])
        return params["x"]

    problem = LINE | {"parameters": {"x": UNIT | {"default": 0.9}}, "start": [{"x": 0.1}], "noise": 0.01}
    problem["stopping"] = {"confirm": {"candidates": 1, "repeats": 1}}
    trials = optimize(objective, problem, "sobol", 0, budget=4, stop={"rule": "median", "after": 1}).trials
    assert [trial.status for trial in trials[:2]] == ["completed"] * 2
    assert [trial.repeat_of is not None for trial in trials] == [False, False, False, True]

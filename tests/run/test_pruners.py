"""Stopping hopeless trials early."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bostrat import Study, optimize
from tests.run.helpers import LINE, python


@pytest.mark.parametrize(("goal", "sign"), [("minimize", 1), ("maximize", -1), ({"target": 0}, -1)])
@pytest.mark.parametrize(
    ("stop", "levels", "last_steps"),
    [
        ("median", [5, 60, 24], [9, 1, 9]),
        ({"rule": "median", "grace": 6}, [60], [6]),
        ("median", [None], [7]),
        ("halving", [28], [1]),  # better than the median, but not in the best third
        ({"rule": "halving", "eta": 2}, [None], [8]),
    ],
)
def test_hopeless_trials_are_stopped(goal, sign, stop, levels, last_steps):
    def objective(params, trial):
        level = [10, 20, 30, 40, 50, *levels][trial.id]
        for step in range(1, 10):
            value = 23.5 if level is None else level - step  # stalls, and the median passes it at step 7
            trial.report(step, sign * (100 + value))
        return sign * (100 + value)

    problem = LINE | {"objectives": {"y": goal}, "budget": 5 + len(levels)}
    trials = optimize(objective, problem, "sobol", stop=stop).trials
    ends = [(trial.execution.curve[-1][0], trial.status) for trial in trials]
    assert ends == [(step, "completed" if step == 9 else "stopped") for step in [9] * 5 + last_steps]


def in_lockstep(count, steps, stop):
    """The last step of each of `count` trials that run at once, of which trial 0 is the best."""

    def objective(params, trial):
        try:
            for step in range(1, steps + 1):
                with turn:
                    assert turn.wait_for(lambda: min(waiting, key=waiting.get) == trial.id, 120)
                    trial.report(step, trial.id + 1 / step)
                    waiting[trial.id] = (step + 1, trial.id)
                    turn.notify_all()
        finally:
            with turn:
                del waiting[trial.id]
                turn.notify_all()
        return trial.id

    turn, waiting = threading.Condition(), {each: (1, each) for each in range(count)}
    with ThreadPoolExecutor(count) as threads:
        study = optimize(objective, LINE, "sobol", budget=count, stop=stop, executor=threads)
    return [trial.execution.curve[-1][0] for trial in study.trials]


def test_halving_judges_trials_against_those_still_running():
    last_steps = in_lockstep(16, 27, "halving")
    assert last_steps[0] == 27
    assert max(last_steps[6:]) <= 2
    assert sum(last_steps) < 16 * 27 / 2.5


def test_the_median_rule_keeps_the_better_half_of_running_trials():
    last_steps = in_lockstep(12, 10, "median")
    assert last_steps[:6] == [10] * 6
    assert max(last_steps[6:]) <= 2


def test_a_repeat_is_never_stopped_and_sets_no_bar(tmp_path):
    def objective(params, trial):
        value = {5: 99, 6: math.nan, 7: -99, 8: -99, 9: -99}.get(trial.id, 1)
        for step in range(1, 5):
            trial.report(step, value)
        return 1

    options = {"record": tmp_path / "r.jsonl", "stop": {"rule": "halving", "after": 2}}
    optimize(objective, LINE, "sobol", budget=5, **options)
    for why in "abcde":
        Study.load(options["record"]).repeat(0, why)
    assert {trial.status for trial in optimize(objective, LINE, "sobol", budget=11, **options).trials} == {
        "completed"
    }


@pytest.mark.parametrize(("diverging", "healthy_steps", "last_step"), [(0, 0, 10), (1, 0, 2), (1, 4, 6)])
def test_a_trial_that_reports_nan_is_stopped_and_fails(diverging, healthy_steps, last_step):
    def objective(params, trial):
        for step in range(1, 50):
            reached[trial.id] = step
            trial.report(step, math.nan if trial.id == diverging and step > healthy_steps else 1)
        return 1

    reached = {}
    trial = optimize(objective, LINE, "sobol", budget=2, stop="median").trials[diverging]
    assert (reached[diverging], reached[1 - diverging]) == (last_step, 49)
    assert (trial.label, trial.reason) == ("failed", f"it was stopped on reporting nan at step {last_step}")


def test_nan_at_steps_where_every_trial_has_none_stops_nothing():
    def objective(params, trial):
        for step in range(1, 21):
            trial.report(step, math.nan if step % 5 else 1)
        return 1

    assert {trial.status for trial in optimize(objective, LINE, "sobol", budget=7, stop="median").trials} == {
        "completed"
    }


def swapping(params, trial):
    for step in range(1, 6):
        trial.report(params["x"] + 1 / step, step)
    return params["x"]


@pytest.mark.parametrize(
    ("objective", "options", "expected"),
    [
        (swapping, {}, "the order is report(step, value)"),
        (lambda params: params["x"], {}, "give the function a parameter `trial`"),
        (
            python("print('Epoch 1: 3'); print(1)", "{x}"),
            {"progress": r"epoch 1: (?P<value>\d)"},
            "matched no line",
        ),
    ],
)
def test_a_mistake_that_leaves_nothing_to_stop_is_named_once(objective, options, expected, caplog):
    trials = optimize(objective, LINE, "sobol", budget=7, stop="median", **options).trials
    assert caplog.text.count(expected) == 1
    assert {(trial.status, trial.execution.curve) for trial in trials} == {("completed", ())}

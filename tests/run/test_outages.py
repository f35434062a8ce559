"""An outage costs no budget and teaches nothing, and settings that really fail are still learned."""

import itertools
import math
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from bostrat import BostratError, Study, optimize, replay
from bostrat.run.outages import OutageMonitor
from tests.run.helpers import LINE, UNIT, until


@pytest.fixture
def record(tmp_path):
    return tmp_path / "r.jsonl"


class Service:
    """An objective that is down during some of its calls, and crashes above some x."""

    def __init__(self, down=(), crashes_above=1, message=lambda call: "the server is down"):
        self.down, self.crashes_above, self.message = down, crashes_above, message
        self.calls, self._numbers = 0, itertools.count()

    def __call__(self, params):
        self.calls = (call := next(self._numbers)) + 1
        if call in self.down:
            raise ConnectionError(self.message(call))
        if params["x"] > self.crashes_above:
            raise MemoryError(params["x"])
        return (params["x"] - 0.3) ** 2


def labels(study):
    return Counter(trial.label for trial in study.trials if trial.status != "cancelled")


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("start", [0, 1, 7, 18])
def test_an_outage_ends_the_run_and_the_next_has_the_whole_budget(record, start, workers):
    def run(service):
        with ThreadPoolExecutor(workers) as threads:
            return optimize(service, LINE, "sobol", 0, record, budget=20, executor=threads)

    for down in (range(start, 999), range(999)):  # and a second run while it lasts
        with pytest.raises(BostratError, match="the server is down"):
            run(service := Service(down))
        study = Study.load(record)
        assert (labels(study).keys() - {"completed"}, labels(study)["completed"]) == ({"pending"}, start)
        assert study.ending.rule == "outage"
        assert workers > 1 or service.calls <= start + 10
    assert labels(study := run(Service())) == {"completed": 20}
    assert replay(record).ok


def test_the_probe_is_a_repeat_of_the_cheapest_success_and_the_error_keeps_the_results():
    with pytest.raises(BostratError, match="has stopped working") as caught:
        optimize(Service(range(4, 99)), LINE | {"cost": "1 + x"}, "sobol", 0, budget=30)
    *results, probe = [trial for trial in caught.value.study.trials if trial.status != "pending"]
    assert (len(results), probe.status) == (4, "cancelled")
    assert probe.repeat_of == min(results, key=lambda trial: trial.params["x"]).id


def test_an_outage_that_words_each_error_differently_is_found():
    service = Service(range(3, 999), message=lambda call: "abcdefghijklmnopqrstuvwxyz"[call])
    with pytest.raises(BostratError, match="has stopped working") as caught:
        optimize(service, LINE, "sobol", 0, budget=25)
    assert (service.calls, labels(caught.value.study)) == (14, {"completed": 3, "pending": 10})


def test_an_outage_with_the_error_of_a_crashing_region_is_found():
    def objective(params):
        return math.nan if next(calls) >= 15 or params["x"] > 0.6 else 1

    calls = itertools.count()
    with pytest.raises(BostratError, match="has stopped working") as caught:
        optimize(objective, LINE, "sobol", 0, budget=40)
    failed = [trial.params["x"] for trial in caught.value.study.trials if trial.status == "failed"]
    assert min(failed) > 0.6


@pytest.mark.parametrize("down", [range(3), range(4, 6), range(4, 9), range(9, 12)])
def test_an_outage_that_heals_leaves_no_trace(down):
    study = optimize(Service(down), LINE, "sobol", 0, budget=12)
    assert (labels(study), study.ending.rule) == ({"completed": 12}, "budget")


def test_an_outage_that_the_user_interrupts_leaves_no_trace(record):
    def objective(params):
        if service.calls == 6:
            raise KeyboardInterrupt
        return service(params)

    service = Service(range(3, 99))
    with pytest.raises(KeyboardInterrupt):
        optimize(objective, LINE, "sobol", 0, record, budget=10)
    assert labels(optimize(lambda params: 1, LINE, "sobol", 0, record, budget=10)) == {"completed": 10}


def test_failures_of_an_outage_meet_no_stopping_rule():
    def objective(params, trial):
        service(params)
        return -trial.id

    service, problem = Service(range(8, 11)), LINE | {"stopping": {"no_progress": 3}}
    assert labels(optimize(objective, problem, "sobol", 0, budget=16)) == {"completed": 16}


def test_a_success_that_began_before_an_outage_does_not_vouch_for_it():
    def objective(params, trial):
        if trial.id == 1:
            until(lambda: len(failed) == 3)
            slow_one_ended.set()
        elif trial.id:
            assert len(failed) < 3 or slow_one_ended.wait(120)
            failed.append(trial.id)
            raise ConnectionError
        return 1

    failed, slow_one_ended = [], threading.Event()
    with ThreadPoolExecutor(2) as threads, pytest.raises(BostratError, match="has stopped working") as caught:
        optimize(objective, LINE, "sobol", budget=30, executor=threads)
    assert labels(caught.value.study).keys() == {"completed", "pending"}


def test_quick_failures_wait_for_a_slow_success():
    def objective(params, trial):
        if trial.id == 0:
            until(lambda: len(failed) >= 5)
            time.sleep(0.1)
        elif trial.id < 6:
            failed.append(trial.id)
            raise ValueError
        return 1

    failed = []
    with ThreadPoolExecutor(2) as threads:
        study = optimize(objective, LINE, "sobol", budget=8, executor=threads)
    assert [trial.label for trial in study.trials] == ["completed", *["failed"] * 5, "completed", "completed"]


@pytest.mark.parametrize(("crashes_above", "most_extra"), [(0.7, 2), (0.15, 6)])
@pytest.mark.parametrize("workers", [1, 4])
def test_a_region_that_crashes_is_learned_for_a_few_more_calls(crashes_above, most_extra, workers):
    service = Service(crashes_above=crashes_above)
    with ThreadPoolExecutor(workers) as threads:
        study = optimize(service, LINE, "sobol", 2, budget=64, executor=threads)
    new_points = [trial for trial in study.trials if trial.repeat_of is None]
    assert all((trial.label == "failed") == (trial.params["x"] > crashes_above) for trial in new_points)
    assert study.budget_used == 64
    assert service.calls - len(new_points) <= most_extra


def test_a_lone_failure_is_its_settings():
    service = Service(down=[2, 5])
    assert labels(optimize(service, LINE, "sobol", 0, budget=6)) == {"completed": 4, "failed": 2}
    assert service.calls == 6


@pytest.mark.parametrize("down", [range(1, 4), range(3, 6)])
def test_unlike_failures_are_their_settings(down):
    service = Service(down, message=lambda call: "abcdef"[call])
    assert labels(optimize(service, LINE, "sobol", 0, budget=6)) == {"completed": 3, "failed": 3}
    assert service.calls == 6


def test_a_region_that_crashes_from_the_start_is_left_behind(record):
    def attempt():
        return optimize(lambda _, trial: math.nan if trial.id < 7 else 1, LINE, "sobol", 0, record, budget=12)

    with pytest.raises(BostratError, match="y was nan"):
        attempt()
    assert [trial.label for trial in attempt().trials] == ["failed"] * 7 + ["completed"] * 5


def test_without_patience_every_failure_counts_until_it_is_retried(record):
    def run(service, **options):
        return labels(optimize(service, LINE, "sobol", 0, record, budget=9, patience=0, **options))

    assert run(Service(range(2, 99))) == run(Service()) == {"completed": 2, "failed": 7}
    assert run(Service(), retry_failed=True) == {"completed": 9}
    assert Study.load(record).trial(2).former[0].reason == "ConnectionError: the server is down"


SAFE = {
    "parameters": {"x": UNIT},
    "objectives": {"y": "maximize"},
    "outcome_constraints": ["heat <= 1"],
    "noise": {"y": 0.01, "heat": 0.01},
    "safety": {
        "start": [{"x": 0.5}],
        "prior": {name: {"deviation": 1, "lengthscale": 0.5} for name in ("y", "heat")},
    },
}


def test_under_safety_limits_no_failure_is_rerun_and_the_first_of_an_outage_stands():
    def objective(params, trial):
        ran.append(trial.id)
        if len(ran) > 4:
            raise ConnectionError
        return {"y": params["x"], "heat": 0}

    ran = []
    with pytest.raises(BostratError, match="Trial 4 may have done the damage") as caught:
        optimize(objective, SAFE, seed=0, budget=20)
    assert labels(caught.value.study) == {"completed": 4, "failed": 1}
    assert len(ran) == len(set(ran))


def test_only_a_failed_suggestion_within_the_limits_is_retried():
    study = Study(SAFE, seed=0)
    study.add([{"x": 0.5, "y": 0, "heat": 0}, {"x": 0, "y": None, "heat": None}])
    too_hot, crashed, completed = study.ask(3)
    study.tell(too_hot, {"y": math.nan, "heat": 2})
    study.fail(crashed)
    study.tell(completed, {"y": 1, "heat": 0})
    assert study.retry_failed() == study.pending == [crashed]
    with pytest.raises(BostratError, match="only a failed suggestion"):
        study.retry_failed([completed])


@pytest.mark.parametrize("early", [1, 2])
def test_a_brief_outage_leaves_no_failure_however_the_workers_overlap(early):
    study = Study(LINE, "sobol", seed=0)
    monitor = OutageMonitor(study, 5, lambda _: None)

    def start():
        (trial,) = study.ask()
        monitor.started(trial)
        return trial

    def fail(trial):
        study.fail(trial, "down")
        monitor.failed(study.trial(trial.id), "down")

    def succeed(trial):
        study.tell(trial, 1.0)
        monitor.worked(study.trial(trial.id))

    down = [start() for _ in range(3)]
    for trial in down[:early]:
        fail(trial)
    overlapping = start()
    for trial in down[early:]:
        fail(trial)
    succeed(overlapping)
    succeed(start())
    while study.pending:
        monitor.started(retried := study.pending[0])
        succeed(retried)
    assert labels(study) == {"completed": 5}

"""Runs with many workers, and runs that are cut short."""

import errno
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from bostrat import BostratError, RecordError, Study, optimize, replay
from bostrat.record.journal import Journal
from tests.run.helpers import LINE, UNIT, GatedRun, alive, until

pytestmark = pytest.mark.slow


@pytest.fixture
def record(tmp_path):
    return tmp_path / "r.jsonl"


@pytest.fixture
def threads():
    with ThreadPoolExecutor(4) as executor:
        yield executor


def asks(record):
    return [
        event["n"] for event in map(json.loads, record.read_text().splitlines()) if event["event"] == "ask"
    ]


def test_a_slow_trial_holds_up_no_other_and_the_run_replays(record, threads):
    def objective(params, trial):
        assert trial.worker not in busy
        busy.add(trial.worker)
        if trial.id == 9:
            last_began.set()
        assert trial.id != 0 or last_began.wait(120)
        busy.remove(trial.worker)
        return (params["x"] - 0.3) ** 2

    busy, last_began = set(), threading.Event()
    study = optimize(objective, LINE, "auto", 0, record, budget=10, workers=3, executor=threads)
    assert [trial.status for trial in study.trials] == ["completed"] * 10
    assert {trial.execution.worker for trial in study.trials} == {0, 1, 2}
    assert asks(record)[0] == 3
    assert replay(record).ok


def test_a_result_is_recorded_during_a_slow_ask(record, threads, monkeypatch):
    def slow_ask(study, n):
        if study.trials:
            asking.set()
            until(lambda: study.trial(1).status == "completed")
        return ask(study, n)

    ask, asking = Study.ask, threading.Event()
    monkeypatch.setattr(Study, "ask", slow_ask)
    study = optimize(
        lambda _, trial: trial.id != 1 or asking.wait(120),
        LINE,
        "sobol",
        budget=3,
        workers=2,
        executor=threads,
    )
    assert [trial.values["y"] for trial in study.trials] == [1, 1, 1]


@pytest.mark.parametrize(
    ("fields", "options", "sizes"),
    [
        ({}, {"synchronous": True}, [4, 4, 2]),
        ({"batch_size": 6}, {"synchronous": True}, [6, 4]),
        ({"parameters": {"x": UNIT, "oven": UNIT | {"shared": True}}}, {}, [4, 4, 2]),
    ],
)
def test_whole_batches_are_asked_for_on_request_or_for_a_shared_parameter(
    record, threads, fields, options, sizes
):
    problem = LINE | fields | {"budget": 10}
    optimize(
        lambda params: time.sleep(params["x"] / 20) or 1,
        problem,
        "sobol",
        0,
        record,
        executor=threads,
        **options,
    )
    assert asks(record) == sizes


def test_a_cost_budget_counts_running_trials(threads):
    problem = LINE | {"cost": "2 + 0 * x", "cost_budget": 5}
    assert optimize(lambda _: time.sleep(0.1) or 1, problem, "sobol", executor=threads).cost_used == 6


def test_local_workers_are_light_share_the_cores_and_keep_logs(record, monkeypatch):
    def objective(params, trial):
        print("from Python")
        (child := multiprocessing.Process(target=os.system, args=["echo from a child >&2"])).start()
        child.join()
        heavy = {"torch", "pydantic", "bostrat.record"} & sys.modules.keys()
        return {"y": len(heavy), "gpu": int(os.environ["GPU"]), "threads": int(os.environ["OMP_NUM_THREADS"])}

    for name in [name for name in os.environ if name.endswith("_THREADS")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    before = set(psutil.Process().children())
    study = optimize(objective, LINE, "sobol", 0, record, budget=4, workers=2, env={"GPU": "{worker}"})
    for trial in study.trials:
        assert trial.values == {"y": 0, "gpu": trial.execution.worker, "threads": 1}
        (folder,) = record.parent.glob(f"r.trials/*/{trial.id}")
        assert [(folder / log).read_text() for log in ("stdout.log", "stderr.log")] == [
            "from Python\n",
            "from a child\n",
        ]
    left = set(psutil.Process().children()) - before
    assert [child for child in left if "resource_tracker" not in " ".join(child.cmdline())] == []


def test_a_crash_is_retried_and_costs_no_other_trial_anything(tmp_path):
    def objective(params, trial):
        with (marks := tmp_path / str(trial.id)).open("a") as file:
            file.write(".")
        if trial.id == 1 or (trial.id == 2 and marks.read_text() == "."):
            os.kill(os.getpid(), signal.SIGKILL)
        while trial.id == 0 and not ((tmp_path / "1").exists() and (tmp_path / "1").read_text() == "..."):
            time.sleep(0.02)
        return 1

    study = optimize(objective, LINE, "sobol", 0, budget=3, workers=2)
    assert [trial.label for trial in study.trials] == ["completed", "failed", "completed"]
    assert study.trials[1].reason.startswith("its process was killed")
    assert [(tmp_path / name).read_text() for name in "012"] == [".", "...", ".."]


def test_a_worker_that_keeps_getting_lost_teaches_nothing():
    class Flaky(ThreadPoolExecutor):
        def submit(self, function, task):
            submitted.append(task.id)
            return super().submit(function if task.id != 1 else lambda _: 1 / 0, task)

    submitted = []
    with Flaky(1) as executor:
        study = optimize(lambda _: 1, LINE, "sobol", budget=3, executor=executor, retries=1)
    assert submitted == [0, 1, 1, 2]
    assert [trial.label for trial in study.trials] == ["completed", "mishap", "completed"]


def test_a_broken_executor_leaves_its_trial_pending(record):
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor,
        pytest.raises(BostratError, match="no more work"),
    ):
        optimize(
            lambda _, trial: os._exit(1) if trial.id else 1,
            LINE,
            "sobol",
            0,
            record,
            budget=3,
            executor=executor,
        )
    assert [trial.status for trial in Study.load(record).trials] == ["completed", "pending"]


@pytest.mark.parametrize("borrowed", [False, True])
def test_a_function_that_never_yields_is_timed_out(threads, borrowed):
    def objective(params, trial):
        return 9**9**9 if trial.id == 1 else os.getpid()  # holds the interpreter's lock throughout

    executor = threads if borrowed else None
    first, second, third = optimize(
        objective, LINE, "sobol", budget=3, timeout=0.5, workers=1, executor=executor
    ).trials
    assert (second.label, second.reason, third.status) == ("failed", "timed out after 0.5 s", "completed")
    assert not alive(int(first.values["y"]))


def test_a_function_that_cannot_travel_is_refused(record):
    lock = threading.Lock()
    with pytest.raises(BostratError, match="cannot be sent to another process"):
        optimize(lambda _: lock.locked(), LINE, record=record, budget=2, workers=2)
    assert not record.exists()


@pytest.mark.parametrize("reaction", [lambda: 99, lambda: sys.exit(1)])
def test_ctrl_c_ends_the_run_even_if_the_function_catches_it(record, reaction):
    def objective(params):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            return reaction()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            optimize(objective, LINE, "sobol", 0, record, budget=1)
    finally:
        signal.signal(signal.SIGINT, before)
    assert optimize(lambda _: 1, LINE, "sobol", 0, record, budget=1).trials[0].values == {"y": 1}


def test_what_a_worker_returns_on_being_ended_is_no_result(record):
    def objective(params):
        signal.signal(signal.SIGTERM, lambda *_: ended.append(True))
        os.kill(os.getppid(), signal.SIGTERM)
        while not ended:
            time.sleep(0.01)
        return 99

    ended = []
    with pytest.raises(SystemExit):
        optimize(objective, LINE, "sobol", 0, record, budget=1, workers=2)
    assert optimize(lambda _: 1, LINE, "sobol", 0, record, budget=1).trials[0].values == {"y": 1}


def test_a_sigterm_that_the_function_keeps_to_itself_still_ends_the_run(record):
    def objective(params):
        signal.signal(signal.SIGTERM, lambda *_: None)
        signal.raise_signal(signal.SIGTERM)
        return 99

    with pytest.raises(SystemExit) as caught:
        optimize(objective, LINE, "sobol", 0, record, budget=1)
    assert (caught.value.code, Study.load(record).trial(0).status) == (143, "pending")


@pytest.mark.parametrize("options", [{"workers": 2}, {"timeout": 100}])
def test_what_a_function_returns_after_its_own_sigterm_is_lost_and_rerun(tmp_path, options):
    def objective(params):
        if (mark := tmp_path / "ended").exists():
            return 1
        mark.touch()
        signal.signal(signal.SIGTERM, lambda *_: None)
        signal.raise_signal(signal.SIGTERM)
        return 99

    assert optimize(objective, LINE, "sobol", budget=1, **options).trials[0].values == {"y": 1}


def test_under_slurm_a_sigterm_that_reaches_the_worker_last_still_counts(tmp_path):
    def objective(params):
        if (mark := tmp_path / "ended").exists():
            return 1
        mark.touch()
        signal.signal(signal.SIGTERM, lambda *_: None)
        time.sleep(5)
        threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGTERM)).start()
        return 99

    assert optimize(objective, LINE, "sobol", budget=1, env={"SLURM_JOB_ID": "1"}).trial(0).values == {"y": 1}


def test_a_sigterm_to_a_functions_forked_child_is_not_the_workers():
    def objective(params):
        calls.append(params)
        if not (child := os.fork()):
            try:
                time.sleep(100)
            finally:
                os._exit(0)
        os.kill(child, signal.SIGTERM)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    calls = []
    trials = optimize(objective, LINE, "sobol", budget=3).trials
    assert ([trial.values for trial in trials], len(calls)) == ([{"y": -signal.SIGTERM}] * 3, 3)


@pytest.mark.parametrize(("retries", "attempts"), [(0, 1), (1, 2)])
def test_an_executors_own_reruns_do_not_add_to_the_attempts(retries, attempts):
    class Rerunning(ThreadPoolExecutor):
        def submit(self, function, task):
            def until_it_ends():
                for _ in range(4):
                    with suppress(WorkerDied):
                        return function(task)
                raise RuntimeError

            return super().submit(until_it_ends)

    class WorkerDied(BaseException):
        pass

    def objective(params):
        calls.append(params)
        raise WorkerDied

    calls = []
    (trial,) = optimize(objective, LINE, "sobol", budget=1, executor=Rerunning(1), retries=retries).trials
    assert (len(calls), trial.label) == (attempts, "mishap")


def test_a_refused_run_changes_nothing(record):
    live = Study(LINE | {"budget": 5}, "sobol", 0, record)
    before, moved = record.read_bytes(), LINE | {"parameters": {"x": UNIT | {"bounds": [5, 9]}}}
    with live.running(), pytest.raises(RecordError, match="another run"):
        optimize(lambda _: 0, moved, "sobol", 0, record, budget=9, retry_failed=True)
    assert record.read_bytes() == before


def test_pending_trials_obey_narrowed_bounds_and_a_lowered_budget(record):
    asked = Study(LINE, "sobol", 0, record).ask(9)
    narrowed = LINE | {"parameters": {"x": UNIT | {"bounds": [0, 0.6]}}}
    trials = optimize(lambda _: 1, narrowed, "sobol", 0, record, budget=2).trials
    inside = [trial.id for trial in asked if trial.params["x"] <= 0.6]
    assert [trial.id for trial in trials if trial.status == "completed"] == inside[:2]
    assert [trial.id for trial in trials if trial.status == "pending"] == inside[2:] != []
    assert len(trials) == 9


def test_a_result_that_meets_a_full_disk_is_collected_but_never_by_another_study(record, monkeypatch):
    def objective(params):
        calls.append(params)
        return len(calls)

    def full(journal, line):
        if b'"tell"' in line:
            raise RecordError(os.strerror(errno.ENOSPC))
        append(journal, line)

    calls, append = [], Journal.append
    with monkeypatch.context() as patch, pytest.raises(RecordError, match="No space"):
        patch.setattr(Journal, "append", full)
        optimize(objective, LINE, "sobol", 0, record, budget=1)
    assert optimize(objective, LINE, "sobol", 0, record, budget=1).trials[0].values == {"y": 1}
    record.unlink()
    Study(LINE, "sobol", 0, record).ask()
    assert optimize(objective, LINE, "sobol", 0, record, budget=1).trials[0].values == {"y": 2}
    assert calls[0] == calls[1]


def test_workers_finish_after_the_coordinator_is_killed_and_nothing_runs_twice(tmp_path):
    gated = GatedRun(tmp_path, budget=4, workers=2)
    gated.ask_ahead(2)
    with gated.coordinator() as coordinator:
        first, second = until(lambda: len(pids := gated.attempts(0) + gated.attempts(1)) == 2 and pids)
        with pytest.raises(RecordError, match="another run"):
            gated.resume()
        status = subprocess.check_output([sys.executable, "-m", "bostrat", "status", gated.record], text=True)
        assert "2 pending" in status
        coordinator.kill()
    gated.let_through(1)
    until(lambda: not alive(first))
    assert alive(second)
    with ThreadPoolExecutor(1) as background:
        resumed = background.submit(gated.resume)
        try:
            until(lambda: gated.attempts(2))
        finally:
            gated.let_through(4)
        assert resumed.result().rule == "budget"
    until(lambda: not alive(second))
    assert [len(gated.attempts(trial_id)) for trial_id in gated.completed()] == [1, 1, 1, 1]
    assert gated.completed()[2].execution.worker == 0


@pytest.mark.parametrize(("number", "options"), [(signal.SIGINT, {}), (signal.SIGTERM, {"timeout": 100})])
def test_an_interrupted_run_keeps_its_results_and_leaves_no_process(tmp_path, number, options):
    gated = GatedRun(tmp_path, budget=3, workers=2, **options)
    gated.ask_ahead(3)
    gated.let_through(1)
    with gated.coordinator() as coordinator:
        until(lambda: gated.attempts(1) and gated.attempts(2))
        descendants = psutil.Process(coordinator.pid).children(recursive=True)
        coordinator.send_signal(number)
        assert coordinator.wait(120) == 128 + number
    until(lambda: not any(alive(process.pid) for process in descendants))
    assert Path(tmp_path, "log").read_text().splitlines()[-1].startswith("Interrupted.")
    assert [trial.status for trial in Study.load(gated.record).trials] == ["completed", "pending", "pending"]
    gated.let_through(3)
    gated.resume()
    assert [len(gated.attempts(trial_id)) for trial_id in gated.completed()] == [1, 2, 2]

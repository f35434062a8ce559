"""Processes that share a record, or are killed while they write it."""

import itertools
import multiprocessing
import os
import random
import signal
import sys
import threading
from contextlib import suppress

import pytest

from bostrat import Study, optimize, replay
from bostrat.engine.isolation import isolated
from bostrat.run.evaluator import Evaluator
from bostrat.run.loop import run
from bostrat.run.options import Options

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has loaded torch"),
]

PLANE = {
    "parameters": {name: {"type": "real", "bounds": [0, 1]} for name in "ab"},
    "objectives": {"y": "minimize"},
}


def bowl(params):
    return (params["a"] - 0.3) ** 2 + (params["b"] - 0.6) ** 2


def start(work, *arguments):
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments, daemon=True)
    process.start()
    return process


def test_several_processes_lose_nothing_and_share_no_trial(tmp_path):
    def work():
        study = Study(PLANE, "sobol", 0, path)
        for _ in range(10):
            (trial,) = study.ask()
            study.tell(trial, {"y": bowl(trial.params), "worker": os.getpid()})

    path = tmp_path / "r.jsonl"
    Study(PLANE, "sobol").ask()  # loads torch once, before the forks
    workers = [start(work) for _ in range(8)]
    for worker in workers:
        worker.join(120)
    frame = Study.load(path).to_frame()
    assert frame["worker"].value_counts().to_dict() == {worker.pid: 10 for worker in workers}
    assert frame["a"].is_unique
    assert (frame["y"] == [bowl(row) for row in frame.to_dict("records")]).all()
    assert replay(path).ok


@pytest.mark.parametrize("recorded", [True, False])
def test_a_child_forked_during_another_threads_ask_can_ask(tmp_path, slow_ask, monkeypatch, recorded):
    study = Study(PLANE, "sobol", 0, tmp_path / "r.jsonl" if recorded else None)
    study.ask()
    finish = slow_ask(study)
    monkeypatch.undo()
    child = start(lambda: study.ask())
    finish()
    child.join(60)
    assert child.exitcode == 0
    assert len(study.trials) == 2 + recorded


def test_a_child_forked_while_another_thread_is_inside_the_engine_can_ask():
    def hold():
        with isolated(study._engine().loaded):
            inside.set()
            assert forked.wait(60)

    study, inside, forked = Study(PLANE, "sobol", 0), threading.Event(), threading.Event()
    study.ask()
    threading.Thread(target=hold).start()
    assert inside.wait(60)
    child = start(study.ask)
    forked.set()
    child.join(60)
    assert child.exitcode == 0


def test_a_child_forked_during_another_threads_transaction_sees_none_of_it(tmp_path):
    def abandon():
        with suppress(KeyError), study.transaction():
            study.tell(0, 1)
            inside.set()
            assert forked.wait(60)
            raise KeyError

    study, inside, forked = (
        Study(PLANE, "sobol", 0, tmp_path / "r.jsonl"),
        threading.Event(),
        threading.Event(),
    )
    study.ask()
    threading.Thread(target=abandon).start()
    assert inside.wait(60)
    child = start(lambda: study.tell(0, 2))
    forked.set()
    child.join(60)
    assert (child.exitcode, study.trial(0).values) == (0, {"y": 2})


def test_twenty_kills_lose_no_acknowledged_result(tmp_path):
    def work(fatal_call):
        # The moment is a count of calls, so that it is the same on a machine of any speed.
        def watch(frame, event, _):
            if f"{os.sep}record{os.sep}" in frame.f_code.co_filename and next(calls) == fatal_call:
                os.kill(os.getpid(), signal.SIGKILL)

        def acknowledge(_):
            with receipts.open("a") as file:
                file.write(".")

        study, calls = Study(problem, seed=0, record=path), itertools.count()
        sys.setprofile(watch)
        run(study, Evaluator(Options(), study.problem, tmp_path, lambda: bowl), acknowledge)

    problem, rng = PLANE | {"budget": 40, "batch_size": 2}, random.Random(0)
    path, receipts = tmp_path / "r.jsonl", tmp_path / "receipts"
    receipts.touch()
    unbroken = optimize(bowl, problem, seed=0)
    for _ in range(20):
        (victim := start(work, rng.randrange(2000))).join(120)
        assert victim.exitcode == -signal.SIGKILL
        completed = [trial for trial in Study.load(path).trials if trial.status == "completed"]
        assert len(completed) >= len(receipts.read_text())
        assert completed == unbroken.trials[: len(completed)]
    assert len(completed) > 8  # the kills reached the model's phase
    assert optimize(bowl, problem, record=path).trials == unbroken.trials

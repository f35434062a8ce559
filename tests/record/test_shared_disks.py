"""Records on disks where `flock` is local to each machine, or missing."""

import errno
import fcntl
import multiprocessing
import os
import signal
import socket
import sys
from contextlib import nullcontext

import pytest

from bostrat import RecordError, Study
from bostrat.record import locks
from bostrat.record.journal import Journal
from tests.run.helpers import LINE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has loaded torch")
FORK = multiprocessing.get_context("fork")


@pytest.fixture
def study(tmp_path):
    return Study(LINE, "sobol", 0, tmp_path / "r.jsonl")


@pytest.fixture(params=[None, errno.ENOSYS, errno.ENOLCK], ids=["local", "missing", "no lock server"])
def useless_flock(request, monkeypatch):
    def flock(*_):
        if request.param:
            raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", flock)


def on_another_machine(work):
    def renamed():
        socket.gethostname = lambda: f"node{os.getpid()}"
        work()

    process = FORK.Process(target=renamed, daemon=True)
    process.start()
    return process


@pytest.mark.usefixtures("useless_flock")
def test_machines_that_write_at_once_lose_nothing(study):
    def work():
        own = Study.load(study.record)
        for step in range(25):
            own.add({"x": step / 25, "y": os.getpid()})

    machines = [on_another_machine(work) for _ in range(3)]
    for machine in machines:
        machine.join(120)
    assert study.to_frame()["y"].value_counts().to_dict() == {machine.pid: 25 for machine in machines}


@pytest.mark.usefixtures("useless_flock")
def test_a_run_on_another_machine_is_respected_until_that_machine_dies(study, monkeypatch):
    def work():
        with study.running(), study.transaction():
            holding.set()
            signal.pause()

    monkeypatch.setattr(locks, "LEASE_SECONDS", 1)
    holding = FORK.Event()
    machine = on_another_machine(work)
    assert holding.wait(60)
    assert f"node{machine.pid}" in study.record.with_name(".r.jsonl.run.lease").read_text()
    with pytest.raises(RecordError, match="another run"), study.running():
        pass
    machine.kill()
    machine.join()
    with study.running():
        assert study.add({"x": 0, "y": 1})[0].id == 0


@pytest.mark.parametrize("line_end", [b"\n", b""])
def test_a_writer_that_lost_its_lock_neither_cuts_nor_contradicts_the_next(study, monkeypatch, line_end):
    monkeypatch.setattr(Journal, "lock", lambda *_, **__: nullcontext())
    with pytest.raises(RecordError, match="nothing was recorded"), study.transaction():
        study.add({"x": 0, "y": 1})
        Study.load(study.record).add({"x": 1, "y": 2})
        study.record.write_bytes(study.record.read_bytes().rstrip() + line_end)
    study.add({"x": 0, "y": 1})
    assert [trial.values["y"] for trial in Study.load(study.record).trials] == [2, 1]

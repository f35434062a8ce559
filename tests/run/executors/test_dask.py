"""Real Dask schedulers and workers, all on the loopback address."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack

import psutil
import pytest

from bostrat import BostratError, Study, optimize, replay
from tests.run.helpers import LINE, LOOPBACK, SLURM, GatedRun, alive, until

pytestmark = pytest.mark.slow

SUBMIT = 'cp "$1" job; setsid sh job >/dev/null 2>&1 & echo $! >>ids; echo "Submitted batch job $!"'


@pytest.fixture
def start_dask(tmp_path):
    """Starts `dask scheduler` or `dask worker`."""

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
        stack.callback(end, process)
        return process

    def end(process):
        for each in [*psutil.Process(process.pid).children(), process]:
            each.kill()

    with ExitStack() as stack:
        yield start


@pytest.fixture
def fake_slurm(tmp_path, monkeypatch):
    """Installs an `sbatch` with this body. For `squeue` and `scancel`, a job's id is its process group."""

    def install(sbatch):
        others = {"squeue": "ps -e -o pgid=", "scancel": 'kill -s KILL -- "-$1"'}
        for name, body in ({"sbatch": sbatch} | others).items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return install


def test_a_killed_worker_and_then_a_killed_coordinator_lose_nothing(tmp_path, start_dask):
    start_dask("scheduler", "--port", "0", "--scheduler-file", file := tmp_path / "scheduler.json")
    address = json.loads(until(lambda: file.exists() and file.read_text()))["address"]
    for _ in range(2):
        start_dask("worker", address, "--nthreads", "1", "--local-directory", tmp_path)
    gated = GatedRun(tmp_path, budget=8, workers=2, executor={"dask": address})
    gated.config.write_text(gated.config.read_text().replace("sobol", "auto"))
    gated.let_through(2)
    with gated.coordinator() as coordinator:
        (victim,) = until(lambda: gated.attempts(3) and gated.attempts(2))
        psutil.Process(victim).parent().kill()  # the Dask worker, which its nanny replaces
        until(lambda: not alive(victim))
        gated.let_through(4)
        until(lambda: gated.attempts(4) and gated.attempts(5))
        coordinator.kill()
    acknowledged = gated.completed()
    assert list(acknowledged) == [0, 1, 2, 3]
    gated.let_through(8)
    assert gated.resume().rule == "budget"

    trials = Study.load(gated.record).trials
    assert [trial.values for trial in trials] == [{"y": trial.params["x"]} for trial in trials]
    assert trials[:4] == list(acknowledged.values())
    events = [json.loads(line) for line in gated.record.read_text().splitlines()]
    assert Counter(event["id"] for event in events if event["event"] == "tell") == Counter(range(8))
    assert [len(gated.attempts(trial.id)) for trial in trials] == [1, 1, 2, 1, 1, 1, 1, 1]
    assert replay(gated.record).ok


def test_dask_adds_no_attempt_to_retries_and_a_lost_worker_is_logged(tmp_path, start_dask, caplog):
    def objective(params):
        with (tmp_path / "attempts").open("a") as file:
            file.write(".")
        os.kill(os.getppid(), signal.SIGKILL)  # the Dask worker, which its nanny replaces
        time.sleep(100)

    start_dask("scheduler", "--port", "0", "--scheduler-file", file := tmp_path / "scheduler.json")
    address = json.loads(until(lambda: file.exists() and file.read_text()))["address"]
    start_dask("worker", address, "--nthreads", "1", "--local-directory", tmp_path)
    (trial,) = optimize(objective, LINE, "sobol", budget=1, retries=1, executor={"dask": address}).trials
    assert (trial.label, (tmp_path / "attempts").read_text()) == ("mishap", "..")
    assert caplog.text.count("the Dask worker") == 2


def test_a_slurm_job_that_ends_is_replaced_and_the_last_is_cancelled(tmp_path, fake_slurm):
    def objective(params, trial):
        if trial.id == 1 and len(jobs := ids.read_text().split()) == 1:
            os.killpg(int(jobs[0]), signal.SIGKILL)  # as at the job's time limit
            time.sleep(100)
        return params["x"]

    ids = tmp_path / "ids"
    fake_slurm(SUBMIT)
    study = optimize(objective, LINE, "sobol", 0, "r.jsonl", budget=3, executor={"slurm": SLURM})
    assert [trial.values["y"] for trial in study.trials] == [trial.params["x"] for trial in study.trials]
    for expected in ("#SBATCH -p short", "--cpus-per-task=2", "--nthreads 1", "tls://127.0.0.1"):
        assert expected in (tmp_path / "job").read_text()
    _, second = ids.read_text().split()
    until(lambda: not alive(int(second)))


def test_a_job_that_slurm_refuses_ends_the_run(fake_slurm):
    fake_slurm("echo 'invalid partition specified' >&2; exit 1")
    with pytest.raises(BostratError, match=r"(?s)Slurm refused.*invalid partition"):
        optimize("echo {x}", LINE, "sobol", 0, "r.jsonl", budget=4, workers=2, executor={"slurm": SLURM})


def test_a_later_refusal_is_said_in_one_line_and_the_run_goes_on(fake_slurm, caplog, capfd):
    fake_slurm(f"[ -e ids ] && {{ echo 'too many jobs' >&2; exit 1; }}; {SUBMIT}")
    study = optimize("echo {x}", LINE, "sobol", 0, "r.jsonl", budget=3, workers=2, executor={"slurm": SLURM})
    assert [trial.status for trial in study.trials] == ["completed"] * 3
    assert caplog.text.count("Slurm refused a job: too many jobs") == 1
    assert "Traceback" not in caplog.text + capfd.readouterr().err


def test_ctrl_c_under_slurm_ends_with_130_and_cancels_the_jobs(tmp_path, fake_slurm):
    fake_slurm(SUBMIT)
    gated = GatedRun(tmp_path, budget=2, executor={"slurm": SLURM})
    gated.ask_ahead(1)
    with gated.coordinator() as coordinator:
        until(lambda: gated.attempts(0))
        coordinator.send_signal(signal.SIGINT)
        assert coordinator.wait(120) == 130
    assert (tmp_path / "log").read_text().splitlines()[-1].startswith("Interrupted.")
    until(lambda: not alive(int((tmp_path / "ids").read_text())))


def test_a_path_that_slurm_would_expand_is_refused_before_anything_is_written(tmp_path, fake_slurm):
    fake_slurm(SUBMIT)
    with pytest.raises(BostratError, match="Slurm would expand the '%'"):
        optimize("echo {x}", LINE, "sobol", 0, "100%/r.jsonl", budget=1, executor={"slurm": SLURM})
    assert not (tmp_path / "100%").exists()

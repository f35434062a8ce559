"""Shared by the tests of runs that start real processes."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

from bostrat import Study
from bostrat.run.config import Config
from bostrat.run.loop import run

UNIT = {"type": "real", "bounds": [0, 1]}
LINE = {"parameters": {"x": UNIT}, "objectives": {"y": "minimize"}}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
SLURM = {
    "cores": 2,
    "memory": "1GB",
    "queue": "short",
    "scheduler_options": {"host": "127.0.0.1"},
    "worker_extra_args": LOOPBACK,
}

GATED = """\
import os, pathlib, sys, time
HERE = pathlib.Path(__file__).parent

def objective(params, trial):
    assert not {"torch", "bostrat.record"} & sys.modules.keys()
    (HERE / f"began-{trial.id}-{os.getpid()}").touch()
    while trial.id >= int((HERE / "gate").read_text() or 0):
        time.sleep(0.02)
    return params["x"]
"""
"""Leaves a mark for each attempt, and waits until the number in `gate` is above its trial's id."""


def python(source, *arguments):
    """A command that runs `source`, whose braces are its own."""
    return [sys.executable, "-Sc", source.replace("{", "{{").replace("}", "}}"), *arguments]


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class GatedRun:
    """A config whose trials end only when the test lets them."""

    def __init__(self, folder, budget, **evaluate):
        self.folder, self.config, self.record = folder, folder / "gated.yaml", folder / "runs/gated.jsonl"
        evaluate = {"function": "gated.py:objective", **evaluate}
        settings = {"problem": LINE | {"budget": budget}, "recipe": "sobol", "seed": 0, "evaluate": evaluate}
        self.config.write_text(json.dumps(settings))
        (folder / "gated.py").write_text(GATED)
        self.let_through(0)

    def let_through(self, count):
        (self.folder / "gate").write_text(str(count))

    def ask_ahead(self, count):
        """A coordinator that finds enough pending trials starts seconds sooner, as it loads no torch."""
        Config(self.config).open().ask(count)

    def resume(self):
        with Config(self.config).start() as started:
            return run(*started)

    def attempts(self, trial_id):
        """The process of each attempt."""
        return [int(mark.name.split("-")[2]) for mark in self.folder.glob(f"began-{trial_id}-*")]

    def completed(self):
        return {trial.id: trial for trial in Study.load(self.record).trials if trial.status == "completed"}

    @contextmanager
    def coordinator(self):
        command = [sys.executable, "-m", "bostrat", "run", self.config]
        with (
            (self.folder / "log").open("w") as log,
            subprocess.Popen(command, stdout=log, stderr=log) as process,
        ):
            try:
                yield process
            except BaseException:
                self.let_through(10**6)
                raise
            finally:
                process.kill()

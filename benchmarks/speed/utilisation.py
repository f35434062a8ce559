"""How busy `bostrat run` keeps its workers, with evaluations that sleep."""

import json
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

import bostrat
from benchmarks.harness.report import Cell, print_table
from benchmarks.harness.store import Store

DEFAULTS = {"workers": 16, "seconds": 5.0, "inputs": 10, "budget": 320, "seed": 0}
OBJECTIVE = """\
import math, time

def objective(params):
    time.sleep({seconds})
    return sum((x - 0.3) ** 2 - 0.05 * math.cos(12 * x) for x in params.values())
"""


def run(folder: Path, workers: int, seconds: float, inputs: int, budget: int, seed: int) -> Path:
    parameters = {f"x{index}": {"type": "real", "bounds": [0, 1]} for index in range(inputs)}
    config = {
        "problem": {"parameters": parameters, "objectives": {"y": "minimize"}, "budget": budget},
        "seed": seed,
        "evaluate": {"function": "sleeper.py:objective", "workers": workers},
        "record": "run.jsonl",
    }
    (folder / "sleeper.py").write_text(OBJECTIVE.format(seconds=seconds))
    (folder / "run.yaml").write_text(json.dumps(config))
    subprocess.run(
        [sys.executable, "-m", "bostrat", "run", folder / "run.yaml"], check=True, capture_output=True
    )
    return folder / "run.jsonl"


def busy_share(spans: list[tuple[float, float]], workers: int, start: float, end: float) -> float:
    busy = sum(max(0, min(stop, end) - max(begin, start)) for begin, stop in spans)
    return busy / (workers * (end - start))


def measure(workers: int, seconds: float, inputs: int, budget: int, seed: int) -> list[list[Cell]]:
    """For each period, its name, its seconds and the percentage of them that workers were busy."""
    with tempfile.TemporaryDirectory() as folder:
        launched = time.time()
        record = run(Path(folder), workers, seconds, inputs, budget, seed)
        exited = time.time()
        executions = [trial.execution for trial in bostrat.Study.load(record).trials]
    spans = sorted((each.started, each.started + each.seconds) for each in executions)
    periods = {
        "whole command, from launch to exit": (launched, exited),
        "first evaluation's start to last one's end": (spans[0][0], max(stop for _, stop in spans)),
        "steady state": (spans[workers - 1][0], spans[-1][0]),
    }
    return [
        [name, end - start, 100 * busy_share(spans, workers, start, end)]
        for name, (start, end) in periods.items()
    ]


def add_arguments(parser: ArgumentParser) -> None:
    for name, default in DEFAULTS.items():
        parser.add_argument(f"--{name}", type=type(default), default=default)


def report(args: Namespace, store: Store) -> None:
    print_table(
        f"{args.workers} workers, {args.budget} evaluations of {args.seconds:g} s, {args.inputs} inputs. "
        "The steady state lasts from when all workers have begun until the last trial does.",
        ["period", "seconds", "busy, %"],
        store.result(measure, **{name: getattr(args, name) for name in DEFAULTS}),
    )

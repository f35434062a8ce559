"""The benchmarks' results: what is measured again, what is committed, and what prints without running."""

import ast
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.__main__ import COMMANDS, main
from benchmarks.harness import store as store_module
from benchmarks.harness import traces
from benchmarks.harness.origins import LIBRARIES
from benchmarks.harness.processes import OutOfTime
from benchmarks.harness.store import Store
from benchmarks.harness.suites import scenarios

ROOT = Path(__file__).parents[2]


@pytest.fixture
def origin(monkeypatch):
    installed = {"source": "first", "optuna": "5.0.0"} | dict.fromkeys(LIBRARIES, "1.0")
    monkeypatch.setattr(store_module, "current_origin", lambda *_: dict(installed))
    return installed


@pytest.fixture
def measured(tmp_path, origin):
    """Asks a new store for some seeds, and gives those that it had to measure."""

    def ask(seeds, **mode):
        made = []
        store = Store("doubling", root=tmp_path, **mode)
        results = store.grid(lambda seed: made.append(seed) or 2 * seed, seed=seeds)
        assert results.tolist() == [2 * seed for seed in seeds]
        store.print_origins()
        return made

    return ask


def test_a_benchmark_resumes_and_commits_nothing_unasked(measured, tmp_path):
    assert measured([0, 1]) == [0, 1]
    assert measured([0, 1, 2, 2]) == [2]
    assert measured([1], again=True) == [1]
    assert not (tmp_path / "results").exists()


def test_publishing_takes_the_runs_asked_for_and_no_others(measured):
    measured([0, 1])
    assert measured([1, 2], publish=True) == [2]
    assert measured([1, 2], stored=True) == []
    with pytest.raises(SystemExit, match=r'no result for {"seed": 0}'):
        measured([0], stored=True)


@pytest.mark.parametrize("changed", ["source", "botorch"])
def test_results_of_other_code_are_measured_again_but_still_print(measured, origin, changed, capsys):
    measured([0, 1], publish=True)
    origin[changed] = "second"
    assert measured([0, 1]) == [0, 1]
    measured([1], publish=True)
    capsys.readouterr()
    assert measured([0, 1], stored=True) == []
    older, newer = (line for line in capsys.readouterr().out.splitlines() if line.startswith("- 1 of"))
    assert f"{changed} second" in newer
    assert "second" not in older


def test_another_build_of_a_release_repeats_nothing(measured, origin):
    measured([0])
    origin["torch"] += "+cpu"
    assert measured([0]) == []


def test_results_before_a_fault_are_kept(tmp_path, origin):
    def result(seed):
        return np.array([math.inf, math.nan, 1 / (1 - seed)])

    with pytest.raises(ZeroDivisionError):
        Store("odd", root=tmp_path, publish=True).grid(result, seed=[0, 1])
    np.testing.assert_equal(Store("odd", root=tmp_path, stored=True).result(result, seed=0), result(0))


def test_an_argument_may_be_named_function(tmp_path, origin):
    assert Store("names", root=tmp_path).grid(lambda function: -function, function=[3]).tolist() == [-3]


def test_one_time_out_stands_for_a_tasks_seeds_until_the_cap_rises(tmp_path, origin, monkeypatch):
    made = []

    def curve(name, scenario, seed, cap):
        made.append((scenario.name, seed))
        if scenario.name == "shekel" and cap < 20:
            raise OutOfTime
        return [math.inf, 2.0, 2.0]

    monkeypatch.setattr(traces, "peer_curve", curve)
    wanted = [traces.Traces(scenarios("test")[name], "optuna") for name in ("shekel", "camel")]
    for _ in range(2):
        traces.complete(Store("runs", root=tmp_path), wanted, [0, 1], cap=10)
    assert made == [("shekel", 0), ("camel", 0), ("camel", 1)]
    traces.complete(Store("runs", root=tmp_path), wanted, [0, 1], cap=20)
    assert made[3:] == [("shekel", 0), ("shekel", 1)]
    assert wanted[0].runs(Store("runs", root=tmp_path), [0])[0].curve == [math.inf, 2.0, 2.0]


def test_the_peers_figures_follow_from_the_committed_files(capsys):
    main(["hidden-hartmann", "--stored", "--optimisers", "optuna"])
    rows = [line for line in capsys.readouterr().out.splitlines() if "| optuna |" in line]
    assert len(rows) == 2
    assert set(rows) <= set((ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8").splitlines())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_loads_and_explains_itself(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert "--stored" in capsys.readouterr().out


def test_peers_need_neither_bostrat_nor_a_new_python():
    for path in (ROOT / "benchmarks").rglob("*.py"):
        ast.parse(path.read_text(encoding="utf-8"), path, feature_version=(3, 11))
    code = (
        "import sys; sys.modules['bostrat'] = None; import benchmarks.__main__; "
        "from benchmarks.quality import evaluations, hidden_hartmann, real; import benchmarks.speed.latency"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)

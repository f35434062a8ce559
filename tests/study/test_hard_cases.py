"""Failures that users have reported in other libraries, through the public API with `auto`."""

import math
import random
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest
import torch

from bostrat import SpaceExhausted, Study, optimize

pytestmark = pytest.mark.slow

UNIT = {"type": "real", "bounds": [0, 1]}
TWO = {"y": "minimize", "z": "minimize"}


def problem(names="x", parameter=UNIT, **fields):
    return {"parameters": dict.fromkeys(names, parameter), "objectives": {"y": "minimize"}} | fields


def bowl(params):
    return sum((value - 0.3) ** 2 for value in params.values())


def settings(trials):
    return np.array([list(trial.params.values()) for trial in trials])


def in_new_process(script, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("noise", ["infer", "none"])
def test_near_duplicates(noise):
    rng = np.random.default_rng(0)
    X = np.vstack([rng.random((10, 2)), 0.01 + 1e-9 * rng.random((20, 2))]).astype(np.float32)
    study = Study(problem("ab", noise=noise), seed=0)
    study.add(pd.DataFrame(X, columns=["a", "b"]).assign(y=((X - 0.3) ** 2).sum(axis=1)))
    X = settings(study.ask(2))
    assert ((X >= 0) & (X <= 1)).all()
    assert study.fallbacks == []


@pytest.mark.parametrize("count", [1, 10])
def test_results_without_spread(count):
    study = optimize(lambda _: 1, problem("ab"), seed=0, budget=count)
    X = settings(study.ask(8))
    assert len(np.unique(settings(study.trials), axis=0)) == count + 8
    assert (np.ptp(X, axis=0) > 0.5).all()


def test_a_nan_result_fails_one_trial():
    calls = iter(range(10))
    study = optimize(
        lambda params: math.nan if next(calls) == 4 else bowl(params), problem(), seed=0, budget=10
    )
    assert [trial.id for trial in study.trials if trial.status != "completed"] == [4]
    assert study.best().observed < 1e-3


def test_failures_steer_the_search_away():
    study = optimize(lambda p: math.nan if p["x"] > 0.7 else -p["x"], problem(), seed=0, budget=25)
    assert (settings(study.trials[10:]) > 0.8).sum() <= 2
    assert 0.67 < study.best().params["x"] <= 0.7


def test_a_huge_penalty_leaves_the_rest_distinguishable():
    study = Study(problem(), seed=0)
    study.add([{"x": x, "y": bowl({"x": x})} for x in np.linspace(0, 0.9, 15)] + [{"x": 1, "y": 1e50}])
    good, poor, bad = study.predict([{"x": 0.3}, {"x": 0.55}, {"x": 0.8}])["y"]
    assert good < poor < bad < 1
    assert study.best().params["x"] == pytest.approx(0.3, abs=0.07)
    assert study.trials[-1].values == {"y": 1e50}


def test_no_point_is_suggested_twice():
    study = Study(problem("ab", {"type": "integer", "bounds": [0, 4]}), seed=0)
    for step in range(25):
        (trial,) = study.ask()
        if step % 5:
            study.tell(trial, bowl(trial.params))
    assert len(np.unique(settings(study.trials), axis=0)) == 25
    with pytest.raises(SpaceExhausted):
        study.ask()


def test_rounding_breaks_no_constraint():
    integers = problem("abc", {"type": "integer", "bounds": [1, 10]}, constraints="a + b + c <= 10")
    study = optimize(lambda params: -sum(params.values()), integers, seed=0, budget=15)
    assert settings(study.trials).sum(axis=1).max() == 10


def test_the_first_points_obey_the_constraints():
    assert (
        settings(Study(problem("abcd", constraints="a + b + c + d <= 1"), seed=0).ask(12)).sum(1).max()
        <= 1 + 1e-12
    )


@pytest.mark.parametrize("seed", range(3))
def test_an_equality_always_holds(seed):
    mixture = problem("abcd", constraints="a + b + c + d == 1", objectives=TWO, batch_size=2)
    study = optimize(lambda params: {"y": bowl(params), "z": params["a"]}, mixture, seed=seed, budget=10)
    np.testing.assert_allclose(settings(study.trials).sum(axis=1), np.ones(10), atol=1e-10, rtol=0)


def test_a_nonlinear_constraint_sees_its_own_columns():
    parameters = {"a": {"type": "fixed", "value": 0.9}} | dict.fromkeys("bcd", UNIT)
    study = Study(problem(parameters=parameters, constraints="a * b**2 + 2 * c**2 + 3 * d**2 <= 0.5"), seed=0)
    study.add({"a": 0.9, "b": 0.1, "c": 0.2, "d": 0.3, "y": -0.1})
    for _ in range(10):
        (trial,) = study.ask()
        study.tell(trial, -trial.params["b"])
    a, b, c, d = settings(study.trials).T
    assert (a == 0.9).all()
    assert (a * b**2 + 2 * c**2 + 3 * d**2).max() <= 0.5 + 1e-12
    assert b.max() > 0.7


@pytest.mark.parametrize(("low", "log"), [(-3.07596, False), (3.07596e-5, True)])
def test_suggestions_stay_inside_the_bounds(low, log):
    line = problem(parameter={"type": "real", "bounds": [low, 0.32121], "log": log})
    X = settings(optimize(lambda params: -params["x"], line, seed=0, budget=10).trials)
    assert low <= X.min() < X.max() == 0.32121


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_many_objectives_and_large_batches_fit_in_memory():
    peak_kb = in_new_process("""
        import numpy as np, bostrat

        def dtlz2(x, m):
            angles, radius = x[: m - 1] * np.pi / 2, 1 + ((x[m - 1 :] - 0.5) ** 2).sum()
            return radius * np.cumprod([1, *np.cos(angles)]) * [*np.sin(angles), 1]

        for m, n in ((4, 1), (2, 32)):
            parameters = dict.fromkeys("abcde", {"type": "real", "bounds": [0, 1]})
            objectives = dict.fromkeys("wxyz"[:m], "minimize")
            study = bostrat.Study({"parameters": parameters, "objectives": objectives}, seed=0)
            X = np.random.default_rng(0).random((40, 5))
            study.add(dict(zip("abcdewxyz", [*x, *dtlz2(x, m)])) for x in X)
            assert len(study.ask(n)) == n and not study.fallbacks
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """)
    assert int(peak_kb) < 2_000_000


def test_the_seed_covers_the_whole_run():
    def drawing(params):
        random.random(), np.random.rand(), torch.rand(1)  # noqa: NPY002
        return bowl(params)

    first, second, other = (
        optimize(objective, problem("ab"), seed=seed, budget=9).trials
        for objective, seed in ((bowl, 0), (drawing, 0), (bowl, 1))
    )
    assert first == second != other


def test_a_new_process_resumes_exactly_and_keeps_its_own_globals(tmp_path):
    def advance(study, asks):  # one trial is always left pending
        for _ in range(asks):
            earlier = study.pending
            study.ask()
            for trial in earlier:
                study.tell(trial, bowl(trial.params))
        return study

    unbroken = advance(Study(problem("ab"), seed=0), 20)
    records = [
        advance(Study(problem("ab"), seed=0, record=tmp_path / f"{at}.jsonl"), at).record for at in (3, 12)
    ]
    script = """
        import pickle, random, sys
        import numpy as np, torch, bostrat

        def state():
            generators = random.getstate(), pickle.dumps(np.random.get_state())
            modes = torch.get_default_dtype(), torch.get_num_threads()
            return generators, torch.get_rng_state().tolist(), modes

        torch.set_num_threads(3)
        before = state()
        for record in sys.argv[1:]:
            study = bostrat.Study.load(record)
            while len(study.trials) < 20:
                (trial,) = study.pending
                study.ask()
                study.tell(trial, sum((value - 0.3) ** 2 for value in trial.params.values()))
                assert state() == before
        study.best(), study.best(evaluated=False), study.predict(trial.params)
        assert state() == before
    """
    in_new_process(script, *records)
    assert [Study.load(record).trials for record in records] == [unbroken.trials] * 2

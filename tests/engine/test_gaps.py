"""Missing outcomes and stopped trials inform the model with what is known, and with nothing else."""

import math

import numpy as np
import pytest

from bostrat import Study
from bostrat.engine.curves import project, with_projections
from bostrat.problem import Execution

UNIT = {"type": "real", "bounds": [0, 1]}
LINE = {"parameters": {"x": UNIT}, "objectives": {"y": "minimize"}}
GRID = [{"x": x} for x in np.linspace(0, 1, 21)]


@pytest.mark.parametrize("recipe", ["auto", "map-saas"])
def test_each_outcome_is_modelled_as_if_its_gaps_were_not_there(recipe):
    rng = np.random.default_rng(0)
    rows = [{"x": x, "y": math.sin(6 * x)} for x in rng.random(8)]
    rows += [{"x": x, "load": 1e6 * x} for x in rng.random(5)]
    alone, both = Study(LINE, recipe, 0), Study(LINE | {"outcome_constraints": ["load <= 1"]}, recipe, 0)
    alone.add(rows[:8])
    both.add(rows, partial=True)
    expected, found = alone.predict(GRID), both.predict(GRID)
    np.testing.assert_allclose(found[expected.columns], expected, atol=1e-4)
    np.testing.assert_allclose(found["load"][5:15], [1e6 * row["x"] for row in GRID[5:15]], rtol=0.1)


def test_a_constraint_added_late_is_learned_and_obeyed():
    study = Study(LINE, seed=0)
    study.add({"x": x / 7, "y": (x / 7 - 0.8) ** 2} for x in range(8))
    study.amend(LINE | {"outcome_constraints": ["load <= 5"]})
    for _ in range(10):
        (trial,) = study.ask()
        study.tell(trial, {"y": (trial.params["x"] - 0.8) ** 2, "load": 10 * trial.params["x"]})
    assert 0.47 < study.best().params["x"] <= 0.5


def test_a_projection_is_the_regression_line_when_peers_are_many():
    rng = np.random.default_rng(0)
    then = rng.normal(3, 1, 2000)
    finals = 0.4 * then - 1 + rng.normal(0, 0.2, 2000)
    mean, deviation = project(3.5, then, finals)
    assert mean == pytest.approx(np.polyval(np.polyfit(then, finals, 1), 3.5), abs=1e-3)
    assert deviation == pytest.approx(0.2, rel=0.1)


@pytest.mark.parametrize("peers", [1, 2, 5, 30])
def test_the_doubt_of_a_projection_covers_the_truth(peers):
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        finals = rng.lognormal(-1, 0.5, 2 * peers)
        then = finals * 1.5 + rng.lognormal(-1, 0.3, 2 * peers)
        order = then.argsort()  # the better half ran to the end
        stopped = rng.choice(order[peers:])
        mean, deviation = project(then[stopped], then[order[:peers]], finals[order[:peers]])
        covered.append(abs(mean - finals[stopped]) < 1.96 * deviation)
    assert np.mean(covered) > 0.9


def training(x, steps):
    final = (x - 0.2) ** 2
    return final, Execution(curve=[(step, final + (10 - step) / 5) for step in range(1, steps + 1)])


@pytest.fixture
def pruned():
    """Completed trials on the left, and stopped ones on the right."""
    study = Study(LINE | {"noise": "none"}, {"name": "auto", "initial": 99}, 0)
    for trial, x in zip(study.ask(5), (0.0, 0.1, 0.25, 0.3, 0.4), strict=True):
        final, execution = training(x, 10)
        study.tell(trial, final, params={"x": x}, execution=execution)
    for trial in study.ask(12):
        if trial.params["x"] > 0.5:
            study.stop(trial, training(trial.params["x"], 3)[1])
        else:
            study.cancel(trial)
    return study


def test_a_stopped_trial_informs_the_model_with_its_likely_end(pruned):
    stopped = [trial.params for trial in pruned.trials if trial.status == "stopped"]
    truth, found = [training(params["x"], 0)[0] for params in stopped], pruned.predict(stopped)
    assert len(stopped) > 4
    assert ((found["y_low"] < truth) & (found["y_high"] > truth)).all()
    assert (found["y_high"] < 1.4).all()  # where they stood when they were stopped
    assert (found["y_low"] > 0).all()
    best = pruned.best()
    assert (best.id, best.interval) == (2, (best.observed, best.observed))


def test_a_stopped_trial_never_leads(pruned):
    (trial,) = pruned.ask()
    pruned.stop(trial, Execution(curve=[(3, -50)]))
    projected = with_projections(pruned.problem, pruned.trials)[trial.id]
    assert projected.values["y"] == pruned.best().observed
    assert (pruned.best().id, pruned.trial(trial).values) == (2, {})

"""What each regime's recipes must do beyond the shared contract."""

import itertools
import json
import math
from collections import Counter

import numpy as np
import pytest

import bostrat
from bostrat.engine.isolation import isolated
from bostrat.engine.regions.essi import draw_subspaces
from bostrat.engine.regions.turbo import resized
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy.region import TrustRegion, TuRBO
from tests.engine.bench import job_of

pytestmark = pytest.mark.slow

UNIT = {"type": "real", "bounds": [0, 1]}


def box(dimensions, **fields):
    return {
        "parameters": {f"x{i}": UNIT for i in range(dimensions)},
        "objectives": {"y": "minimize"},
    } | fields


def vector(params):
    return np.array([value for name, value in params.items() if name.startswith("x")], dtype=float)


def bowl(params):
    return float(((vector(params) - 0.3) ** 2).sum())


def step(study, function=bowl, n=1):
    trials = study.ask(n)
    for trial in trials:
        study.tell(trial, function(trial.params))
    return trials


def last_state(study):
    events = [json.loads(line) for line in study.record.read_text().splitlines()]
    return next(event["state"] for event in reversed(events) if event["event"] == "ask")


@pytest.mark.parametrize(
    "recipe", ["logei", "lognei", "qlogei", "constant-liar", "gp-bucb", "ucb", "gibbon", "kg", "essi"]
)
def test_a_pending_point_moves_the_next_suggestion(recipe):
    def second_suggestion(cancel):
        study = bostrat.Study(box(1, noise="none"), recipe, seed=0)
        study.add({"x0": x, "y": math.sin(9 * x)} for x in (0, 0.3, 0.7, 0.8, 1))
        (first,) = study.ask()
        if cancel:
            study.cancel(first)
        return abs(study.ask()[0].params["x0"] - first.params["x0"])

    assert second_suggestion(cancel=False) > second_suggestion(cancel=True) + 0.005


def test_a_joint_batch_differs_from_the_greedy_one():
    def batch(rule):
        study = bostrat.Study(box(2), {"name": "qlogei", "batch": rule}, seed=0)
        step(study, n=6)
        return np.array([vector(trial.params) for trial in study.ask(3)])

    assert 0 < np.abs(batch("joint") - batch("greedy")).max() < 0.5


def test_subspaces_are_distinct_with_uniform_sizes():
    rng = np.random.default_rng(0)
    assert sorted(draw_subspaces(2, 10, rng)) == [(0,), (0, 1), (1,)]
    sizes = Counter(len(draw_subspaces(4, 1, rng)[0]) for _ in range(2000))
    assert [sizes[size] for size in (1, 2, 3, 4)] == pytest.approx([500] * 4, abs=70)


def test_essi_holds_the_other_parameters_at_the_best_point():
    study = bostrat.Study(box(12, noise="none"), "essi", seed=0)
    step(study, n=20)
    best = vector(study.best().params)
    moved = [tuple(np.flatnonzero(vector(trial.params) != best)) for trial in study.ask(10)]
    assert len(set(moved)) == 10
    assert min(map(len, moved)) < 6 < max(map(len, moved))


def test_essi_fills_more_places_than_there_are_subspaces_with_room():
    study = bostrat.Study(box(3, constraints=["x0 + x1 + x2 == 1"]), "essi", seed=0)
    step(study, n=6)
    batch = np.array([vector(trial.params) for trial in study.ask(20)])
    assert len(np.unique(batch.round(6), axis=0)) == 20
    assert batch.sum(axis=1) == pytest.approx(1, abs=1e-9)


def test_trust_region_constants_follow_the_paper():
    part, region = TuRBO(), TrustRegion(0.8)
    lengths = []
    for improved in [True] * 6 + [False, False, False, True] + [False] * 4:
        region = resized(region, part, improved=improved, results=1, tolerance=4)
        lengths.append(region.length)
    assert lengths == [0.8, 0.8] + [1.6] * 11 + [0.8]
    assert part.min_length == 2**-7


def test_a_trust_region_shrinks_on_late_results_and_restarts(tmp_path):
    study = bostrat.Study(
        box(2, noise="none"), {"name": "turbo", "weighted": False}, seed=0, record=tmp_path / "run.jsonl"
    )
    step(study, n=10)
    centre, lengths = vector(study.best().params), []
    waiting = study.ask(4)
    for _ in range(8):
        batch = study.ask(4)
        lengths.append(last_state(study)["trust"]["regions"][0]["length"])
        if len(lengths) < 8:
            assert all(
                np.abs(vector(trial.params) - centre).max() <= lengths[-1] / 2 + 1e-9 for trial in batch
            )
        for trial in waiting:
            study.tell(trial, 2 + bowl(trial.params))
        waiting = batch
    assert lengths == [0.8 / 2**halvings for halvings in range(7)] + [0.8]
    assert [trial.tag for trial in batch] == [(0, 0)] * 4  # a fresh design


def test_several_trust_regions_compete_for_places():
    study = bostrat.Study(box(3), {"name": "turbo", "regions": 3}, seed=0)
    assert Counter(trial.tag[0] if trial.tag else trial.id % 3 for trial in step(study, n=30)) == {
        0: 10,
        1: 10,
        2: 10,
    }
    assert len({trial.tag for trial in study.ask(12)} & {(0, 1), (1, 1), (2, 1)}) > 1


def corner(params):
    """Feasible in about 1% of the square, with a heavy-tailed constraint."""
    distance = np.linalg.norm(vector(params) - 0.85)
    return {"y": bowl(params), "c": math.exp(25 * distance) - math.exp(25 * 0.06)}


@pytest.mark.parametrize(
    "recipe", ["auto", "scbo", "essi", "ucb", "qlogei", {"name": "qlogei", "model": "joint"}]
)
def test_a_small_feasible_region_is_found_and_recommended(recipe):
    problem = box(2, outcome_constraints=["c <= 0"], budget=30, batch_size=3)
    study = bostrat.optimize(corner, problem, recipe, seed=0)
    assert corner(study.best().params)["c"] <= 0
    assert study.fallbacks == []


def test_the_joint_model_learns_a_negative_correlation():
    study = bostrat.Study(
        box(2, outcome_constraints=["c <= 1"]), {"name": "qlogei", "model": "joint", "warp": False}, seed=0
    )
    step(study, lambda params: dict.fromkeys("yc", math.sin(7 * vector(params).sum())), n=15)
    with isolated(job := job_of(study)):
        ask = Step(job)
        posterior = Surrogate.fit(ask, ask.data.trials).correlated.posterior(ask.tensor([[0.02, 0.97]]))
    covariance = posterior.distribution.covariance_matrix
    assert covariance[0, 1] / covariance.diagonal().prod().sqrt() < -0.9  # the objective is negated


def test_an_objective_hits_its_target():
    problem = box(3, objectives={"y": {"target": 0.5}}, budget=20)
    assert bowl(bostrat.optimize(bowl, problem, seed=0).best().params) == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize("count", [2, 4, 6])
def test_auto_serves_many_objectives_with_constraints_noise_batches_and_fifty_inputs(count):
    objectives = {f"y{i}": "minimize" for i in range(count)}
    study = bostrat.Study(
        box(50, objectives=objectives, outcome_constraints=["c <= 0.7"], noise=0.01), seed=0
    )

    def evaluate(params):
        return {f"y{i}": (params["x0"] - i / count) ** 2 + params[f"x{i + 1}"] for i in range(count)} | {
            "c": params["x9"]
        }

    step(study, evaluate, n=16)
    step(study, evaluate, n=3)
    assert study.fallbacks == []
    assert all(point.params["x9"] <= 0.7 for point in study.pareto())


def with_epochs(**fields):
    problem = box(2, **fields)
    problem["parameters"] |= {"epochs": {"type": "integer", "bounds": [1, 27], "fidelity": 27}}
    return problem


def training(params):
    return {"y": bowl(params) + 0.3 / params["epochs"], "time": 0.1 * params["epochs"]}


@pytest.mark.parametrize("recipe", ["mf-kg", "mf-mes"])
@pytest.mark.parametrize("cost", ["0.1 * epochs", "time"])
def test_multi_fidelity_buys_cheap_results_and_recommends_at_the_target(recipe, cost):
    study = bostrat.optimize(training, with_epochs(cost=cost, cost_budget=18), recipe, seed=0)
    epochs = [trial.params["epochs"] for trial in study.trials]
    assert min(epochs[5:]) < 9
    assert epochs.count(27) >= 3
    assert 0.1 * sum(epochs[:-1]) < 18 <= 0.1 * sum(epochs) + 1e-9
    assert study.best().params["epochs"] == 27
    assert bowl(study.best().params) < 0.01


def test_other_recipes_stay_at_the_target_fidelity_and_say_so():
    study = bostrat.optimize(training, with_epochs(budget=7), "logei", seed=0)
    assert {trial.params["epochs"] for trial in study.trials} == {27}
    assert "target fidelity only" in study.explain()


def test_hyperband_promotes_the_best_third():
    study = bostrat.optimize(training, with_epochs(budget=40), "hyperband", seed=0)
    rungs = [
        list(group) for _, group in itertools.groupby(study.trials, lambda trial: trial.params["epochs"])
    ]
    assert [(rung[0].params["epochs"], len(rung)) for rung in rungs] == [(1, 27), (3, 9), (9, 3), (27, 1)]
    for below, above in itertools.pairwise(rungs):
        assert [bowl(trial.params) for trial in above] == pytest.approx(
            sorted(bowl(trial.params) for trial in below)[: len(above)]
        )


def test_hyperband_starts_the_next_bracket_while_a_rung_waits():
    study = bostrat.Study(with_epochs(), "hyperband", seed=0)
    assert Counter(trial.params["epochs"] for trial in study.ask(30)) == {1: 27, 3: 3}


def test_bohb_samples_nearer_the_optimum_than_hyperband():
    def late_samples(recipe):
        trials = bostrat.optimize(training, with_epochs(budget=27), recipe, seed=0).trials
        return np.median([bowl(trial.params) for trial in trials[10:]])

    assert late_samples("bohb") < late_samples("hyperband") / 2


def test_a_vast_discrete_product_is_searched_without_being_listed():
    levels = {"type": "categorical", "values": list("abcdefghij")}
    problem = {
        "parameters": {f"c{i}": levels for i in range(20)},
        "objectives": {"y": "maximize"},
        "budget": 8,
    }
    study = bostrat.optimize(lambda params: list(params.values()).count("c"), problem, seed=0)
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 8


def test_descriptors_carry_knowledge_between_categories():
    sizes = np.random.default_rng(0).permutation(60)
    ligand = {
        "type": "categorical",
        "values": [f"L{size}" for size in sizes],
        "descriptors": {"size": sizes.tolist()},
    }
    problem = {"parameters": {"ligand": ligand}, "objectives": {"y": "minimize"}, "budget": 10}
    assert bostrat.optimize(
        lambda params: (int(params["ligand"][1:]) - 41) ** 2, problem, seed=0
    ).best().params == {"ligand": "L41"}


def test_a_latin_hypercube_spans_the_budget_across_asks():
    study = bostrat.optimize(bowl, box(3, budget=20, batch_size=3), "lhs", seed=0)
    strata = (20 * np.array([vector(trial.params) for trial in study.trials])).astype(int)
    assert (np.sort(strata, axis=0) == np.arange(20)[:, None]).all()


def test_sobol_points_are_balanced_across_asks():
    study = bostrat.optimize(bowl, box(2, budget=16, batch_size=3), "sobol", seed=0)
    assert len({tuple((4 * vector(trial.params)).astype(int)) for trial in study.trials}) == 16


@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e9, -3e9)])
def test_the_search_does_not_depend_on_units(scale, shift):
    def run(scale, shift):
        bounds = {"type": "real", "bounds": [shift, shift + scale]}
        problem = box(
            2, parameters={"x0": bounds, "x1": bounds}, constraints=[f"x0 - x1 <= {0.2 * scale!r}"], budget=8
        )

        def unit(params):
            return {name: (value - shift) / scale for name, value in params.items()}

        study = bostrat.optimize(lambda params: shift + scale * bowl(unit(params)), problem, seed=0)
        return np.array([vector(unit(trial.params)) for trial in study.trials])

    assert run(scale, shift) == pytest.approx(run(1, 0), abs=1e-3)

"""What every registered recipe must do. A new recipe joins by being in the catalogue.

So must the strategies that are built from the outside parts in examples/own_parts.
"""

import functools
import itertools
import math
import shutil
import statistics

import pytest

import bostrat
from bostrat.parts import Trait
from bostrat.problem import Execution
from bostrat.strategy.generator import Hyperband
from bostrat.strategy.model import SaasGP

pytestmark = pytest.mark.slow

OUTSIDE = {
    "own model": {"model": "own_parts:RationalQuadraticGP"},
    "own acquisition": {"acquisition": "own_parts:RandomizedUCB"},
    "own wrapper": {
        "acquisition": {"path": "own_parts:PriorWeighted", "options": {"inner": "logei", "near": {"b": 0.5}}}
    },
    "own batch rule": {"batch": "own_parts:KeepApart"},
    "own region": {"region": "own_parts:Zoom"},
    "own generator": {"acquisition": None, "schedule": "own_parts:Evolution"},
}
RECIPES = [*bostrat.list_recipes(), *OUTSIDE]

UNIT = {"type": "real", "bounds": [0, 1]}
MIXED = {
    "rate": {"type": "real", "bounds": [1e-4, 1], "log": True},
    "a": UNIT,
    "b": {"type": "real", "bounds": [0, 1], "step": 0.05},
    "layers": {"type": "integer", "bounds": [1, 8]},
    "width": {"type": "ordinal", "values": [64, 128, 256]},
    "solver": {"type": "categorical", "values": ["adam", "sgd"]},
    "momentum": {"type": "real", "bounds": [0, 1], "when": {"solver": "sgd"}},
    "data": {"type": "fixed", "value": "digits"},
}
TABLE = [{"a": a / 10, "b": b / 10} for a in range(11) for b in range(11) if (a * 7 + b * 3) % 4 == 0]
BELIEF = {"deviation": 1, "lengthscale": 2}
ROOMY_SAFETY = {
    "outcome_constraints": ["load <= 9"],
    "safety": {"start": [], "prior": {"loss": BELIEF, "load": BELIEF | {"mean": 1}}},
}
SQUARE = {"a": UNIT, "b": UNIT}
SOLVENTS = ["O", "CO", "CCO", "Cc1ccccc1"]


def in_square(params):
    return 0 <= params["a"] <= 1 and 0 <= params["b"] <= 1


# Each is a problem, and an independent check on a suggestion.
SPACES = {
    "mixed": (
        {"parameters": MIXED, "constraints": ["a + b <= 1.2", "layers * width <= 1024"]},
        lambda p: (
            1e-4 <= p["rate"] <= 1
            and p["b"] == round(round(p["b"] * 20) / 20, 2)
            and p["a"] + p["b"] <= 1.2 + 1e-12
            and type(p["layers"]) is int
            and p["width"] in (64, 128, 256)
            and p["layers"] * p["width"] <= 1024
            and ("momentum" in p) == (p["solver"] == "sgd")
            and p["data"] == "digits"
        ),
    ),
    "sparse mixture": (
        {
            "parameters": dict.fromkeys("abcd", UNIT),
            "constraints": ["a + b + c + d == 1", "nonzero(a, b, c, d) <= 2"],
        },
        lambda p: (
            abs(sum(p[name] for name in "abcd") - 1) < 1e-9 and sum(p[name] != 0 for name in "abcd") <= 2
        ),
    ),
    "table": (
        {"parameters": SQUARE, "candidates": TABLE},
        lambda p: {"a": p["a"], "b": p["b"]} in TABLE,
    ),
    "noisy outcome constraint": (
        {"parameters": SQUARE, "outcome_constraints": ["load <= 0.6"], "noise": 0.01},
        in_square,
    ),
    "nothing feasible": ({"parameters": SQUARE, "outcome_constraints": ["load <= -0.5"]}, in_square),
    "target": ({"parameters": SQUARE, "objectives": {"loss": {"target": 0.2}}}, in_square),
    "declared outcomes": (
        {
            "parameters": {"a": UNIT | {"default": 0.2}, "b": UNIT},
            "outcomes": {"loss": {"bounds": [0, None]}, "load": {"log": True}, "fine": {"type": "binary"}},
            "outcome_constraints": ["load <= 1.2", "fine"],
            "start": [{"b": 0.5}],
        },
        in_square,
    ),
    "formula": (
        {
            "parameters": SQUARE,
            "outcomes": {"total": {"formula": "loss + load * price"}, "price": {"formula": "1 + a"}},
            "objectives": {"total": "minimize"},
            "outcome_constraints": ["price <= 1.9"],
        },
        lambda p: in_square(p) and p["a"] <= 0.9 + 1e-12,
    ),
    "hunch, context and stock": (
        {
            "parameters": {
                "a": UNIT | {"default": 0.2, "confidence": "high"},
                "b": UNIT,
                "c": UNIT | {"context": True},
            },
            "batch_constraints": ["mean(b) <= 0.3"],
        },
        lambda p: in_square(p) and p["c"] == 0.5,
    ),
    "tolerance": ({"parameters": {"a": UNIT | {"tolerance": 0.05}, "b": UNIT}}, in_square),
    "orders, lists, molecules and a threshold": (
        {
            "parameters": SQUARE
            | {
                "order": {"type": "permutation", "values": list("stuvwxyz")},
                "hidden": {"type": "categorical", "values": [[64, 64], [128]]},
                "solvent": {"type": "categorical", "values": SOLVENTS, "descriptors": "smiles"},
                "coolant": UNIT | {"when": "a > 0.4"},
            }
        },
        lambda p: (
            sorted(p["order"]) == list("stuvwxyz")
            and p["hidden"] in ([64, 64], [128])
            and p["solvent"] in SOLVENTS
            and ("coolant" in p) == (p["a"] > 0.4)
        ),
    ),
    "shared": ({"parameters": {"a": UNIT, "b": UNIT | {"shared": True}}}, in_square),
}

DECLARING = ("declared outcomes", "formula", "hunch, context and stock", "tolerance")

# Each is a goal for `slope`, and the range of `a` that serves it. Without the goal, the best `a` is 1.
GOALS = {
    "outcome constraint": ({"outcome_constraints": ["load <= 0.3"], "noise": 0.01}, (0, 0.3)),
    "nothing feasible": ({"outcome_constraints": ["load <= -0.05"]}, (0, 0)),
    "target": ({"objectives": {"loss": {"target": 0.6}}}, (0.4, 0.4)),
}
NEAR = 0.15
LATTICE = [{"a": (at + 0.5) / 13, "b": (at * 5 % 13 + 0.5) / 13} for at in range(13)]


def evaluate(params):
    a, b = params["a"], params["b"]
    bias = (1 - params.get("epochs", 9) / 9) * a
    loss = (a - 0.3) ** 2 + math.sin(3 * b) / 4 + bias
    return {"loss": loss, "gain": a - b * b, "load": a + b * b, "fine": a < 0.8}


def slope(params):
    a, b = params["a"], params["b"]
    return {"loss": 1 - a + math.sin(9 * b) / 20, "gain": math.sin(9 * b), "load": a}


def request(recipe):
    return {"name": "logei", **OUTSIDE[recipe]} if recipe in OUTSIDE else {"name": recipe}


@functools.cache
def strategy_of(recipe):
    slots = request("logei" if recipe == "auto" else recipe)
    return bostrat.Strategy.from_recipe(slots.pop("name"), **slots).loaded(True)


def serves(recipe, problem):
    return recipe == "auto" or not strategy_of(recipe).objection(problem)


def needs(recipe):
    return {trait for part in strategy_of(recipe).filled.values() for trait in part.requires}


def problem_for(recipe, space, fields=None):
    """The space, or else `fields`, with whatever the recipe cannot do without."""
    fields = {"objectives": {"loss": "minimize"}, **(fields or SPACES[space][0])}
    if Trait.SEVERAL_OBJECTIVES in needs(recipe):
        fields["objectives"] = fields["objectives"] | {"gain": "maximize"}
    if Trait.WEIGHTS in needs(recipe):
        fields["objectives"] = fields["objectives"] | {"gain": {"goal": "maximize", "weight": 0.01}}
    if Trait.EXPLORE in needs(recipe) and space != "target":
        fields["objectives"] = dict.fromkeys(fields["objectives"], "explore")
    if Trait.COMPARED in needs(recipe) and "outcome_constraints" not in fields and space != "target":
        fields["objectives"] = {"loss": "compare"}
    if Trait.SAFETY in needs(recipe) and space not in ("target", "nothing feasible", *DECLARING):
        fields = {"noise": "none"} | fields | ROOMY_SAFETY
    if recipe in ("ei-per-cost", "pbgi"):
        fields["cost"] = "1 + a"
    if Trait.FIDELITY in needs(recipe):
        fields["parameters"] = fields["parameters"] | {
            "epochs": {"type": "integer", "bounds": [1, 9], "fidelity": 9}
        }
        fields["cost"] = "epochs"
        if "candidates" in fields:
            fields["candidates"] = [row | {"epochs": epochs} for row in TABLE for epochs in (1, 3, 9)]
    return bostrat.Problem.from_dict(fields)


def quick(recipe):
    options = request(recipe) | {
        "initial": 6,
        "raw_samples": 64,
        "restarts": 2,
        "iterations": 5,
        "fit_iterations": 10,
    }
    if isinstance(strategy_of(recipe).model, SaasGP):
        options |= {"warmup": 4, "draws": 4, "thinning": 2}
    settings = {
        option for part in strategy_of(recipe).to_dict().values() if isinstance(part, dict) for option in part
    }
    options |= {option: 2 for option in ("chains", "chain_steps", "generations") if option in settings}
    return options


def opening(study):
    """Results out of order, a failure, and a trial left pending."""
    left, failed, *others = study.ask(9)
    for trial in reversed(others):
        report(study, trial, beside=others[0] if trial != others[0] else others[1])
    study.fail(failed, "crashed")
    if study.choice.strategy.name == "bope":
        study.compare(*others[:2])
    if study.choice.strategy.name == "multitask" and not study.problem.formulas:
        study.borrow([trial.params | {"loss": 2 * evaluate(trial.params)["loss"]} for trial in others[1:]])
    return left


def report(study, trial, beside):
    """A result, or else a comparison with another trial."""
    if study.problem.compared:
        study.compare(*sorted([trial, beside], key=lambda each: evaluate(each.params)["loss"]))
    else:
        study.tell(trial.id, evaluate(trial.params), params=dict.fromkeys(trial.assumed, 0.5))


def ending(study, left):
    trials = study.ask(2)
    report(study, left, beside=study.trial(2))
    return trials + study.ask(1)


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_campaign_is_valid_resumes_and_replays(recipe, tmp_path):
    record, copy = tmp_path / "run.jsonl", tmp_path / "copy.jsonl"
    study = bostrat.Study(problem_for(recipe, "mixed"), quick(recipe), seed=1, record=record)
    left = opening(study)
    shutil.copy(record, copy)
    unbroken = ending(study, left)

    points = [trial.params for trial in study.trials]
    assert len(points) == 12
    assert all(map(SPACES["mixed"][1], points))
    assert all(one != other for one, other in itertools.combinations(points, 2))
    assert study.fallbacks == []
    assert ending(bostrat.Study.load(copy, trust=recipe in OUTSIDE), left) == unbroken
    assert bostrat.replay(record, trust=recipe in OUTSIDE).ok


@pytest.mark.parametrize("space", [space for space in SPACES if space != "mixed"])
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_problem_is_served_or_refused_with_alternatives(recipe, space):
    problem = problem_for(recipe, space)
    if not serves(recipe, problem):
        with pytest.raises(bostrat.BostratError, match=r"cannot serve this problem.*These can: auto, sobol"):
            study = bostrat.Study(problem, request(recipe))
            if recipe in OUTSIDE:  # its parts are imported at the first ask
                study.ask()
        return
    study = bostrat.Study(problem, quick(recipe), seed=2)
    opening(study)
    batch = study.ask(3)

    assert len(batch) == 3
    assert all(SPACES[space][1](trial.params) for trial in study.trials)
    assert all(one.params != other.params for one, other in itertools.combinations(batch, 2))
    assert study.fallbacks == []
    if study.problem.batch_constraints:
        assert sum(trial.params["b"] for trial in batch) <= 0.9 + 1e-12
    if space == "shared":
        assert len({trial.params["b"] for trial in batch}) == 1


def aiming_at(recipe, goal):
    return problem_for(recipe, goal, {"parameters": SQUARE} | GOALS[goal][0])


def miss(goal, params):
    low, high = GOALS[goal][1]
    return max(low - params["a"], params["a"] - high, 0)


def typical_miss(recipe, goal, problem):
    """The median over the points that the recipe chooses in the light of results."""
    study = bostrat.Study(problem, quick(recipe), seed=5)
    if isinstance(strategy_of(recipe).schedule, Hyperband):  # it chooses only a bracket's winner
        for _ in range(9 + 3 + 1):
            (trial,) = study.ask()
            study.tell(trial, slope(trial.params))
        chosen = [trial for trial in study.trials if problem.at_target(trial.params)]
    else:
        study.add(row | problem.fidelities | slope(row) for row in LATTICE)
        chosen = study.ask(3)
    assert study.fallbacks == []
    return statistics.median(miss(goal, trial.params) for trial in chosen)


def steers(recipe):
    """Under safety limits a constraint is a wall and not a goal, which has tests of its own."""
    strategy = strategy_of(recipe)
    return bool(strategy.acquisition or strategy.schedule) and Trait.SAFETY not in needs(recipe)


@pytest.mark.parametrize(
    ("recipe", "goal"),
    [
        (recipe, goal)
        for recipe, goal in itertools.product(filter(steers, RECIPES), GOALS)
        if serves(recipe, aiming_at(recipe, goal))
    ],
)
def test_a_recipe_steers_by_outcome_constraints_and_targets(recipe, goal):
    assert typical_miss(recipe, goal, aiming_at(recipe, goal)) < NEAR


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("recipe", ["auto", "turbo", "parego", "tpe", "hyperband"])
def test_a_recipe_misses_a_goal_that_is_withheld(recipe, goal):
    """So the test above can fail."""
    assert typical_miss(recipe, goal, problem_for(recipe, goal, {"parameters": SQUARE})) > 2 * NEAR


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("recipe", ["sobol", "lhs", "random"])
def test_without_a_model_the_goal_still_decides_the_best(recipe, goal):
    study = bostrat.optimize(slope, aiming_at(recipe, goal), recipe, seed=5, budget=24)
    if goal == "nothing feasible":
        with pytest.raises(bostrat.BostratError, match="no result is known to be feasible"):
            study.best()
    else:
        assert study.best().params["a"] == pytest.approx(GOALS[goal][1][1], abs=NEAR)
        assert miss(goal, study.best().params) < (NEAR if goal == "target" else 0.01)


# Neither a comparison nor a change of the safety limits can follow this course; their own tests cover them.
@pytest.mark.parametrize(
    "recipe", [name for name in RECIPES if not needs(name) & {Trait.COMPARED, Trait.SAFETY}]
)
def test_a_campaign_outlives_gaps_early_stops_and_an_amendment(recipe):
    fields = problem_for(recipe, "mixed").to_dict() | {"constraints": []}
    study = bostrat.Study(fields, quick(recipe), seed=4)
    stopped, partial, *others = study.ask(9)
    for trial in others:
        result = evaluate(trial.params)
        execution = Execution(curve=[(1, result["loss"] + 1), (2, result["loss"])])
        if trial.id % 2:
            del result["load"]
        study.tell(trial, result, execution=execution)
    study.stop(stopped, Execution(curve=[(1, 3)]))
    fields["cost"] = "seconds"
    fields["parameters"] |= {
        "a": {"type": "fixed", "value": 0.25},
        "solver": {"type": "categorical", "values": ["sgd", "lion"]},
    }
    constrained = fields | {"outcome_constraints": ["load <= 0.9"]}
    slow = isinstance(strategy_of(recipe).model, SaasGP)  # each output compiles a sampler of its own
    served = serves(recipe, bostrat.Problem.from_dict(constrained))
    study.amend(constrained if served and not slow else fields)
    study.tell(partial, {"gain": 9, "seconds": 1}, partial=True)
    (late,) = study.ask()

    assert late.params["a"] == 0.25
    assert late.params["solver"] in ("sgd", "lion")
    assert study.fallbacks == []


@pytest.mark.parametrize("recipe", RECIPES)
def test_pending_and_failed_points_are_never_suggested_again(recipe):
    fields = problem_for(recipe, "table").to_dict() | {"candidates": None}
    grid = {"type": "real", "bounds": [0, 1], "step": 0.5}
    fields["parameters"] |= {"a": grid, "b": grid | {"step": 0.25}}
    if "epochs" in fields["parameters"]:
        fields["parameters"]["epochs"] = {"type": "ordinal", "values": [9], "fidelity": 9}
    study = bostrat.Study(fields, quick(recipe), seed=3)
    opening(study)
    left = 5 if study.problem.safety else 6  # one point lies nearest the failure, and so is not safe
    assert len(study.ask(8)) == left
    assert len({(trial.params["a"], trial.params["b"]) for trial in study.trials}) == 9 + left
    with pytest.raises(bostrat.SpaceExhausted):
        study.ask()

"""Problems are plain data, and every mistake in one is named."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from bostrat import Categorical, Integer, Objective, Problem, Real, SpecError

X = {"type": "real", "bounds": [0, 1]}
KIND = {"type": "categorical", "values": ["adam", "sgd"]}
BASE = {"parameters": {"x": X, "kind": KIND}, "objectives": {"loss": "minimize"}}


def with_z(kind="real", **fields):
    return {"parameters": BASE["parameters"] | {"z": {"type": kind, **fields}}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"objectives": {"loss": None}}, "objectives.loss: say which way"),
        ({"objectives": {"loss": "minimze"}}, "did you mean 'minimize'"),
        ({"objectives": {"x": "minimize"}}, "objectives.x: the name 'x' is blank or already in use"),
        ({"objectives": {"y": "minimize", "y_sd": "minimize"}}, "gives the noise of 'y'"),
        ({"outcome_constraints": ["status <= 1"]}, "already in use"),
        ({"outcome_constraints": ["x <= 1"]}, "move it to `constraints`"),
        ({"outcome_constraints": ["mass == 1"]}, "must use <= or >="),
        ({"constraints": ["xx <= 1"]}, "constraints.0: unknown name 'xx'; did you mean 'x'"),
        ({"constraints": ["kind == 'adan'"]}, "did you mean 'adam'"),
        ({"constraints": ["kind == x + 1"]}, "cannot equal a formula"),
        ({"constraints": ["x + 1"]}, "not a comparison"),
        ({"budjet": 3}, "did you mean 'budget'"),
        ({"budget": True}, "budget: expected a number"),
        ({"cost_budget": 3}, "needs `cost`"),
        ({"noise": -1}, "0 or more"),
        ({"noise": {"los": 1}}, "did you mean 'loss'"),
        ({"candidates": [{"x": 0.5}]}, "candidates.0.kind: no value was given"),
        ({"candidates": [{"x": 2, "kind": "sgd"}]}, "no row is allowed"),
        ({"parameters": {"x": {"type": "fixed", "value": 1}}}, "nothing can vary"),
        (with_z(bounds=[1, 0]), "parameters.z.bounds: the lower bound 1"),
        (with_z(bounds=[0, np.inf]), "finite"),
        (with_z(bounds=[0, 1], log=True), "positive bounds"),
        (with_z(bounds=[0, 1], step=2), "leaves one value"),
        (with_z(bounds=[1e15, 1e15 + 1], step=0.01), "too fine"),
        (with_z("integer", bounds=[1, 9], fidelity=True), "fidelity: expected a number"),
        (with_z("integer", bounds=[1, 9], fidelity=10), "did you mean 9"),
        (with_z("ordinal", values=[1, 2], fidelity=True), "the value that counts"),
        (with_z("ordinal", values=[1, 3, 2]), "out of order"),
        (with_z("categorical", values={"a", "b"}), "write a list"),
        (with_z("categorical", values=["a", "a"]), "listed twice"),
        (
            with_z("categorical", values=list("abcdef"), descriptors={"d": [1, 2, 1, 3, 3, 3]}),
            "'a' and 'c' have the same descriptors, as do 'd' and 'e' and 'f';",
        ),
        (with_z(bounds=[0, 1], when={"kind": "sdg"}), "did you mean 'sgd'"),
        (with_z(bounds=[0, 1], when={"x": 1}), "give it a step"),
        (with_z("integer", bounds=[0, 4], step=2, when={"z": 1}), "z is never 1"),
        (with_z("integer", bounds=[0, 4], when={"z": 1}), "cycle"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises(SpecError) as caught:
        Problem.from_dict(BASE | change)
    assert message in str(caught.value)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_typed_constructors_take_numpy_and_equal_the_dict():
    typed = Problem(
        parameters={
            "x": Real(bounds=np.array([0, 1])),
            "kind": Categorical(values=np.array(["adam", "sgd"])),
        },
        objectives={"loss": Objective(goal="minimise")},
        budget=np.int64(5),
    )
    plain = Problem.from_dict(BASE | {"budget": 5})
    for problem in (typed, plain):
        problem.space.encode([{"x": 0, "kind": "sgd"}])  # fills caches, which equality must overlook
    assert typed == plain == Problem.from_dict(json.loads(json.dumps(typed.to_dict())))
    assert typed != Problem.from_dict(BASE)
    with pytest.raises(SpecError, match="by name"):
        Integer((1, 2))


def test_a_table_keeps_its_distinct_allowed_rows():
    table = pd.DataFrame({"x": [0.1, 0.1, 0.9, 2, 0.2], "kind": "sgd", "z": [2, 2, 2, 2, 3], "note": "n"})
    fields = with_z("integer", bounds=[0, 4], step=2) | {"candidates": table, "constraints": "x <= 0.5"}
    space = Problem.from_dict(BASE | fields).space
    assert space.decode(space.table) == [{"x": 0.1, "kind": "sgd", "z": 2}]


def test_outcomes_are_objectives_then_constraints_then_cost():
    problem = Problem.from_dict(BASE | {"outcome_constraints": "1 <= `mass (g)` * x <= 2", "cost": "seconds"})
    assert problem.measured == ("loss", "mass (g)", "seconds")

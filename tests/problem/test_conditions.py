"""A `when` with a threshold switches a parameter on for just the values that pass it."""

import numpy as np
import pytest

import bostrat
from bostrat import Problem, RecordError, SpecError

UNIT = {"type": "real", "bounds": [0, 1]}
PARENTS = {
    "layers": {"type": "integer", "bounds": [1, 4]},
    "heat": {"type": "real", "bounds": [-20, 80]},
    "size": {"type": "ordinal", "values": ["small", "medium", "large"]},
    "kind": {"type": "categorical", "values": ["<5", "sgd", "salt and pepper"]},
    "flag": {"type": "categorical", "values": [True, False]},
}


def problem(when, **parents):
    parameters = PARENTS | parents | ({"child": UNIT | {"when": when}} if when else {})
    return {"parameters": parameters, "objectives": {"y": "minimize"}}


@pytest.mark.parametrize(
    ("when", "is_on"),
    [
        ("layers >= 2", lambda p: p["layers"] >= 2),
        ({"layers": ">= 2"}, lambda p: p["layers"] >= 2),
        ({"layers": ["<2", 4]}, lambda p: p["layers"] in (1, 4)),
        ({"layers": "≥2 and <4"}, lambda p: p["layers"] in (2, 3)),
        ("2 < layers", lambda p: p["layers"] > 2),
        ("layers == 1 or layers > 3", lambda p: p["layers"] in (1, 4)),
        ("-5 <= heat < 2.5e1", lambda p: -5 <= p["heat"] < 25),
        ({"heat": "> 60", "layers": [2, 3]}, lambda p: p["heat"] > 60 and p["layers"] in (2, 3)),
        ("size >= 'medium' and kind == 'sgd'", lambda p: p["size"] != "small" and p["kind"] == "sgd"),
        ({"size": "< large"}, lambda p: p["size"] != "large"),
        ("kind != 'salt and pepper'", lambda p: p["kind"] != "salt and pepper"),
        ({"kind": "<5"}, lambda p: p["kind"] == "<5"),
        ("flag", lambda p: p["flag"]),
        ("not flag", lambda p: not p["flag"]),
        ("flag != false", lambda p: p["flag"]),
    ],
)
def test_a_parameter_exists_just_where_its_condition_holds(when, is_on):
    recorded = Problem.from_dict(problem(when)).to_dict()
    space = Problem.from_dict(recorded).space
    rows = space.decode(X := space.snap(np.random.default_rng(0).random((200, space.width))))
    expected = list(map(is_on, rows))

    assert 0 < sum(expected) < len(rows)
    assert ["child" in row for row in rows] == [space.is_on("child", row) for row in rows] == expected
    assert space.accept_rows({"child": 0.5} | row for row in rows) == rows
    np.testing.assert_allclose(space.encode(rows), X, atol=1e-12)


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("layrs >= 2", "when.layrs: unknown parameter; did you mean 'layers'"),
        ("layers > 4", "layers is never > 4"),
        ("2 < layers < 3", "layers is never"),
        ("heat > 80", "heat is never"),
        ({"heat": 40}, "write '>= 40', or give it a step"),
        ({"layers": ">= two"}, "a threshold needs a number"),
        ({"layers": ">= nan"}, "a threshold needs a number"),
        ({"kind": ">= sgd"}, "have no order"),
        ({"size": ">= medum"}, "did you mean 'medium'"),
        ("kind == sgd", "with text in quotes"),
        ("layers + 1 > 2", "compare each parameter with a value"),
        ("layers > 2 or heat > 5", "`or` joins only"),
        ("layers == 2 and layers > 1", "compared twice"),
        ("layers = 2", "write == for equality"),
    ],
)
def test_a_mistake_is_named_with_a_remedy(when, message):
    with pytest.raises(SpecError, match=message) as caught:
        Problem.from_dict(problem(when))
    assert caught.value.path[:3] == ("parameters", "child", "when")


def test_a_search_crosses_the_threshold_of_a_real_and_replays(tmp_path):
    parameters = {"heat": PARENTS["heat"], "coolant": UNIT | {"when": "heat > 40"}}
    fields = {"parameters": parameters, "objectives": {"y": "minimize"}}
    study = bostrat.Study(fields, seed=0, record=tmp_path / "r.jsonl")
    study.enqueue([{"heat": 40}, {"heat": 41}])
    for _ in range(16):
        (trial,) = study.ask()
        assert ("coolant" in trial.params) == (trial.params["heat"] > 40)
        study.tell(
            trial, (trial.params["heat"] / 60 - 1) ** 2 + (trial.params.get("coolant", 0.4) - 0.8) ** 2
        )
    assert study.best().observed < 0.01
    assert bostrat.replay(tmp_path / "r.jsonl").ok


def test_a_threshold_may_move_unless_that_changes_a_trial():
    study = bostrat.Study(problem("layers >= 3"), "sobol", seed=0)
    others = {"heat": 0, "size": "small", "kind": "sgd", "flag": True, "y": 1}
    study.add([others | {"layers": 1}, others | {"layers": 4, "child": 0.5}])
    assert study.amend(problem({"layers": ">= 3"})) == []
    assert study.amend(problem("layers >= 2"))
    with pytest.raises(RecordError, match="child"):
        study.amend(problem("layers < 2"))
    study.amend(problem(None, layers={"type": "fixed", "value": 1}))
    assert study.trials[1].params["child"] == 0.5
    assert not any("child" in trial.params for trial in study.ask(4))

"""A list is a value like any other, and users get lists of their own."""

import json

import numpy as np
import pandas as pd
import pytest

import bostrat
from bostrat import Categorical, Fixed, Ordinal, SpecError
from bostrat.problem import Space
from bostrat.problem.values import settings
from bostrat.run.checkpoints import CheckpointIndex

HIDDEN = {"type": "categorical", "values": [[64, 64], [128], [32, 32], []]}
UNIT = {"type": "real", "bounds": [0, 1]}


def problem(**fields):
    return {"parameters": {"hidden": HIDDEN, "x": UNIT}, "objectives": {"y": "minimize"}} | fields


def loss(params):
    return abs(sum(params["hidden"]) - 64) / 64 + (params["x"] - 0.3) ** 2


@pytest.mark.parametrize("given", [[64, 64], (64, 64), np.array([64, 64]), [64.0, 64], "[64, 64]", "[64,64]"])
@pytest.mark.parametrize("kind", [Categorical, Ordinal])
def test_a_list_is_read_in_any_form(kind, given):
    assert repr(kind(values=[(128,), (64, 64)]).accept(given)) == "[64, 64]"


def test_lists_may_nest_hold_text_and_stand_beside_other_values():
    values = [[["a", 1], [None]], ["relu", True], 64, [64], "none"]
    space = Space({"p": Categorical(values=values), "q": Fixed(value=[1, 2])})
    rows = space.accept_rows({"p": value} for value in values)
    assert space.decode(space.snap(space.encode(rows))) == [{"p": each, "q": [1, 2]} for each in values]
    assert len(set(map(settings, rows))) == len(values)
    for write in (str, json.dumps):
        assert space.accept({"p": write(values[1]), "q": "[1, 2]"}) == rows[1]


@pytest.mark.parametrize(
    ("values", "message"),
    [([[1, 2], (1, 2)], r"\[1, 2\] is listed twice"), ([[{"a": 1}], [2]], "values.0: .* is not text")],
)
def test_a_mistake_in_a_list_is_named(values, message):
    with pytest.raises(SpecError, match=message):
        Categorical(values=values)


def test_a_list_that_holds_itself_is_refused():
    (endless := []).append(endless)
    with pytest.raises(SpecError, match="nested at most"):
        Categorical(values=[endless])


def test_a_study_finds_the_best_list_and_keeps_it_from_a_careless_objective(tmp_path):
    def careless(params):
        result = loss(params)
        params["hidden"].append("output")
        return result

    study = bostrat.Study(problem(), seed=0, record=(record := tmp_path / "r.jsonl"))
    for _ in range(12):
        (trial,) = study.ask()
        study.tell(trial.id, careless(trial.params))
    study.best().params["hidden"].clear()

    assert study.best().params["hidden"] == [32, 32]
    assert all(type(each.params["hidden"]) is list for each in study.trials)
    assert all(each in HIDDEN["values"] for each in study.to_frame()["hidden"])
    assert bostrat.Study.load(record).trials == study.trials
    assert bostrat.replay(record).ok
    assert "[32, 32]" in bostrat.plots.slices(study).layout.xaxis.ticktext


def test_lists_serve_as_defaults_starts_switches_and_in_constraints():
    parameters = {
        "hidden": HIDDEN | {"default": (128,)},
        "x": UNIT,
        "skip": UNIT | {"when": {"hidden": [[64, 64], [32, 32]]}},
        "tied": UNIT | {"when": {"hidden": [64, 64]}},
    }
    rule = "hidden != '[32, 32]' or x >= 0.9"
    study = bostrat.Study(
        problem(parameters=parameters, constraints=rule, start=[{"hidden": []}]), "sobol", 0
    )
    study.enqueue({"hidden": [32, 32]})
    points = [trial.params for trial in study.ask(16)]

    assert [each["hidden"] for each in points[:3]] == [[128], [], [32, 32]]
    assert all(each["x"] >= 0.9 for each in points if each["hidden"] == [32, 32])
    assert all(("skip" in each) == (len(each["hidden"]) == 2) for each in points)
    assert all(("tied" in each) == (each["hidden"] == [64, 64]) for each in points)
    assert not study.add({"hidden": [32, 32], "x": 0, "skip": 0, "y": 1})[0].admissible


def test_a_table_of_candidates_may_hold_lists():
    rows = [{"hidden": [128], "x": 0.5}, {"hidden": [64, 64], "x": 0.25}]
    study = bostrat.Study(problem(candidates=pd.DataFrame(rows + rows)), seed=0)
    assert sorted((trial.params for trial in study.ask(3)), key=str) == rows


def test_a_list_may_be_retired_and_fixed():
    study = bostrat.Study(problem(), seed=0)
    study.add({"hidden": each, "x": 0.5, "y": len(each)} for each in HIDDEN["values"])
    study.amend(problem(parameters={"hidden": HIDDEN | {"values": [[128], [8, 8]]}, "x": UNIT}))
    assert [trial.admissible for trial in study.trials] == [False, True, False, False]
    assert all(trial.params["hidden"] in ([128], [8, 8]) for trial in study.ask(2))
    study.amend(problem(parameters={"hidden": {"type": "fixed", "value": [7]}, "x": UNIT}))
    assert study.ask()[0].params["hidden"] == [7]


def test_a_checkpoint_is_found_for_the_same_list():
    epochs = {"type": "integer", "bounds": [1, 9], "fidelity": 9}
    index = CheckpointIndex(
        bostrat.Problem.from_dict(problem(parameters={"hidden": HIDDEN, "epochs": epochs}))
    )
    for at, hidden in enumerate(HIDDEN["values"]):
        index.observe(bostrat.Trial(at, {"hidden": hidden, "epochs": 1}, "completed"))
    assert index.ancestors(bostrat.Trial(9, {"hidden": [128], "epochs": 9})) == [1]

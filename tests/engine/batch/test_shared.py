"""A shared setting is chosen for the whole plate: one that fills it, teaches something, and pays."""

import itertools

import numpy as np
import pytest

import bostrat

UNIT = {"type": "real", "bounds": [0, 1]}
HEAT = {"type": "real", "bounds": [40, 120], "step": 5, "shared": True}
OVENS = {"type": "ordinal", "values": [40, 70, 110], "shared": True}
LIGAND = {"type": "categorical", "values": list("abcdef")}


def study_of(parameters, recipe="auto", seed=0, record=None, **problem):
    problem = {"parameters": parameters, "objectives": {"y": "maximize"}} | problem
    return bostrat.Study(problem, recipe, seed=seed, record=record)


def run_plate(study, size, result):
    """The plate's one temperature."""
    plate = study.ask(size)
    assert len(plate) == size
    for trial in plate:
        study.tell(trial, result(trial.params))
    (heat,) = {trial.params["heat"] for trial in plate}
    return heat


def test_the_design_spreads_over_the_settings_that_have_room():
    rule = "heat <= 60 or ligand == 'a'"
    study = study_of({"heat": HEAT, "ligand": LIGAND}, "sobol", constraints=rule)
    study.add([{"heat": 40, "ligand": "a", "y": 0}])
    assert run_plate(study, 6, lambda _: 0) == 60


def bowl(params):
    return -(((params["heat"] - 105) / 40) ** 2) - (params["a"] - 0.3) ** 2 - (params["b"] - 0.6) ** 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("recipe", "size"), [("auto", 8), ("auto", 18), ("tpe", 12), ("turbo", 8)])
def test_the_second_plate_is_far_from_the_first(recipe, size, seed):
    study = study_of({"heat": HEAT, "a": UNIT, "b": UNIT}, recipe, seed)
    first, second = (run_plate(study, size, bowl) for _ in range(2))
    assert abs(first - second) >= 15


@pytest.mark.parametrize("seed", range(3))
def test_so_it_is_with_two_objectives(seed):
    study = study_of(
        {"heat": HEAT, "a": UNIT, "b": UNIT}, seed=seed, objectives={"y": "maximize", "z": "minimize"}
    )
    first, second = (run_plate(study, 8, lambda p: {"y": bowl(p), "z": p["a"]}) for _ in range(2))
    assert abs(first - second) >= 15


def test_plates_close_in_on_the_best_temperature_and_replay(tmp_path):
    study = study_of({"heat": HEAT, "a": UNIT, "b": UNIT}, record=tmp_path / "run.jsonl")
    heats = [run_plate(study, 6, bowl) for _ in range(6)]
    assert heats[-1] == pytest.approx(105, abs=5)
    assert study.fallbacks == []
    assert bostrat.replay(study.record).ok


def test_a_design_spreads_its_plates_over_the_temperatures():
    study = study_of({"heat": HEAT, "a": UNIT, "b": UNIT}, "sobol")
    heats = sorted(run_plate(study, 8, bowl) for _ in range(5))
    assert np.diff(heats).min() >= 10


def hotter_is_better(params):
    return params["heat"] / 10 + ord(params["ligand"]) + params["base"]


ROWS = [
    {"heat": heat, "ligand": ligand, "base": base}
    for heat, ligand, base in itertools.product([40, 70, 110], "abcdef", range(4))
    if base < {40: 4, 70: 2, 110: 1}[heat]
]
"""24, 12 and 6 wells."""
RULES = {"constraints": ["heat <= 40 or base <= 1", "heat <= 70 or base == 0"]}
SCREEN = {"heat": OVENS, "ligand": LIGAND, "base": {"type": "integer", "bounds": [0, 3]}}


@pytest.mark.parametrize(
    ("recipe", "limits"),
    [
        ("auto", RULES),
        ("auto", {"candidates": ROWS}),
        ({"name": "auto", "enumerate_up_to": 0}, RULES),
        ("sobol", RULES),
        ("tpe", RULES),
    ],
    ids=["listed", "table", "searched", "sobol", "tpe"],
)
def test_a_plate_is_full_while_some_temperature_can_fill_it_and_then_says_why_not(recipe, limits):
    study = study_of(SCREEN, recipe, **limits)
    assert sorted(run_plate(study, 8, hotter_is_better) for _ in range(4)) == [40, 40, 40, 70]
    assert len({tuple(trial.params.values()) for trial in study.trials}) == 32
    assert study.fallbacks == []

    assert [trial.params["heat"] for trial in study.ask(8)] == [110] * 6  # 70 has only four left
    ((_, note),) = study.fallbacks
    assert "6 of 8" in note
    assert "heat = 110" in note


def test_two_shared_parameters_are_held_and_both_varied():
    study = study_of({"heat": HEAT, "ligand": LIGAND | {"shared": True}, "a": UNIT, "b": UNIT})
    for _ in range(2):
        run_plate(study, 6, bowl)
    first, second = dict.fromkeys((trial.params["heat"], trial.params["ligand"]) for trial in study.trials)
    assert first[0] != second[0]
    assert first[1] != second[1]


def test_a_plate_that_safety_cuts_short_says_so():
    safety = {
        "start": [{"heat": 40, "ligand": "a"}, {"heat": 40, "ligand": "b"}],
        "prior": {
            name: {"deviation": 30, "lengthscale": {"heat": 0.1, "ligand": 0.1}} for name in ("y", "gas")
        },
    }
    study = study_of(
        {"heat": OVENS, "ligand": LIGAND}, outcome_constraints=["gas <= 10"], noise="none", safety=safety
    )
    assert len(study.ask(4)) == 2
    assert [note for _, note in study.fallbacks] == [
        "the batch has 2 of 4 points, as no more are known to be safe at heat = 40"
    ]

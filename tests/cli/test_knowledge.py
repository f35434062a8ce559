"""What the commands take and say where a problem declares what its user knows."""

import json
import sys
from pathlib import Path

import pytest

from bostrat.run.config import Config
from tests.cli.test_lab import as_json, bostrat
from tests.sheets.helpers import fill, load, save

UNIT = {"type": "real", "bounds": [0, 1]}
LOT = {"type": "categorical", "values": ["A", "007"], "context": True}
CONFIG, RECORD, PLATE = "c.yaml", "runs/c.jsonl", Path("plate.csv")
WEIGHTED = {
    "y": {"goal": "maximize", "weight": 3, "reference": 0, "ideal": 1},
    "z": {"goal": "minimize", "weight": 1, "reference": 1, "ideal": 0},
}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def configure(**fields):
    problem = {"parameters": {"x": UNIT}, "objectives": {"y": "maximize"}} | fields
    Path("line.py").write_text("def f(params): return {'y': params['x'], 'z': params['x']}")
    config = {"problem": problem, "recipe": "sobol", "seed": 0, "evaluate": {"function": "line.py:f"}}
    Path(CONFIG).write_text(json.dumps(config))
    return Config(CONFIG).open()


def test_settings_are_queued_from_words_or_a_sheet():
    alkene = {"type": "categorical", "values": ["C=C", "007", True]}
    configure(parameters={"Heat (°C)": UNIT, "alkene": alkene, "lot": LOT})
    assert as_json("enqueue", CONFIG, "heat (°C)=0.5", "alkene=C=C")["queued"] == [
        {"Heat (°C)": 0.5, "alkene": "C=C"}
    ]
    result = bostrat(
        "enqueue", CONFIG, save(Path("ideas.csv"), [["alkene", "haet"], ["007", 1], ["true", 1]])
    )
    assert "no parameter is named 'haet'" in result.stderr
    for word, expected in [
        ("alken=007", "did you mean 'alkene'?"),
        ("Heat (°C)=2", "error: Heat (°C): 2.0 is outside"),
        ("lot=A", "a context is not chosen"),
        ("missing.csv", "missing.csv"),
    ]:
        assert expected in bostrat("enqueue", CONFIG, word, code=1).stderr
    assert [row["alkene"] for row in as_json("status", RECORD)["queue"]] == ["C=C", "007", True]
    assert "trial 2: queued on request" in bostrat("suggest", CONFIG, "--out", PLATE, "-n", 3).stdout


def test_an_order_is_typed_and_shown_as_text():
    configure(
        parameters={"x": UNIT, "steps": {"type": "permutation", "values": ["mix", "dry"]}},
        budget=1,
        noise="none",
    )
    assert as_json("enqueue", CONFIG, "steps=dry > mix")["queued"] == [{"steps": ["dry", "mix"]}]
    assert "dry > mix" in bostrat("run", CONFIG).stdout
    assert "dry > mix" in bostrat("status", RECORD).stdout


def test_suggestions_and_answers_are_for_a_context():
    study = configure(parameters={"x": UNIT, "lot": LOT})
    study.add({"x": x / 5, "lot": "A", "y": x} for x in range(6))
    assert "Fill in each row's lot" in bostrat("suggest", CONFIG, "--out", "open.csv").stdout
    bostrat("suggest", CONFIG, "--out", PLATE, "--context", "lot=007")
    assert load(PLATE)[0]["lot"] == "007"
    assert "if it is new" in bostrat("suggest", CONFIG, "--out", PLATE, "--context", "lot=C", code=1).stderr
    assert "cannot be given here" in bostrat("best", RECORD, "--context", "x=1", code=1).stderr
    assert "Best: trial 5" in bostrat("best", RECORD, "--context", "lot=A").stdout
    said = bostrat("best", RECORD, "--context", "lot=007").stdout
    assert "tried in another context" in said
    assert "This is for the context lot = '007'." in said


def test_weights_give_one_answer_and_still_the_front():
    start = [{"x": x} for x in (0.25, 0.75, 0.99)]
    configure(objectives=WEIGHTED, noise="none", start=start, budget=3)
    desirability = 0.75**0.75 * 0.25**0.25
    result = bostrat("run", CONFIG)
    assert f"best desirability so far {desirability:.3g}, 3 on the front" in result.stderr
    assert "Best: trial 1" in result.stdout
    assert f"Its desirability is {desirability:.3g}" in result.stdout
    assert "The front" in result.stdout
    best = as_json("run", CONFIG)["best"]
    assert (best["id"], best["desirability"], len(best["front"])) == (1, pytest.approx(desirability), 3)
    assert [each["id"] for each in as_json("status", RECORD)["best_observed"]] == [1, 0, 2]


def test_the_answer_is_held_against_the_baseline():
    configure(parameters={"x": UNIT | {"default": 0.25}}, noise="none", start=[{"x": 0.75}], budget=2)
    result = bostrat("run", CONFIG)
    assert "best y so far 0.75, baseline 0.25" in result.stderr
    assert "(trial 0), the predicted y is 0.5 better (0.75 instead of 0.25)" in result.stdout
    assert as_json("best", RECORD)["gain"] == 0.5
    assert as_json("status", RECORD)["baseline"]["id"] == 0


def test_a_bound_is_shown_as_typed_and_a_tolerance_is_named():
    configure(parameters={"x": UNIT | {"tolerance": 0.01}}, start=[{"x": x} for x in (0.1, 0.5, 0.9)])
    bostrat("suggest", CONFIG, "--out", PLATE, "-n", 3)
    told = bostrat("tell", CONFIG, fill(fill(PLATE, "y", [10, 50, "> 95"]), "seen", ["oil"]))
    assert "Kept as notes: seen" in told.stdout
    assert "> 95" in bostrat("status", RECORD).stdout
    said = bostrat("best", RECORD).stdout
    assert "Observed y: > 95" in said
    assert "averages over the tolerance of x ± 0.01" in said


def test_an_exploration_says_how_well_the_model_predicts():
    configure(objectives={"y": "explore"}, budget=9)
    result = bostrat("run", CONFIG)
    assert "best" not in result.stderr
    assert "results of y fall in their 95% intervals" in result.stdout
    assert "No point is best" in bostrat("status", RECORD).stdout
    assert "drop --optimum" in bostrat("best", RECORD, "--optimum", code=1).stderr


def test_an_exploration_lists_the_settings_that_meet_the_constraints():
    start = [{"x": x} for x in (0.1, 0.7, 0.9)]
    configure(objectives={}, outcome_constraints=["y >= 0.5"], noise="none", start=start, budget=3)
    assert "2 within the constraints" in bostrat("run", CONFIG).stderr
    assert [each["id"] for each in as_json("best", RECORD)["feasible"]] == [1, 2]
    assert [each["id"] for each in as_json("status", RECORD)["best_observed"]] == [1, 2]

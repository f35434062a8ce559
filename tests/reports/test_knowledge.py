"""The report and the figures of a problem that declares what its user knows."""

import html

import pytest

import bostrat
from bostrat import plots
from tests.reports.test_report import NASTY, PLAIN, UNIT, titles

LOT = {"type": "categorical", "values": ["A", "B"], "context": True}
WEIGHTED = {"y": {"goal": "minimize", "weight": 2}, "z": "minimize"}
MODEL = ["Predicted", "What", "Each"]
ALONE = ["Progress", "Predicted", *MODEL, "Settings"]
DECLARED = {
    "weights": ({"objectives": WEIGHTED}, "Its desirability is", ["The", *MODEL * 2, "Settings"]),
    "context": ({"parameters": PLAIN["parameters"] | {"lot": LOT}}, "This is for the context lot", ALONE),
    "tolerance": (
        {"parameters": {"a": UNIT | {"tolerance": 0.05}, "b": UNIT}},
        "tolerance of a ± 0.05",
        ALONE,
    ),
    "baseline": ({"parameters": dict.fromkeys("ab", UNIT | {"default": 0})}, "Against the baseline", ALONE),
    "formula": (
        {"objectives": {"net": "minimize"}, "outcomes": {"net": {"formula": "y + a"}}},
        "Expected net",
        ALONE,
    ),
    "binary": (
        {"objectives": {"clear": "maximize"}, "outcomes": {"clear": {"type": "binary"}}},
        "Expected clear (the chance of a pass)",
        ["Progress", "Predicted", "Predicted", "Settings"],
    ),
    "map": ({"objectives": {"y": "explore"}}, "results of y fall in their 95% intervals", ALONE),
    "region": (
        {"objectives": {}, "outcome_constraints": ["z <= 0.5"]},
        "meet the outcome constraints",
        ALONE,
    ),
}


def measured(**fields):
    study = bostrat.Study(PLAIN | fields, "sobol", 0)
    points = [(i / 11, i * 5 % 12 / 11, "AB"[i % 2]) for i in range(12)]
    study.add(
        {"a": a, "b": b, "lot": lot, "y": 7 + (a - 0.3) ** 2 + (b - 0.6) ** 2, "z": 1 - a, "clear": a > 0.4}
        for a, b, lot in points
    )
    return study


@pytest.mark.slow
@pytest.mark.parametrize("name", DECLARED)
def test_the_report_suits_the_declaration(name, tmp_path):
    fields, answer, expected = DECLARED[name]
    text, found = titles(measured(**fields), tmp_path)
    assert answer in text.partition("Can the model be trusted")[0]
    assert found == expected


def test_the_table_has_results_as_typed_and_notes_as_text(tmp_path):
    study = bostrat.Study(PLAIN | {"outcomes": {"y": {"words": {"n.d.": "<0.05"}}}}, "sobol", 0)
    study.add([{"a": 0, "b": 0, "y": "n.d.", NASTY: NASTY}, {"a": 1, "b": 1, "y": ">3"}])
    text, _ = titles(study, tmp_path)
    assert "which measured n.d." in text
    table = text.partition("<h2>Trials")[2]
    assert "<td>n.d.<" in table
    assert "<td>&gt;3<" in table
    assert html.unescape(table).count(NASTY) == 2
    assert "<img" not in text
    assert plots.progress(study).data[0].marker.symbol == ("triangle-down", "triangle-up")


def test_a_slice_of_a_formula_is_that_formula():
    outcomes = {"price": {"formula": "10 * a"}}
    study = measured(objectives={"price": "minimize", "y": "minimize"}, outcomes=outcomes)
    line = plots.slices(study, "price", ["a"]).data[1]
    assert line.y == pytest.approx([10 * x for x in line.x])
    assert min(plots.slices(study, "y", ["a"]).data[1].y) > 6
    with pytest.raises(bostrat.BostratError, match="'price' is a formula"):
        plots.importance(study, "price")


@pytest.mark.slow
@pytest.mark.parametrize("items", ["abc", "abcdef"])
def test_orders_lists_and_thresholds_are_drawn(items, tmp_path):
    parameters = {
        "steps": {"type": "permutation", "values": list(items)},
        "layers": {"type": "categorical", "values": [[64], [64, 64]]},
        "depth": {"type": "integer", "bounds": [1, 4]},
        "rate": UNIT | {"when": "depth >= 2"},
    }
    study = bostrat.Study(PLAIN | {"parameters": parameters}, "sobol", 0)
    for trial in study.ask(12):
        study.tell(
            trial, trial.params["steps"].index("a") + len(trial.params["layers"]) + trial.params["depth"]
        )
    text, found = titles(study, tmp_path)
    assert found == ALONE
    assert html.escape(" > ".join(study.best().params["steps"])) in text.partition("Can the model")[0]


def test_no_figure_of_an_exploration_calls_a_result_best():
    study = measured(objectives={"y": "explore", "z": "explore"})
    assert [trace.name for trace in plots.progress(study).data] == ["results"]
    assert "darker is higher" in plots.parallel(study).layout.title.text
    for draw in (plots.front, lambda each: plots.compare({"one": each})):
        with pytest.raises(bostrat.BostratError, match="when you explore"):
            draw(study)

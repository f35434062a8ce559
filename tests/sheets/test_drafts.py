"""A draft has as parameters what was set, in the steps that were used, and asks about the rest."""

import random

import pytest
from ruamel.yaml import YAML

from bostrat import Study, sheets
from tests.sheets.helpers import refusal, save

HEATS = [35, 80, 55, 35, 65, 80, 50, 70]


@pytest.fixture
def draft(tmp_path):
    def from_columns(top=(), **columns):
        """The sheet must also be one that the draft's study can be told."""
        rows = zip(*columns.values(), strict=True)
        path = save(tmp_path / "a.csv", [[title.replace("_", " ") for title in columns], *top, *rows])
        found = sheets.draft(path, {"y": "maximize"})
        study = Study(YAML(typ="safe").load(found.text)["problem"], "sobol", 0)
        sheets.tell(study, path)
        assert all(trial.admissible for trial in study.trials)
        return found

    return from_columns


@pytest.mark.parametrize(
    ("numbers", "bounds", "step"),
    [
        (HEATS, [35, 80], 5),
        ([0.25, 1.5, 2.75, 1], [0.25, 2.75], 0.25),
        ([0.1 + 0.2, 0.7, 1.4], [0.3, 1.4], 0.1),
        ([-12.5, 3.1, 40], [-12.5, 40], 0.1),
        ([60, 120], [60, 120], 10),
        ([60, 70], [60, 70], 1),
        ([20.123456789, 95.987654321, 51.5555555], [20.12, 95.99], 0.01),
        ([2e-6, 3e-4, 1e-5, 0.05], [2e-6, 0.05], 2e-6),
    ],
)
def test_a_range_has_the_step_that_the_data_show(draft, numbers, bounds, step):
    spec = draft(x=numbers, y=range(len(numbers))).parameters["x"]
    assert (spec["bounds"], spec["step"]) == (bounds, step)


@pytest.mark.parametrize("labels", [["from", "to", "by"], ["min", "max", "step"], ["", "", ""]])
def test_rows_of_limits_give_no_bounds(draft, labels):
    top = [[label, number, ""] for label, number in zip(labels, [0, 200, 1], strict=True)]
    found = draft(top, note=[""] * 8, heat=HEATS, y=range(8))
    assert found.parameters["heat"]["bounds"] == [35, 80]


def test_a_category_may_be_named_like_a_summary(draft):
    found = draft(pooling=["first", "mean", "max", "first"] * 2, heat=HEATS, y=[3, 9, 4, 1, 7, 2, 8, 5])
    assert (found.parameters["pooling"]["values"], found.notes) == (["first", "max", "mean"], [])


def test_planned_rows_give_bounds(draft):
    assert draft(heat=[*HEATS, 100], y=[*range(8), "pending"]).parameters["heat"]["bounds"] == [35, 100]


def test_rows_of_types_and_units_are_no_data(draft):
    top = [["string", "float", "float"], ["", "°C", "%"]]
    found = draft(top, base=["A", "B"] * 4, heat=HEATS, y=range(8))
    assert (found.parameters["base"]["values"], found.parameters["heat"]["bounds"]) == (["A", "B"], [35, 80])


@pytest.mark.parametrize(
    "columns",
    [
        {"order": range(101, 109), "heat": HEATS, "y": range(8)},
        {"order": [3, 1, 8, 2, 5, 7, 4, 6], "heat": HEATS, "y": range(8)},
        {"order": ["-", "n/a", 1, 2, 3, 4, 5, 6], "heat": HEATS, "y": range(8)},
        {"heat": HEATS, "y": range(8), "haze": [1, 1, 2, "-", 1, ">3", 1, 2]},
        {"order": range(31, 36), "heat": HEATS[:5], "y": range(5)},
        {"page": [f"KL-{n:02}" for n in range(8)], "heat": HEATS, "y": range(8)},
        {"made": [f"2025-03-{10 + n // 2}" for n in range(8)], "heat": HEATS, "y": range(8)},
        {"heat": HEATS, "y": range(8), "look": ["clear", "dark"] * 4},
        {"heat": HEATS, "haze": [0, 0, 4, 0, 9, 4, 0, 9], "y": [0, 0, 1, 0, 2, 3, 0, 4]},
        {"heat": HEATS, "conversion_(%)": [9, 50, 31, 12, 40, 55, 28, 47], "y": range(8)},
    ],
)
def test_what_may_be_a_counter_or_a_result_is_asked_about(draft, columns):
    found = draft(**columns)
    (other,) = (title.replace("_", " ") for title in columns if title not in ("heat", "y"))
    assert (list(found.parameters), found.in_doubt) == (["heat"], [other])
    assert f"{other}: is it a setting?" in found.notes[-1]


def test_the_settings_of_a_random_design_are_all_parameters(draft):
    draw = random.Random(0).random
    columns = {name: [round(draw(), 3) for _ in range(20)] for name in "abcdey"}
    assert list(draft(**columns).parameters) == list("abcde")


@pytest.mark.parametrize("copies", [1, 2])
def test_a_name_and_its_code_are_one_parameter(draft, copies):
    names = {"acid_code": ["S1", "S2", "S3"] * copies, "acid": ["formic", "acetic", "oxalic"] * copies}
    found = draft(**names, heat=range(20, 20 + 30 * copies, 10), y=range(3 * copies))
    assert (list(found.parameters), found.left_out) == (
        ["acid", "heat"],
        {"acid code": "it follows from acid"},
    )


def test_descriptors_stay_with_their_category(draft):
    columns = {
        "acid": "BACBAC",
        "acid_no": [7, 4, 9] * 2,
        "pKa": [4.8, 3.8, 1.3] * 2,
        "protons": [1, 1, 2] * 2,
    }
    found = draft(**columns, heat=[20, 30, 40, 50, 60, 70], y=range(6))
    assert list(found.parameters) == ["acid", "heat"]
    assert found.parameters["acid"]["descriptors"] == {"pKa": [3.8, 4.8, 1.3], "protons": [1, 1, 2]}


@pytest.mark.parametrize(
    "columns",
    [
        {"acid": "ABCA", "pKa": [3.8, 4.8, 1.3, 3.8]},
        {"pKa": [3.8, 4.8, 3.8, 4.8], "acid": "ABAB"},
    ],
)
def test_what_may_be_a_descriptor_is_asked_about(draft, columns):
    found = draft(**columns, heat=[20, 50, 40, 70], y=range(4))
    assert (list(found.parameters), found.left_out) == (
        ["acid", "heat"],
        {"pKa": "it may only describe acid"},
    )


def test_descriptors_that_cannot_tell_categories_apart_are_left_out(draft):
    found = draft(acid="ABCABC", protons=[1, 1, 2] * 2, heat=[20, 30, 40, 50, 60, 70], y=range(6))
    assert ("descriptors" in found.parameters["acid"], list(found.left_out)) == (False, ["protons"])


def test_categories_that_lost_characters_are_not_merged(tmp_path):
    (path := tmp_path / "a.csv").write_bytes("colour,y\ngrün,1\ngrän,2\nrot,3\n".encode("cp850"))
    assert refusal(sheets.draft, path, {"y": "maximize"}).count("pass --encoding") == 2
    assert len(sheets.draft(path, {"y": "maximize"}, encoding="cp850").parameters["colour"]["values"]) == 3


def test_every_doubtful_setting_is_listed_but_no_result(tmp_path):
    rows = [["heat", "y"], [">200", 1], [20, "<1"], ["~30", 1], [40, 1], [50, 2]]
    message = refusal(sheets.draft, save(tmp_path / "a.csv", rows), {"y": "maximize"})
    assert [f"row {row}," in message for row in (2, 3, 4)] == [True, False, True]


@pytest.mark.parametrize("numbers", [range(10, 50, 10), range(100, 900, 100), range(510, 670, 10)])
def test_a_counter_in_tens_is_asked_about(draft, numbers):
    found = draft(order=numbers, heat=(HEATS * 2)[: len(numbers)], y=range(len(numbers)))
    assert (list(found.parameters), found.in_doubt) == (["heat"], ["order"])


def test_a_scan_in_tens_is_a_setting(draft):
    haze = [3.5, 1.2, 8.8, 4.1]
    assert list(draft(wait=range(10, 50, 10), y=range(4), haze=haze).parameters) == ["wait"]
    assert list(draft(heat=range(40, 80, 10), dose=haze, y=range(4)).parameters) == ["heat", "dose"]


@pytest.mark.parametrize("codes", [[1, 2, 3, 4], [7, 12, 30, 31]])
def test_the_descriptors_of_a_numbered_choice_are_asked_about(draft, codes):
    columns = {"acid": codes * 2, "pKa": [4.8, 3.8, 1.3, 2.2] * 2, "protons": [1, 1, 2, 3] * 2}
    found = draft(**columns, heat=[35, 80, 55, 40, 65, 75, 50, 70], y=range(8))
    assert (list(found.parameters), found.in_doubt) == (["acid", "heat"], ["pKa", "protons"])
    assert "make it categorical" in found.notes[0]


def test_bounds_in_a_response_do_not_stop_a_draft(draft):
    haze = ["<0.1", 0.4, "<0.1", "<0.1", 2, "<0.1", ">9", 0.3]
    found = draft(heat=HEATS, haze=haze, y=["<1", 5, ">95", 7, 20, "≤ 2", 3, 9])
    assert (list(found.parameters), found.in_doubt) == (["heat"], ["haze"])


def test_an_objective_of_passes_and_fails_is_binary(draft):
    assert "outcomes:\n    y: {type: binary}" in draft(heat=HEATS, y=["pass", "Fail"] * 4).text


def test_words_among_the_results_are_named(tmp_path):
    rows = [["heat", "y"], [20, "n.d."], [35, "failed"], [50, "<2"], [90, 4]]
    (note,) = sheets.draft(save(tmp_path / "a.csv", rows), {"y": "maximize"}).notes
    assert note == "y: give the meaning of 'n.d.' under outcomes.y.words"


def test_smiles_are_drafted_as_descriptors_only_in_a_comment(draft):
    found = draft(
        amine=["c1ccncc1", "CCN(CC)CC"] * 4, base=["KOH", "CO", "CO", "KOH"] * 2, heat=HEATS, y=range(8)
    )
    (hint,) = (line for line in found.text.splitlines() if "descriptors: smiles" in line)
    assert hint.strip().startswith("#")
    assert found.text.index("amine: {") < found.text.index(hint) < found.text.index("base: {")


def test_replicates_do_not_make_one_setting_describe_another(draft):
    found = draft(heat=HEATS[:3] * 3, wait=[2, 9, 4] * 3, y=range(9), haze=[n * n / 7 for n in range(9)])
    assert list(found.parameters) == ["heat", "wait"]

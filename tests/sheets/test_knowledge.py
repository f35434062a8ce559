"""Bounds, words, tests, formulas, contexts, notes and queued settings, into sheets and out again."""

import pytest
import xlsxwriter

from bostrat import Study, sheets
from tests.sheets.helpers import fill, load, refusal, save, store

HEAT = {"type": "real", "bounds": [10, 90]}
LOT = {"type": "categorical", "values": ["A", "B"], "context": True}
DAMP = {"type": "real", "bounds": [20, 80], "context": True}
SHAPES = {
    "heat": HEAT | {"step": 10},
    "steps": {"type": "permutation", "values": ["mix", "stir", "dry"]},
    "layers": {"type": "categorical", "values": [[64], [64, 64], ["é"]]},
    "wait": HEAT | {"when": "heat >= 50"},
}


def study_of(parameters=None, outcome="yield", **more):
    problem = {"parameters": {"heat": HEAT, **(parameters or {})}, "objectives": {outcome: "maximize"}}
    return Study(problem | more, "sobol", 0)


def results(study, name="yield"):
    return [(trial.values.get(name), trial.censored.get(name)) for trial in study.trials]


@pytest.fixture
def sheet(tmp_path):
    return lambda *rows, name="a.csv": save(tmp_path / name, rows)


@pytest.fixture(params=["all.csv", "all.xlsx"])
def exported(request, tmp_path):
    def rows_of(study):
        """Telling an export changes nothing, so that it can be written again."""
        before = study.trials
        sheets.export(study, path := tmp_path / request.param)
        told = sheets.tell(study, path)
        assert (study.trials, told.corrected, told.kept_as_notes) == (before, 0, [])
        sheets.export(study, path)
        return load(path)

    return rows_of


def test_bounds_are_recorded_and_exported_as_typed(sheet, exported):
    cells = ["<0.1", "<0,1", "≤ 5 %", ">95", ">= 99%", "12.345", "0.4", "3"]
    study, path = study_of(outcome="gain (%)"), sheet(["heat", "gain (%)"], *([20, cell] for cell in cells))
    sheets.tell(study, path)
    bounds = [(0.1, "<"), (0.1, "<"), (5, "<"), (95, ">"), (99, ">")]
    assert results(study, "gain (%)") == [*bounds, (12.345, None), (0.4, None), (3, None)]
    assert sheets.tell(study, path).unchanged == len(cells)
    assert [row["gain (%)"] for row in exported(study)[:5]] == cells[:5]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("<5 mg", "is in mg"),
        ("<", "is not a number"),
        ("<1,234", "is ambiguous"),
        ("<1 ± 2", "is not a number"),
    ],
)
def test_an_unclear_bound_is_in_doubt(sheet, cell, expected):
    assert expected in refusal(sheets.tell, study_of(), sheet(["heat", "yield"], [20, cell], [30, 4]))


def test_a_bound_is_not_its_number(sheet):
    (study := study_of()).ask()
    sheets.tell(study, path := sheet(["id", "yield"], [0, 5]))
    assert sheets.tell(study, fill(path, "yield", ["<5"])).corrections == ["trial 0 (row 2): yield 5 → <5"]
    assert "it is outdated" in refusal(sheets.tell, study, fill(path, "yield", [5]))
    assert results(study) == [(5, "<")]


def test_a_bound_stays_when_another_outcome_follows(sheet):
    (study := study_of(outcome_constraints=["haze <= 1"])).ask()
    sheets.tell(study, sheet(["id", "haze"], [0, "<0,5"]))
    assert sheets.tell(study, sheet(["id", "yield"], [0, 70])).corrected == 0
    assert study.trial(0).as_typed == {"haze": "<0,5", "yield": 70}


def test_declared_words_beat_any_other_meaning(sheet, exported):
    words = {"n.d.": "<0.05", "n/a": 0, "failed": "<1", "++": 50, "-999": ">100"}
    study, cells = study_of(outcomes={"yield": {"words": words}}), ["N.D.", "n/a", "failed", "++", -999]
    sheets.tell(study, sheet(["heat", "yield"], *([20, cell] for cell in cells)))
    assert results(study) == [(0.05, "<"), (0, None), (1, "<"), (50, None), (100, ">")]
    assert [row["yield"].lstrip("'") for row in exported(study)] == list(map(str, cells))
    study.amend(study.problem.to_dict() | {"outcomes": {}})
    assert exported(study)[0]["yield"] == "N.D."


@pytest.mark.parametrize(
    "known",
    [
        {"outcomes": {"clear": {"type": "binary"}}, "outcome_constraints": ["clear"]},
        {"outcome_constraints": ["clear >= 0.5"]},
    ],
)
def test_a_failed_test_is_a_result(sheet, exported, known):
    cells = ["pass", "FAIL", "yes", "no", 1, 0]
    sheets.tell(
        study := study_of(**known), sheet(["heat", "yield", "clear"], *([20, 80, each] for each in cells))
    )
    assert [(trial.status, trial.values["clear"]) for trial in study.trials] == [
        ("completed", 1),
        ("completed", 0),
    ] * 3
    assert exported(study)[1]["clear"] == "FAIL"


def test_a_pass_is_not_guessed_among_other_numbers(sheet):
    path = sheet(["heat", "yield", "purity"], [20, 80, "pass"], [30, 70, 0.97])
    assert "`type: binary`" in refusal(sheets.tell, study_of(outcome_constraints=["purity >= 0.9"]), path)


@pytest.mark.parametrize(
    ("outcome", "cell", "expected"),
    [
        ({"type": "binary"}, 0.5, "neither a pass nor"),
        ({"type": "binary"}, "ok", "neither"),
        ({"log": True}, 0, "log"),
    ],
)
def test_what_no_model_could_take_is_placed_and_cannot_be_overruled(sheet, outcome, cell, expected):
    study, path = study_of(outcomes={"yield": outcome}), sheet(["heat", "yield"], [20, cell])
    message = refusal(sheets.tell, study, path, overrule=True)
    assert "row 2, column 'yield'" in message
    assert expected in message


def test_declared_bounds_decide_what_is_questioned(sheet):
    study = study_of(outcome="gain (%)", outcomes={"gain (%)": {"bounds": [-10, 200]}})
    path = sheet(["heat", "gain (%)"], [20, 150], [30, -5], [40, 230], [50, -20])
    message = refusal(sheets.tell, study, path)
    assert [f"row {row}," in message for row in (2, 3, 4, 5)] == [False, False, True, True]
    assert sheets.tell(study, path, overrule=True).added == sheets.tell(study, path).unchanged == 4


def test_an_optional_outcome_may_be_blank_or_follow_later(sheet):
    (study := study_of(outcomes={"mass": {}})).ask(2)
    told = sheets.tell(study, sheet(["id", "yield", "mass"], [0, 5, ""], [1, "", 3]))
    assert "row 3: its numbers are not recorded until it has yield" in told.notes[0]
    assert not sheets.awaits_result(study.problem, study.trial(0))
    sheets.tell(study, sheet(["id", "mass"], [0, 2]))
    assert [trial.values for trial in study.trials] == [{"yield": 5, "mass": 2}, {}]


def test_a_formula_is_exported_and_never_read(sheet, exported):
    study = study_of(outcome="net", outcomes={"net": {"formula": "yield - heat"}})
    rows = [["heat", "yield", "net"], *([heat, heat * 2.125, "#REF!"] for heat in (20, 30, 40, 50))]
    sheets.tell(study, path := sheet(*rows))
    assert [float(row["net"]) for row in exported(study)] == [22.5, 33.75, 45, 56.25]
    assert sheets.tell(study, fill(path, "heat", [21])).corrections == ["trial 0 (row 2): heat 20 → 21"]
    assert (study.trial(0).values["net"], study.trial(0).notes) == (21.5, {})


def test_a_context_is_blank_unless_given_and_a_result_needs_it(tmp_path, exported):
    study, plate = study_of({"lot": LOT, "damp": DAMP}), tmp_path / "plate.xlsx"
    sheets.suggest(study, plate, 3, context={"lot": "B"})
    assert [(row["lot"], row["damp"]) for row in load(plate)] == [("B", "")] * 3
    message = refusal(sheets.tell, study, fill(plate, "yield", [1, 2]))
    assert message.count("column 'damp': this context was not given") == 2
    forecast = study.trial(0).params["damp"]
    told = sheets.tell(study, fill(plate, "damp", [forecast, 71]))
    assert (told.completed, told.changed_settings) == (2, [])
    assert [(trial.params["damp"], trial.assumed) for trial in study.trials[:2]] == [(forecast, ()), (71, ())]
    assert [row["damp"] and float(row["damp"]) for row in exported(study)] == [forecast, 71, ""]
    assert "has settings in row 4" in refusal(
        sheets.suggest, study, fill(plate, "damp", [forecast, 71, forecast])
    )
    assert "if it is new, add it to them" in refusal(sheets.tell, study, fill(plate, "lot", ["C"]))


def test_a_row_without_its_id_settles_its_trial_in_any_context(sheet):
    (trial,) = (study := study_of({"damp": DAMP})).ask()
    sheets.tell(study, sheet(["heat", "damp", "yield"], [trial.params["heat"], 33, 5]))
    assert [(each.status, each.params["damp"]) for each in study.trials] == [("completed", 33)]


def test_orders_and_lists_go_round_as_text(tmp_path, sheet, exported):
    study = study_of(SHAPES)
    sheets.suggest(study, plate := tmp_path / "plate.csv", 4)
    asked = [trial.params for trial in study.trials]
    assert [row["steps"] for row in load(plate)] == [" > ".join(params["steps"]) for params in asked]
    assert sheets.tell(study, fill(plate, "yield", range(4))).changed_settings == []
    assert [row["wait"] != "" for row in load(plate)] == [params["heat"] >= 50 for params in asked]
    sheets.tell(fresh := study_of(SHAPES), plate, ignore=["id"])
    assert [trial.params for trial in fresh.trials] == asked
    assert sheets.tell(fresh, plate, ignore=["id"]).unchanged == 4
    backwards = asked[0]["steps"][::-1]
    assert sheets.tell(study, fill(plate, "steps", [", ".join(backwards)])).corrected == 1
    assert exported(study)[0]["suggested steps"] == " > ".join(asked[0]["steps"])
    assert "'dry' is missing" in refusal(sheets.tell, study, fill(plate, "steps", ["mix > stir"]))
    wanted = sheets.read_requests(sheet(["layers"], ["[64]"], ["[64,64]"]), study.problem)
    assert wanted == [{"layers": [64]}, {"layers": [64, 64]}]


def test_a_plate_outlives_a_new_parameter(tmp_path):
    sheets.suggest(study := study_of(), plate := tmp_path / "plate.csv")
    wider = study.problem.to_dict()
    wider["parameters"]["wait"] = HEAT | {"default": 15}
    study.amend(wider)
    sheets.tell(study, fill(fill(plate, "heat", [33]), "yield", [5]))
    assert study.trial(0).params == {"heat": 33, "wait": 15}


def test_own_columns_are_kept_as_text_with_or_without_a_result(tmp_path, exported):
    sheets.suggest(study := study_of(), plate := tmp_path / "plate.xlsx", 2)
    first, second = load(plate)
    rows = [first | {"yield": 5, "vial": 7, "seen": "=tar", "who": "me"}, second | {"seen": "late"}]
    told = sheets.tell(study, store(plate, [*rows, {"heat": 20, "yield": 1, "seen": "007"}]), ignore=["WHO"])
    assert (told.kept_as_notes, told.ignored_columns) == (["seen", "vial"], ["who"])
    assert [trial.notes for trial in study.trials] == [
        {"vial": "7", "seen": "=tar"},
        {"seen": "late"},
        {"seen": "007"},
    ]
    assert [row["seen"] for row in exported(study)] in (["=tar", "late", "007"], ["'=tar", "late", "007"])
    assert "has your column 'who'" in refusal(sheets.suggest, study, plate)
    assert "replaces 'late'" in sheets.tell(study, fill(plate, "seen", ["", "lost"])).notes[0]
    assert study.trial(0).notes["seen"] == "=tar"


def test_a_told_plate_is_replaced_and_its_waiting_rows_keep_their_notes(tmp_path):
    sheets.suggest(study := study_of(), plate := tmp_path / "plate.csv")
    sheets.tell(study, fill(plate, "notes", ["in the oven"]))
    sheets.suggest(study, plate)
    assert [row["notes"] for row in load(plate)] == ["in the oven", ""]


def test_a_note_named_like_a_column_of_ours_gets_its_own(exported):
    (study := study_of()).ask()
    study.tell(
        0, {"yield": 5, "mass": 2}, notes={"heat": "hot", "status": " odd\n", "mass": "wet", "why": "?"}
    )
    (row,) = exported(study)
    assert [row[f"note: {name}"] for name in ("heat", "mass", "why")] == ["hot", "wet", "?"]
    assert row["status"] == "completed"


def test_equal_results_do_not_trade_their_notes(sheet):
    rows = [[20, 0, well] for well in ("A1", "A2", "A3")]
    sheets.tell(study := study_of(), sheet(["heat", "yield", "well"], *rows))
    assert sheets.tell(study, sheet(["heat", "yield", "well"], *rows[::-1])).kept_as_notes == []


def test_comments_and_untitled_cells_are_notes(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        page = book.add_worksheet()
        page.write_row(0, 0, ["heat", "yield"])
        page.write_row(1, 0, [20, 5, "cloudy"])
        page.write_comment("B2", "by NMR")
    sheets.tell(study := study_of(), path)
    assert study.trial(0).notes == {"column 3": "cloudy", "comment on yield": "by NMR"}


def test_a_sheet_queues_settings_and_the_plate_says_why(sheet, tmp_path):
    study = study_of({"wait": HEAT | {"default": 15}})
    rows = sheets.read_requests(sheet(["Heat", "wait"], [20, 30], ["", 40]), study.problem)
    assert rows == [{"heat": 20, "wait": 30}, {"wait": 40}]
    study.enqueue(rows)
    for n in (4, None):
        sheets.suggest(study, plate := tmp_path / "plate.csv", n, pending=True)
    reasons = ["the defaults, as a baseline", "queued on request", "queued on request", ""]
    assert [row["why"] for row in load(plate)] == reasons
    message = refusal(sheets.read_requests, sheet(["heat", "wait"], [200, 30], [20, "long"]), study.problem)
    assert "row 2, column 'heat'" in message
    assert "row 3, column 'wait'" in message

"""Suggesting, telling and exporting: nothing is lost, doubled or put on the wrong trial."""

import random
import sys
import zipfile

import pytest

from bostrat import Study, replay, sheets
from tests.sheets.helpers import PROBLEM, fill, load, refusal, save, store

TWO_OUTCOMES = {**PROBLEM, "objectives": {"yield": "maximize", "ee": "maximize"}}
HEADER = ["heat", "solvent", "yield"]


@pytest.fixture
def study(tmp_path):
    return Study(PROBLEM, "sobol", 0, tmp_path / "record.jsonl")


@pytest.fixture(params=["plate.csv", "plate.xlsx"])
def plate(request, study, tmp_path):
    sheets.suggest(study, path := tmp_path / request.param, 5)
    return path


def yields(study):
    return [trial.values.get("yield", trial.label) for trial in study.trials]


def assert_repeating_changes_nothing(study, path):
    before, rows = study.record.read_bytes(), load(path)
    for seed in range(4):
        random.Random(seed).shuffle(rows)
        sheets.tell(study, store(path.with_stem("copy"), rows))
    sheets.tell(study, path)
    assert study.record.read_bytes() == before


def test_a_plate_has_settings_and_at_first_no_predictions(study, plate):
    rows = load(plate)
    assert [float(row["heat"]) for row in rows] == pytest.approx([t.params["heat"] for t in study.pending])
    assert {row[title] for row in rows for title in row if "yield" in title} == {""}


def test_results_words_and_blanks_are_told_as_one_line(study, plate):
    lines = len(study.record.read_bytes().splitlines())
    told = sheets.tell(study, fill(plate, "yield", [5, "FAILED: tar", "mishap", "Cancelled", ""]))
    assert (told.completed, told.failed, told.mishaps, told.cancelled, told.blank) == (1, 1, 1, 1, 1)
    assert yields(study) == [5, "failed", "mishap", "cancelled", "pending"]
    assert (study.trial(1).reason, told.changed_settings) == ("tar", [])
    assert len(study.record.read_bytes().splitlines()) == lines + 1
    assert_repeating_changes_nothing(study, plate)


def test_a_changed_value_is_a_correction_and_an_older_sheet_blanks_nothing(study, plate):
    older = store(plate.with_stem("older"), load(fill(plate, "yield", [1, 2])))
    sheets.tell(study, older)
    assert sheets.tell(study, fill(plate, "yield", [1, 2, 3])).completed == 1
    assert sheets.tell(study, older).unchanged == 2
    told = sheets.tell(study, fill(plate, "yield", [1, 2.5, "mishap"]))
    assert told.corrections == ["trial 1 (row 3): yield 2 → 2.5", "trial 2 (row 4): completed → mishap"]
    assert "row 2: trial 0 has a result" in refusal(sheets.tell, study, fill(plate, "yield", ["cancel", 9]))
    assert yields(study) == [1, 2.5, "mishap", "pending", "pending"]


def test_the_settings_used_count_but_roundings_do_not(study, plate):
    heats = [trial.params["heat"] for trial in study.trials]
    cells = [heats[0], f"{heats[1]:.15g}", round(heats[2], 2), round(heats[3]) + 1, 2500]
    told = sheets.tell(study, fill(fill(plate, "heat", cells), "yield", range(5)))
    assert [trial.params["heat"] for trial in study.trials] == heats[:3] + cells[3:]
    assert len(told.changed_settings) == 2
    assert "row 6: outside the bounds" in told.notes[0]
    assert_repeating_changes_nothing(study, plate)


def test_outcomes_may_arrive_in_separate_copies_of_the_plate(tmp_path):
    study = Study(TWO_OUTCOMES, "sobol", 0, tmp_path / "record.jsonl")
    sheets.suggest(study, plate := tmp_path / "plate.csv", 2)
    other = fill(store(tmp_path / "other.csv", load(plate)), "ee", [80])
    sheets.tell(study, fill(fill(plate, "yield", [5]), "heat", [33]))
    assert sheets.awaits_result(study.problem, study.trial(0))
    assert sheets.tell(study, other).corrected == 0
    assert (study.trial(0).values, study.trial(0).params["heat"]) == ({"yield": 5, "ee": 80}, 33)
    assert_repeating_changes_nothing(study, plate)


def test_replicates_are_kept_once_and_corrected_one_by_one(study, plate):
    first, second, *_ = load(plate)
    rows = [{**first, "yield": value} for value in (5, 6, 6, "mishap")] + [{**second, "yield": 1}]
    assert sheets.tell(study, store(plate, rows)).replicates == 3
    assert [trial.params for trial in study.trials[5:]] == [study.trial(0).params] * 3
    assert_repeating_changes_nothing(study, plate)
    assert sheets.tell(study, fill(plate, "yield", [6, 5, 6.5])).corrected == 1
    assert yields(study) == [5, 1, *["pending"] * 3, 6, 6.5, "mishap"]
    assert "trial 0 has 4 results" in refusal(sheets.tell, study, store(plate, [{**first, "yield": 7}]))


def test_rows_without_ids_are_recognised(study, tmp_path):
    rows = [[1, "NA", 5], [1, "NA", 5], [2, "None", "failed"], [3, "NA", ""], [4, "NA", "PENDING"]]
    told = sheets.tell(study, path := save(tmp_path / "old.csv", [HEADER, *rows]))
    assert (told.added, told.blank, yields(study)) == (3, 2, [5, 5, "failed"])
    assert_repeating_changes_nothing(study, path)
    assert sheets.tell(study, save(path, [HEADER, *rows, [1, "NA", 5], [3, "NA", 8]])).added == 2


@pytest.mark.parametrize("name", ["old.csv", "old v2.csv"])
def test_an_edit_without_ids_corrects_but_another_sheet_replicates(study, tmp_path, name):
    rows = [[heat, "NA", heat * 10] for heat in range(1, 6)]
    sheets.tell(study, save(tmp_path / "old.csv", [HEADER, *rows]))
    edited = save(tmp_path / name, [HEADER, [1, "NA", 11], [2.5, "NA", 20], *rows[2:]])
    assert sheets.tell(study, edited).corrections == [
        "trial 0 (row 2): yield 10 → 11",
        "trial 1 (row 3): heat 2 → 2.5",
    ]
    assert sheets.tell(study, save(tmp_path / "again.csv", [HEADER, [3, "NA", 31], [4, "NA", 41]])).added == 2
    assert yields(study) == [11, 20, 30, 40, 50, 31, 41]
    assert_repeating_changes_nothing(study, edited)


def test_a_file_name_may_be_used_again_for_new_results(study, tmp_path):
    sheets.tell(study, save(tmp_path / "today.csv", [HEADER, [1, "NA", 10], [2, "NA", 20], [3, "NA", 30]]))
    sheets.tell(study, save(tmp_path / "today.csv", [HEADER, [1, "NA", 11], [4, "NA", 40]]))
    assert yields(study) == [10, 20, 30, 11, 40]


def test_a_repeated_plate_under_its_old_name_does_not_replace_the_first(study, tmp_path):
    sheets.tell(study, today := save(tmp_path / "today.csv", [HEADER, [1, "NA", 10], [2, "NA", 20]]))
    assert "rename the file" in refusal(sheets.tell, study, fill(today, "yield", [11, 21]))
    sheets.tell(study, today.rename(tmp_path / "again.csv"))
    assert yields(study) == [10, 20, 11, 21]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([0, 41, 55, 62], [0, 44, 50, 48]),
        ([0, 0, 0, 62], [0, 0, 0, 48]),
        ([0, 100, "failed", 62], [0, 100, "failed", 48]),
        ([3, 41, 55, 62], [3, 41, 50, 48]),
        ([1, 4, 5, 3], [1, 4, 5, 2]),
    ],
)
def test_replicates_with_some_equal_results_replace_nothing(study, tmp_path, first, second):
    day = save(tmp_path / "day.csv", [HEADER, *([heat, "NA", ""] for heat in range(4))])
    sheets.tell(study, fill(day, "yield", first))
    assert "pass --replicates" in refusal(sheets.tell, study, fill(day, "yield", second))
    for _ in range(2):
        sheets.tell(study, day, replicates=True)
        assert yields(study) == first + second
    assert_repeating_changes_nothing(study, day)


def test_a_sheet_of_another_name_needs_more_proof_that_it_is_an_edit(study, tmp_path):
    rows = [HEADER, [1, "NA", 17], [2, "NA", 38]]
    sheets.tell(study, first := save(tmp_path / "monday.csv", [*rows, [3, "NA", 52]]))
    second = save(tmp_path / "tuesday.csv", [*rows, [3, "NA", 56]])
    assert "it would replace an earlier result" in refusal(sheets.tell, study, second)
    assert sheets.tell(study, second.replace(first)).corrected == 1


def test_a_plate_that_was_run_again_keeps_its_equal_results(study, tmp_path):
    days = {"one.csv": [0, 41, 55, 62], "two.csv": [0, 44, 50, 48]}
    for name, results in days.items():
        sheets.tell(
            study, path := save(tmp_path / name, [HEADER, *([n, "NA", y] for n, y in enumerate(results))])
        )
    assert yields(study) == [0, 41, 55, 62, 0, 44, 50, 48]
    assert_repeating_changes_nothing(study, path)
    assert sheets.tell(study, fill(path, "yield", [0, 45])).corrections == ["trial 5 (row 3): yield 44 → 45"]
    assert len(study.trials) == 8


@pytest.mark.parametrize("ids", [True, False])
def test_a_repeat_says_why_and_takes_its_own_result(study, plate, ids):
    def told(results):
        rows = load(fill(plate, "yield", results))
        return store(
            plate.with_stem("told"), [row if ids else {title: row[title] for title in HEADER} for row in rows]
        )

    sheets.tell(study, first := told([10, 20, 30, 40, 50]))
    study.repeat(1, "to tell noise from roughness")
    assert sheets.tell(study, first).unchanged == 5
    for n in (1, None):
        sheets.suggest(study, plate, n, pending=True)
    assert [row["why"] for row in load(plate)] == ["repeats trial 1 (to tell noise from roughness)", ""]
    result = sheets.tell(study, second := told([20, 60]))
    assert result.completed == 2
    assert "why" not in result.ignored_columns
    assert yields(study) == [10, 20, 30, 40, 50, 20, 60]
    assert_repeating_changes_nothing(study, second)
    sheets.export(study, plate)
    assert [bool(row["why"]) for row in load(plate)] == [False] * 5 + [True, False]
    assert_repeating_changes_nothing(study, plate)
    assert "your text in the column 'why'" in refusal(sheets.export, study, fill(plate, "why", ["mine"]))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot limit the size of files")
@pytest.mark.parametrize("room", [0, 100, 200])
def test_a_full_disk_keeps_the_old_sheet(plate, study, room):
    import resource

    before, limits = plate.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    names = set(plate.parent.iterdir())
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        messages = [refusal(sheets.export, study, plate), refusal(sheets.suggest, study, plate, pending=True)]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all("cannot write" in message for message in messages)
    assert (plate.read_bytes(), set(plate.parent.iterdir())) == (before, names)


def test_a_plate_without_its_ids_settles_its_trials(study, plate):
    rows = [{title: row[title] for title in HEADER} for row in load(fill(plate, "yield", [0, 1, 25, 36, 47]))]
    sheets.tell(study, store(plate, rows))
    assert yields(study) == [0, 1, 25, 36, 47]
    assert sheets.tell(Study.load(study.record), fill(plate, "yield", [0, 11])).corrected == 1
    assert yields(study) == [0, 11, 25, 36, 47]


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize(
    ("column", "old", "new"),
    [("yield", 1, 9), ("yield", 1, "mishap"), ("yield", "failed", 9), ("heat", 5, 6)],
)
def test_an_outdated_sheet_never_undoes_a_correction_unasked(study, tmp_path, ids, column, old, new):
    study.ask(3)
    rows = [
        {"id": n if ids else "", "heat": 5 + 50 * n, "solvent": "NA", "yield": 1 + 12.25 * n}
        for n in range(3)
    ]
    rows = [row | ({"solvent": "", "heat": ""} if ids and n else {}) for n, row in enumerate(rows)]
    older = fill(store(tmp_path / "older.csv", rows), column, [old])
    sheets.tell(study, older)
    first = study.trials
    sheets.tell(study, fill(store(tmp_path / "newer.csv", rows), column, [new]))
    before = study.record.read_bytes()
    assert "row 2: it is outdated" in refusal(sheets.tell, Study.load(study.record), older)
    assert study.record.read_bytes() == before
    assert sheets.tell(study, older, overrule=True).corrected == 1
    assert study.trials == first


def test_a_late_outcome_does_not_undo_a_failure(tmp_path):
    study = Study(TWO_OUTCOMES, "sobol", 0)
    study.fail(study.ask()[0])
    late = save(tmp_path / "ee.csv", [["id", "ee"], [0, 80]])
    assert "row 2: trial 0 has failed" in refusal(sheets.tell, study, late)
    told = sheets.tell(study, fill(late, "yield", [5]))
    assert (told.corrected, told.notes) == (1, [])


def test_another_experiment_typed_over_a_told_row_is_refused(study, plate):
    sheets.tell(study, fill(plate, "yield", [1]))
    trial = study.trial(0)
    fill(plate, "heat", [(trial.params["heat"] + 1000) % 2000])
    fill(plate, "solvent", ["NA" if trial.params["solvent"] != "NA" else "None"])
    assert "clear the id" in refusal(sheets.tell, study, fill(plate, "yield", [2]))
    assert sheets.tell(study, fill(plate, "id", [""])).added == 1
    assert study.trial(0) == trial


@pytest.mark.parametrize("columns", [["id"], ["heat"], ["id", "check"], HEADER])
@pytest.mark.parametrize("checked", [True, False])
def test_columns_that_were_sorted_alone_are_refused(study, plate, columns, checked):
    rows = load(fill(plate, "yield", range(5)))
    mixed = [
        row | {title: other[title] for title in columns} for row, other in zip(rows, rows[::-1], strict=True)
    ]
    store(plate, [row if checked else row | {"check": ""} for row in mixed])
    assert "only some columns were sorted" in refusal(sheets.tell, study, plate)
    assert len(study.pending) == 5


@pytest.mark.parametrize("checked", [True, False])
def test_a_plate_of_another_study_is_refused_or_added(plate, checked):
    other = Study(PROBLEM, "random", 1)
    other.ask(5)
    fill(fill(plate, "yield", range(5)), "check", [] if checked else [""] * 5)
    assert "--ignore id" in refusal(sheets.tell, other, plate)
    assert (sheets.tell(other, plate, ignore=["ID"]).added, len(other.pending)) == (5, 5)


def test_an_unknown_id_or_status_is_refused(study, plate):
    fill(plate, "yield", [1, 2])
    assert "row 3, column 'status'" in refusal(sheets.tell, study, fill(plate, "status", ["Done", "redo"]))
    fill(plate, "status", ["", ""])
    assert "has no trial 99" in refusal(sheets.tell, study, fill(plate, "id", [0, 99]))


@pytest.mark.parametrize("name", ["all.csv", "all.xlsx"])
def test_an_export_holds_everything_and_telling_it_changes_nothing(study, tmp_path, name):
    study.ask(5)
    study.tell(0, {"yield": 1 / 3, "mass": 2}, noise=0.5, params={"heat": 1.125})
    study.fail(1, "=tar")
    study.fail(2, learn=False)
    study.cancel(3)
    study.add([{"heat": 1, "solvent": "1-2", "yield": 2}] * 2)
    path = tmp_path / name
    assert sheets.export(study, path) == sheets.export(study, path) == 7
    rows = load(path)
    assert [row["status"] for row in rows] == [trial.label for trial in study.trials]
    assert float(rows[0]["suggested heat"]) == pytest.approx(study.trial(0).suggested["heat"])
    assert_repeating_changes_nothing(study, path)
    sheets.tell(study, fill(path, "yield", [4]))
    assert study.trial(0).values == {"yield": 4, "mass": 2, "yield_sd": 0.5}
    assert replay(study.record).ok


@pytest.mark.parametrize("name", ["plate.csv", "plate.xlsx"])
def test_text_never_becomes_a_formula_and_comes_back(tmp_path, name):
    values = [
        "=1+1",
        "'=1+1",
        "+Cl",
        "-5",
        "@a",
        " =a",
        "a;=b",
        "{=a}",
        "<r><t>a</t></r>",
        "007",
        "A",
        "a",
        None,
        True,
    ]
    problem = {
        "parameters": {"=x": {"type": "categorical", "values": values}},
        "objectives": {"-y": "minimize"},
    }
    study, path = Study(problem, "sobol", 0), tmp_path / name
    sheets.suggest(study, path, len(values))
    if path.suffix == ".csv":
        cells = [part for row in load(path) for cell in (*row, *row.values()) for part in cell.split(";")]
        assert [cell for cell in cells if cell.strip().startswith(tuple("=+-@"))] == []
    else:
        with zipfile.ZipFile(path) as archive:
            assert b"<f" not in archive.read("xl/worksheets/sheet1.xml")
    fill(path, "'-y" if path.suffix == ".csv" else "-y", range(len(values)))
    fresh = Study(problem, "sobol", 1)
    sheets.tell(fresh, path, ignore=["id"])
    assert [trial.params for trial in fresh.trials] == [trial.params for trial in study.trials]


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda path: fill(path, "yield", [1]), "row 2 holds a result not yet told"),
        (lambda path: fill(path, "yield", ["good"]), "may hold your data"),
        (lambda path: fill(path, "notes", ["cloudy"]), "has your column 'notes'"),
        (lambda path: fill(path, "reason", ["cloudy"]), "with notes that are not yet told"),
        (lambda path: fill(path, "heat", [3]), "has settings in row 2"),
        (lambda path: store(path, [*load(path), {"heat": 3}]), "has rows of yours"),
        (lambda path: save(path, [HEADER]), "was not written by bostrat"),
        (lambda path: path.write_text("my thesis"), "may hold your data"),
        (lambda path: path.with_name(f"~${path.name}").touch(), "is open in a spreadsheet program"),
    ],
)
def test_what_the_record_lacks_is_never_overwritten(study, plate, edit, expected):
    edit(plate)
    before = plate.read_bytes()
    assert expected in refusal(sheets.suggest, study, plate)
    assert expected in refusal(sheets.export, study, plate)
    assert (plate.read_bytes(), len(study.trials)) == (before, 5)


def test_a_number_beside_a_mishap_is_set_aside_but_not_overwritten(study, plate):
    told = sheets.tell(study, fill(fill(plate, "yield", [3]), "status", ["mishap"]))
    assert (yields(study)[0], "the numbers are not used" in told.notes[0]) == ("mishap", True)
    assert "has a number or a remark in row 2" in refusal(sheets.suggest, study, plate)


def test_nothing_is_asked_unless_it_can_be_written(study, tmp_path):
    assert "cannot write" in refusal(sheets.suggest, study, study.record / "plate.csv")
    assert "must end in" in refusal(sheets.suggest, study, tmp_path / "plate.txt")
    assert not study.trials


def test_a_sheet_saved_during_the_ask_is_kept(study, plate, monkeypatch):
    ask = study.ask
    monkeypatch.setattr(study, "ask", lambda n, **_: fill(plate, "yield", [123]) and ask(n))
    assert "suggest --pending" in refusal(sheets.suggest, study, plate)
    assert float(load(plate)[0]["yield"]) == 123
    assert not list(plate.parent.glob("*.tmp"))


def test_unfinished_trials_stay_in_the_plate_and_can_be_written_again(study, plate):
    sheets.tell(study, fill(plate, "yield", [10, 20, 15]))
    sheets.suggest(study, plate, 2)
    rows = load(plate)
    assert [float(row["id"]) for row in rows] == [3, 4, 5, 6]
    for row in rows:
        low, centre, high = (float(row["predicted yield" + end]) for end in (" low", "", " high"))
        assert low < centre < high
    plate.unlink()
    assert sheets.suggest(study, plate, pending=True).new == []
    assert load(plate) == rows

"""Sheets as people save them give the result of a clean one, or a message that places the doubt."""

import datetime
import zipfile

import pytest
import xlsxwriter

from bostrat import Problem, Study, sheets
from tests.sheets.helpers import PROBLEM, refusal, save

CLEAN = "heat,solvent,yield\n20.5,None,1.25\n1500,NA,0\n7,éther,90\n"
HEADER = ["heat", "solvent", "yield"]
ROWS = [[20.5, "None", 1.25], [1500, "NA", 0], [7, "éther", 90]]


def read(path, **options):
    study = Study(PROBLEM, "sobol", 0)
    sheets.tell(study, path, **options)
    return [[*trial.params.values(), trial.values["yield"]] for trial in study.trials]


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "cp1252")),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ",")).encode("cp1252"),
        ('"Plate" 1, day 2\nyield\n\n' + CLEAN.replace("\n7", "\n,,\n\nheat,solvent,yield\n7")).encode(),
        "n, SOLVENT ,Heat,Yield (%)\n1, none ,20.5,1.25%\n2,na,1 500,0\n3,E\u0301THER,７．０,90 %\n".encode(),
        CLEAN.replace("yield\n", "yield\n°C,,%\n").replace("90", "90%").encode(),
        CLEAN.replace("1500", '"1,500.0"').encode() + b"Exported on Monday\n",
    ],
)
def test_an_untidy_csv_file_reads_as_a_clean_one(tmp_path, content):
    (path := tmp_path / "a.csv").write_bytes(content)
    assert read(path) == ROWS


def test_another_encoding_is_refused_until_it_is_named(tmp_path):
    study = Study({**PROBLEM, "objectives": {"выход": "maximize"}}, "sobol", 0)
    (path := tmp_path / "a.csv").write_bytes("heat,solvent,выход\n1,NA,2\n".encode("cp1251"))
    assert "pass --encoding" in refusal(sheets.tell, study, path)
    assert "pass --encoding" in refusal(sheets.tell, study, path, encoding="utf8")
    assert "is not an encoding" in refusal(sheets.tell, study, path, encoding="russian")
    assert sheets.tell(study, path, encoding="windows-1251").added == 1


@pytest.mark.parametrize(
    ("column", "cell", "expected"),
    [
        (2, "≥90%", "'≥90%' may mean 90 or 0.9"),
        (2, "n.d.", "'n.d.' is not a number"),
        (2, "1,234", "'1,234' is ambiguous"),
        (2, "1e999", "is not a number"),
        (2, True, "'true' is not a number"),
        (2, (0.85, "0%"), "'85%' may mean 85 or 0.85"),
        (2, (0.85, "0.0%;[Red]-0.0%"), "'85%' may mean 85 or 0.85"),
        (2, ("=1/0", None, "#DIV/0!"), "#DIV/0!: this is an error"),
        (2, ("=2*3", None, ""), "no saved value"),
        (2, ("=2*3", None, 0), "no saved value"),
        (1, datetime.date(2024, 1, 2), "format the column as text"),
        (1, "ethers", "did you mean 'éther'?"),
        (0, "", "no value was given"),
    ],
)
def test_a_doubtful_cell_is_placed_and_nothing_is_told(tmp_path, column, cell, expected):
    study, last = Study(PROBLEM, "sobol", 0), [*ROWS[2][:column], cell, *ROWS[2][column + 1 :]]
    message = refusal(sheets.tell, study, save(tmp_path / "a.xlsx", [["Title"], [], HEADER, *ROWS[:2], last]))
    assert f"a.xlsx, sheet 'Plate', row 6, column {HEADER[column]!r}: " in message
    assert expected in message
    assert not study.trials


@pytest.mark.parametrize("number", ["1,234", "1.234"])
def test_semicolons_do_not_prove_the_decimal_mark(tmp_path, number):
    (path := tmp_path / "a.csv").write_text(f"heat;solvent;yield\n{number};NA;3\n")
    assert "row 2, column 'heat'" in refusal(read, path)


def test_percent_formats_and_formulas_are_read_as_shown(tmp_path):
    cells = [(0.12345, "0.0%"), (0.07, "0%"), (85, '0"%"'), ("=2*3", None, 6)]
    path = save(tmp_path / "a.xlsx", [["heat", "solvent", "Yield [%]"], *([1, "NA", cell] for cell in cells)])
    assert [row[2] for row in read(path)] == [12.345, 7, 85, 6]


def test_merged_settings_apply_to_each_row_but_a_merged_result_is_refused(tmp_path):
    def merged(cells, value):
        with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            for number, row in enumerate([HEADER, [1, "NA", 2], [1, "NA", 3]]):
                sheet.write_row(number, 0, row)
            sheet.merge_range(cells, value)
        return path

    assert read(merged("A2:A3", 5)) == [[5, "NA", 2], [5, "NA", 3]]
    assert "row 3, column 'yield': one result is merged" in refusal(read, merged("C2:C3", 5))


def test_the_worksheet_that_fits_is_read(tmp_path):
    notes = [["Operator", "Day"], ["A", 1]]
    assert read(save(tmp_path / "a.xlsx", Notes=notes, Empty=[], Data=[HEADER, *ROWS])) == ROWS
    path = save(tmp_path / "b.xlsx", One=[HEADER, ROWS[0]], Two=[HEADER, *ROWS[1:]])
    assert "'One', 'Two'; name each one to read with --sheet" in refusal(read, path)
    assert read(path, worksheets=["one", "Two"]) == ROWS
    assert "did you mean 'Two'?" in refusal(read, path, worksheets=["Twoo"])


def test_a_worksheet_that_nearly_fits_is_mentioned(tmp_path):
    path = save(tmp_path / "a.xlsx", One=[HEADER, *ROWS], Two=[["heat", "solvnt", "yield"], *ROWS])
    (note,) = sheets.tell(Study(PROBLEM, "sobol", 0), path).notes
    assert "sheet 'Two', row 1: exactly one column must be named 'solvent'" in note


def test_two_columns_of_one_name_are_refused(tmp_path):
    path = save(tmp_path / "a.csv", [[*HEADER, "Yield "], [1, "NA", 2, 3]])
    assert "exactly one column must be named 'yield'" in refusal(read, path)


def test_candidates_may_be_a_workbook(tmp_path):
    candidates = sheets.read_candidates(
        save(tmp_path / "a.xlsx", [HEADER, *ROWS]), Problem.from_dict(PROBLEM).space
    )
    assert candidates == [{"heat": heat, "solvent": solvent} for heat, solvent, _ in ROWS]


def test_what_is_no_sheet_is_named(tmp_path):
    whole = save(tmp_path / "a.xlsx", [HEADER, *ROWS]).read_bytes()
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
    contents = {
        whole[:500]: "cannot be read as a workbook",
        (tmp_path / "a.ods").read_bytes(): "is an .ods file",
        b"0.1,0.9,3\n0.2,0.8,4\n": "put a row of column names",
        save(tmp_path / "c.xlsx", [[1, 2], [3, 4]]).read_bytes(): "put a row of column names",
        b"\xd0\xcf\x11\xe0": "an old .xls file",
        b"\x89PNG\0\0": "is not text",
        b"\n\n": "is empty",
    }
    for content, expected in contents.items():
        (path := tmp_path / "b.xlsx").write_bytes(content)
        assert expected in refusal(read, path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_is_named_and_nothing_is_logged(tmp_path, caplog, encoding):
    (path := tmp_path / "a.csv").write_bytes("".encode(encoding))
    assert "is empty" in refusal(read, path)
    assert caplog.records == []


def test_a_stray_cell_far_away_is_refused_before_memory_is_spent(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write("XFD900000", 1)
    assert "reaches XFD900000, over the limit" in refusal(read, path)


@pytest.mark.parametrize(
    ("limit", "value", "name", "expected"),
    [
        ("reader.MAX_TABLE_BYTES", 100, "a.csv", "over the limit of 100 bytes"),
        ("delimited.MAX_TABLE_ROWS", 99, "a.csv", "over the limit of"),
        ("workbook.MAX_WORKBOOK_EXPANSION", 1_000, "a.xlsx", "unpacks to over the limit"),
        ("workbook.MAX_WORKBOOK_EXPANSION", 90_000, "a.xlsx", "unpacks to over the limit"),
    ],
    ids=["bytes", "rows", "unzipped", "shared text"],
)
def test_limits_are_enforced(tmp_path, monkeypatch, limit, value, name, expected):
    path = save(tmp_path / name, [[*HEADER, "note"], *[[1, "NA", 2, "x" * 1000]] * 100])
    assert len(read(path)) == 100
    monkeypatch.setattr(f"bostrat.sheets.{limit}", value)
    assert expected in refusal(read, path)

"""Sheets as a user would make and edit them."""

import csv
import datetime

import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from bostrat import BostratError

PROBLEM = {
    "parameters": {
        "heat": {"type": "real", "bounds": [0, 2000]},
        "solvent": {"type": "categorical", "values": ["None", "NA", "éther", "1-2"]},
    },
    "objectives": {"yield": "maximize"},
}


def save(path, rows=None, **worksheets):
    """In a workbook, a cell may be (value, number format), or (formula, None, saved value)."""
    if path.suffix == ".csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        return path
    with xlsxwriter.Workbook(path) as book:
        for name, content in (worksheets or {"Plate": rows}).items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(content):
                for column, cell in enumerate(row):
                    cell = (cell, "d-mmm") if isinstance(cell, datetime.date) else cell
                    value, style, *saved = cell if isinstance(cell, tuple) else (cell, None)
                    write = sheet.write_string if value and isinstance(cell, str) else sheet.write
                    write(number, column, value, style and book.add_format({"num_format": style}), *saved)
    return path


def load(path):
    """The rows as dicts."""
    if path.suffix == ".csv":
        with path.open(newline="", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))
    titles, *rows = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    return [dict(zip(titles, row, strict=True)) for row in rows]


def store(path, rows):
    titles = list(dict.fromkeys(title for row in rows for title in row))
    return save(path, [titles, *([row.get(title, "") for title in titles] for row in rows)])


def fill(path, column, cells):
    rows = load(path)
    for row, cell in zip(rows, cells, strict=False):
        row[column] = cell
    return store(path, rows)


def refusal(action, *arguments, **options):
    with pytest.raises(BostratError) as caught:
        action(*arguments, **options)
    return str(caught.value)

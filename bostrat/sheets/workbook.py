"""Reading xlsx files. Calamine gives the values; what it drops or cannot survive is looked up in the XML."""

import datetime
import io
import posixpath
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from bostrat.errors import SpecError
from bostrat.limits import MAX_TABLE_CELLS, MAX_TABLE_ROWS, MAX_TITLE_ROWS, MAX_WORKBOOK_EXPANSION
from bostrat.sheets.cells import Cell, SpecialCell, as_text
from bostrat.sheets.grid import SIZE_LIMIT, Grid, Position

DAMAGE = (
    CalamineError,
    ElementTree.ParseError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    LookupError,
    ValueError,
)
"""What reading a damaged file, or some other zip archive, raises."""

_TRUE = ("1", "true")
_BUILT_IN_PERCENT = {"9", "10"}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')
"""The parts of a number format that are shown as they are: `0"%"` multiplies by nothing."""
_UNCOMPUTED = SpecialCell(
    "=…", "this formula has no saved value; open the file in a spreadsheet program and save it"
)
_DATE_ADVICE = "the spreadsheet holds a date or a time here; format the column as text and type it again"


class Workbook:
    """The xlsx file with this `content`. `path` names it in messages."""

    def __init__(self, path: Path, content: bytes) -> None:
        self._path = path
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self._check_expansion(sum(part.file_size for part in self._archive.infolist()))
        if damaged := self._archive.testzip():  # so that the sizes are true
            raise zipfile.BadZipFile(f"{damaged} is damaged")
        self._index = self._xml("xl/workbook.xml")
        self._values = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [sheet for sheet in self._values.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        self.names = [sheet.name for sheet in sheets]
        self.visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        has_styles = "xl/styles.xml" in self._archive.namelist()
        self._styles = self._xml("xl/styles.xml") if has_styles else ElementTree.Element("styleSheet")
        stale = any(each.get("fullCalcOnLoad") in _TRUE for each in self._index.iterfind("{*}calcPr"))
        self._placeholders = (None, "", "0") if stale else (None, "")
        """A library that writes formulas stores nothing, or 0 and a request to compute them."""

    def grid(self, name: str) -> Grid:
        grid = Grid([], worksheet=name, comments=self._comments(name))
        percents, uncomputed = self._scan(name, grid)
        sheet = self._values.get_sheet_by_name(name, load_merged_cells=True)
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        rows = grid.rows
        rows += [[cell if type(cell) is float else _cell(cell) for cell in row] for row in values]
        for row, column in percents:
            if isinstance(share := rows[row][column], float):
                # With a fourth decimal, no reader takes the point for a thousands mark.
                rows[row][column] = re.sub(r"(\.\d{3})$", r"\g<1>0", f"{share * 100:.15g}") + "%"
        for row, column in uncomputed:
            rows += [[] for _ in range(len(rows), row + 1)]
            rows[row] += [""] * (column + 1 - len(rows[row]))
            rows[row][column] = _UNCOMPUTED
        _fill_down(grid, sheet.merged_cell_ranges)
        return grid

    def _scan(self, name: str, grid: Grid) -> tuple[list[Position], list[Position]]:
        """Where numbers are shown as percentages, and where formulas have not been computed.

        What is hidden or struck out is noted in `grid`.
        """
        percents, uncomputed = [], []
        height = width = characters = 0
        for (row, column), cell, namespace, hidden in self._cells(name):
            if hidden:
                grid.hidden_rows.add(row)
            if cell.get("s", "0") in self._struck_styles:
                grid.struck_out.add((row, column))
            value, kind = cell.findtext(namespace + "v"), cell.get("t", "n")
            if cell.find(namespace + "f") is not None and kind != "str" and value in self._placeholders:
                uncomputed.append((row, column))
            elif value and kind == "s":
                characters += self._string_lengths[int(value)]
            elif value and kind == "n" and cell.get("s", "0") in self._percent_styles:
                percents.append((row, column))
            if row >= height or column >= width:  # calamine allocates the whole rectangle
                height, width = max(height, row + 1), max(width, column + 1)
                if height > MAX_TABLE_ROWS + MAX_TITLE_ROWS or height * width > MAX_TABLE_CELLS:
                    raise SpecError(
                        f"{self._path}, sheet {name!r} reaches {cell.get('r')}, over the limit of "
                        f"{SIZE_LIMIT}; delete stray cells"
                    )
        self._check_expansion(characters)
        return percents, uncomputed

    def _cells(self, name: str) -> Iterator[tuple[Position, ElementTree.Element, str, bool]]:
        """Each filled cell, with its XML namespace and whether its row is hidden."""
        row = -1
        for element in self._stream(self._part(name), "row"):
            row, column = int(element.get("r", row + 2)) - 1, -1
            namespace = element.tag.removesuffix("row")
            for cell in element:
                letters = cell.get("r", "").rstrip("0123456789")
                column = _column(letters) if letters else column + 1
                if len(cell):
                    yield (row, column), cell, namespace, element.get("hidden") in _TRUE

    def _part(self, name: str) -> str:
        sheet = next(each for each in self._index.iterfind(".//{*}sheet") if each.get("name") == name)
        (link,) = (value for key, value in sheet.items() if key.endswith("}id"))
        return {each.get("Id"): part for each, part in self._links("xl/workbook.xml")}[link]

    def _links(self, part: str) -> Iterator[tuple[ElementTree.Element, str]]:
        """Each relation of a part of the archive, with the part that it leads to."""
        folder, file = posixpath.split(part)
        if (index := f"{folder}/_rels/{file}.rels") in self._archive.namelist():
            for link in self._xml(index):
                yield link, posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"])).lstrip("/")

    def _comments(self, name: str) -> dict[Position, str]:
        """Excel also keeps each thread as a plain comment, under a preamble, so the threads come last."""
        parts = {link.attrib["Type"].rpartition("/")[2]: part for link, part in self._links(self._part(name))}
        found = dict[Position, str]()
        for kind in (kind for kind in ("comments", "threadedComment") if kind in parts):
            texts = defaultdict[Position, list[str]](list)
            for comment in self._xml(parts[kind]).iterfind(".//*[@ref]"):
                letters = (place := comment.attrib["ref"]).rstrip("0123456789")
                text = "".join("".join(each.itertext()) for each in comment.iterfind("{*}text"))
                texts[int(place.removeprefix(letters)) - 1, _column(letters)].append(text.strip())
            found |= {position: "\n".join(thread) for position, thread in texts.items()}
        return found

    @cached_property
    def _percent_styles(self) -> set[str]:
        formats = _BUILT_IN_PERCENT | {
            each.get("numFmtId")
            for each in self._styles.iterfind("{*}numFmts/{*}numFmt")
            if "%" in _LITERAL.sub("", each.get("formatCode", ""))
        }
        return self._styles_with("numFmtId", formats)

    @cached_property
    def _struck_styles(self) -> set[str]:
        fonts = {
            str(number)
            for number, font in enumerate(self._styles.iterfind("{*}fonts/{*}font"))
            if any(strike.get("val", "1") in _TRUE for strike in font.iterfind("{*}strike"))
        }
        return self._styles_with("fontId", fonts)

    def _styles_with(self, attribute: str, values: Container[str | None]) -> set[str]:
        styles = self._styles.iterfind("{*}cellXfs/{*}xf")
        return {str(number) for number, style in enumerate(styles) if style.get(attribute) in values}

    @cached_property
    def _string_lengths(self) -> list[int]:
        """Calamine copies a shared text into each cell that uses it."""
        return [sum(map(len, text.itertext())) for text in self._stream("xl/sharedStrings.xml", "si")]

    def _xml(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._archive.read(part))

    def _stream(self, part: str, tag: str) -> Iterator[ElementTree.Element]:
        ending = "}" + tag
        with self._archive.open(part) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag.endswith(ending):
                    yield element
                    element.clear()

    def _check_expansion(self, size: int) -> None:
        if size > MAX_WORKBOOK_EXPANSION:
            raise SpecError(
                f"{self._path} unpacks to over the limit of {MAX_WORKBOOK_EXPANSION:,} bytes; "
                "copy the table into a file of its own"
            )


def _cell(value: Any) -> Cell:
    match value:
        case str():
            return value.strip()
        case bool():
            return as_text(value)
        case int():
            return float(value)
        case CellError():
            return SpecialCell(value.value, "this is an error of the spreadsheet; correct it or clear it")
        case datetime.time(second=0):
            return SpecialCell(value.isoformat("minutes"), _DATE_ADVICE)
    return SpecialCell(str(value), _DATE_ADVICE)


@cache
def _column(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1])) - 1


def _fill_down(grid: Grid, ranges: Sequence[tuple[Position, Position]]) -> None:
    """Repeat each merged cell in the rows that it spans, and note where."""
    rows = grid.rows
    for (top, column), (bottom, _) in ranges:
        for row in range(top + 1, min(bottom + 1, len(rows))):
            if column < min(len(rows[top]), len(rows[row])) and rows[top][column] != "":
                rows[row][column] = rows[top][column]
                grid.merged.add((row, column))

"""Writing a table. The file appears whole or not at all, and text stays text."""

import csv
import io
import tempfile
import traceback
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy from xlsxwriter import Workbook
lazy from xlsxwriter.exceptions import FileCreateError

from bostrat.errors import BostratError
from bostrat.files import atomic_write
from bostrat.limits import MAX_TABLE_CELLS, MAX_TABLE_ROWS
from bostrat.sheets.cells import Cell, as_text, escape_formula
from bostrat.sheets.grid import SIZE_LIMIT

_NARROWEST, _WIDEST = 10, 50


class Destination:
    """A place where a sheet is known to be writable."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".xlsx", ".csv"):
            raise BostratError(f"{path} must end in .xlsx or .csv")
        self.path = path
        with self._reporting():
            self._target = path.resolve()
            self._target.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._target.parent).close()
            self._version = self._current_version()
            self.exists = self._version is not None
            if self.exists:
                self._target.open("r+b").close()
        for lock in (f"~${path.name}", f".~lock.{path.name}#"):  # Excel's and LibreOffice's
            if self.exists and self._target.with_name(lock).exists():
                raise BostratError(
                    f"{path} is open in a spreadsheet program (see {lock}), perhaps with unsaved results; "
                    "close it, or choose another name"
                )

    def write(
        self, titles: Sequence[str], rows: Sequence[Sequence[Cell]], to_fill: Collection[str] = ()
    ) -> None:
        """In a workbook, the columns `to_fill` are shaded."""
        if len(rows) > MAX_TABLE_ROWS or len(titles) * (len(rows) + 1) > MAX_TABLE_CELLS:
            raise BostratError(f"{self.path} would be over the limit of {SIZE_LIMIT}")
        with self._reporting():
            is_csv = self.path.suffix.lower() == ".csv"
            content = _csv(titles, rows) if is_csv else _xlsx(titles, rows, to_fill)
            with atomic_write(self.path) as file:
                file.write(content)
                if self._current_version() != self._version:
                    message = f"{self.path} was saved by something else meanwhile, and is left as it is"
                    raise BostratError(message)

    def _current_version(self) -> tuple[int, int] | None:
        status = self._target.stat() if self._target.exists() else None
        return status and (status.st_mtime_ns, status.st_size)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise BostratError(f"cannot write {self.path}: {cause}") from None


def _csv(titles: Sequence[str], rows: Sequence[Sequence[Cell]]) -> bytes:
    buffer = io.StringIO(newline="")
    csv.writer(buffer).writerows(
        [escape_formula(cell) if isinstance(cell, str) else as_text(cell) for cell in row]
        for row in [titles, *rows]
    )
    text = buffer.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark to see UTF-8


def _xlsx(titles: Sequence[str], rows: Sequence[Sequence[Cell]], to_fill: Collection[str]) -> bytes:
    buffer = io.BytesIO()
    with _workbook(buffer) as book:
        sheet = book.add_worksheet("trials")
        bold, shaded = book.add_format({"bold": True, "bottom": 1}), book.add_format({"bg_color": "#FFF8DC"})
        literal = book.add_format({"num_format": "@"})  # so that typing 1-2 over it makes no date
        sheet.freeze_panes(1, 1)
        for column, title in enumerate(titles):
            width = max(len(as_text(row[column])) for row in [titles, *rows[:100]]) + 2
            sheet.set_column(column, column, min(max(width, _NARROWEST), _WIDEST))
            sheet.write_string(0, column, _plain(title), bold)
        styles = [shaded if title in to_fill else None for title in titles]
        for number, row in enumerate(rows, 1):
            for column, (cell, style) in enumerate(zip(row, styles, strict=True)):
                if isinstance(cell, float):
                    sheet.write_number(number, column, cell, style)
                elif cell:
                    sheet.write_string(number, column, _plain(cell), literal)
                elif style:
                    sheet.write_blank(number, column, None, style)
    return buffer.getvalue()


@contextmanager
def _workbook(buffer: io.BytesIO) -> Iterator[Any]:
    """Its rows stream through a temporary file, so that memory holds no object for each cell."""
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            Workbook(buffer, {"constant_memory": True, "tmpdir": folder}) as book,
        ):
            yield book
    except FileCreateError as error:
        (cause,) = error.args
        traceback.clear_frames(cause.__traceback__)  # closes its zip file while the buffer is still open
        raise cause from None


def _plain(text: str) -> str:
    """XlsxWriter copies a string of the form `<r>…</r>` into the file as markup."""
    return text + " " if text.endswith("</r>") else text

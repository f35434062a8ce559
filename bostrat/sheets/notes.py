"""What a sheet says beside its settings and results: its own columns, and the comments on its cells."""

from collections import defaultdict
from collections.abc import Collection

from bostrat.sheets.header import Names
from bostrat.sheets.layout import Layout
from bostrat.sheets.table import Table


class NotesReader:
    """Reads the notes of a `table`, which are in neither the columns `read` nor those named in `ignore`."""

    def __init__(self, table: Table, layout: Layout, read: Collection[int], ignore: Collection[str]) -> None:
        self._table, self._titles = table, list(map(table.as_typed, table.titles))
        unread = {at: title for at, title in enumerate(self._titles) if at not in read}
        named = Names(ignore).meant_by
        self.ignored = {at: title for at, title in unread.items() if title in layout.unread or named(title)}
        self.columns = dict[str, int]()
        """The position of each note, by its title."""
        for at in range(max(map(len, table.rows.values()), default=0)):
            title = self._title(at)
            if not (at in read or at in self.ignored):
                self.columns[f"{title} (column {at + 1})" if title in self.columns else title] = at
        self._comments = defaultdict[int, dict[str, str]](dict)
        for (row, at), text in table.grid.comments.items():
            if text and at not in self.ignored:
                self._comments[row + 1][f"comment on {self._title(at)}"] = text

    def read(self, row: int) -> dict[str, str]:
        """By title. A blank is no note."""
        cells = self._table.rows[row]
        filled = ((title, cells[at]) for title, at in self.columns.items() if at < len(cells))
        notes = {title: self._table.as_typed(cell) for title, cell in filled if cell != ""}
        return notes | self._comments.get(row, {})

    def _title(self, position: int) -> str:
        return "".join(self._titles[position : position + 1]) or f"column {position + 1}"

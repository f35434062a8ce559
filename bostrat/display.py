"""How numbers and objects are shown. Users' text stays text."""

from collections.abc import Iterable
from html import escape

_LEFT = 'style="text-align: left"'
_NAMED = 8


def format_interval(value: float, low: float, high: float) -> list[str]:
    """A value and its interval, to six digits, or to as many more as tell the ends apart."""
    digits = next((n for n in range(6, 13) if f"{low:.{n - 1}g}" != f"{high:.{n - 1}g}"), 12)
    if high - low < 1e-5 * abs(value) and abs(value) < 1e5:  # all but exact, and further digits are clutter
        digits = 6
    return [f"{each:.{digits}g}" for each in (value, low, high)]


def listed(names: Iterable[object]) -> str:
    """As in "a, b and c". A long list ends with how many more there are."""
    words = list(map(str, names))
    *first, last = words[:_NAMED] + [f"{len(words) - _NAMED} more"] * (len(words) > _NAMED)
    return f"{', '.join(first)} and {last}" if first else last


def html_table(rows: Iterable[Iterable[object]]) -> str:
    """The first cell of each row is its heading."""
    lines = (
        f"<tr><th {_LEFT}>{head}</th>{''.join(f'<td {_LEFT}>{cell}</td>' for cell in cells)}</tr>"
        for head, *cells in ([escape(str(cell)) for cell in row] for row in rows)
    )
    return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</table>'


class Text(str):
    """Text that shows as its lines, and not as a quoted string."""

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{escape(self)}</pre>'

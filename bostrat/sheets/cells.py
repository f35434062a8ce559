"""Cells as text, and which spellings are the same word."""

import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any


class SpecialCell(str):
    """A cell that is neither text nor a number, such as a date, as a spreadsheet would show it."""

    advice: str

    def __new__(cls, text: str, advice: str) -> SpecialCell:
        cell = super().__new__(cls, text)
        cell.advice = advice
        return cell


Cell = str | float
"""Text has no spaces around it, and a blank is the empty text."""

_FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[ '\"]*[=+\-@])")
"""A spreadsheet that expects another delimiter starts a cell after a semicolon, a tab or a line break too."""
_ESCAPE = re.compile(r"(^|[;\t\r\n])'(?=[ '\"]*[=+\-@])")
_ELEMENT = (
    "A[glrsu]|B[aeir]?|C[adelorsu]?|Dy|E[ru]|Fe?|G[ade]|H[efgo]?|I[nr]?|Kr?|L[aiu]|M[gno]|N[abdei]?|Os?|"
    "P[bdrt]?|R[behu]|S[bceimnr]?|T[abehilm]|U|V|W|Xe|Yb?|Z[nr]"
)
_MOLECULE = re.compile(rf"({_ELEMENT}|[\W\d])++|(?=\D*\d\D*\d)({_ELEMENT}|se|[bcnops\W\d])++")
"""A chemical formula, or SMILES, whose aromatic atoms are in lower case and come in numbered rings."""
_SYMBOL = re.compile(r"[\W\d]*(?!Id|No|On|Ok|pH|mL)([A-Z][a-z]|[a-z][A-Z])[\W\d]*")
"""Two letters in mixed case, as in `Co`, `5 mW` and the genotype `Aa`."""
_GENOTYPE = re.compile(r"(([a-z])\2\W?){2,}", re.IGNORECASE)
_MILLI_OR_MEGA = re.compile(r"\d ?([mM])(?:Pa|Hz|eV|[WVJΩg])\b")


def folded(text: str) -> str:
    """`text` without case, spacing, and differences such as µ for μ."""
    return _normalised(text).casefold()


def single_spaced(text: str) -> str:
    """`text` with one space for each run of spaces and line breaks."""
    return " ".join(text.split())


def same_word(first: str, second: str) -> bool:
    """Whether two spellings differ in nothing that has a meaning. `THF` is `thf`, but `Co` is not `CO`."""
    both = {_normalised(first), _normalised(second)}
    if len(both) == 1 or folded(first) != folded(second):
        return len(both) == 1
    return not (
        all(map(_MOLECULE.fullmatch, both))
        or any(map(_SYMBOL.fullmatch, both))
        or all(map(_GENOTYPE.fullmatch, both))
        or len({"".join(_MILLI_OR_MEGA.findall(text)) for text in both} - {""}) > 1
    )


def as_text(value: Any) -> str:
    """A setting or a cell as text."""
    if isinstance(value, str):
        return value
    return (
        repr(value).removesuffix(".0") if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
    )


def escape_formula(text: str) -> str:
    """`text` as a CSV cell that no spreadsheet takes for a formula."""
    return _FORMULA_START.sub(r"\1'", text)


def unescape_formula(text: str) -> str:
    """The text that `escape_formula` made this cell from."""
    return _ESCAPE.sub(r"\1", text)


class Vocabulary[Meaning]:
    """Finds a word as it was written, or else those that are the same word."""

    def __init__(self, words: Mapping[str, Meaning], *, in_csv: bool = False) -> None:
        plain = {word.strip(): meaning for word, meaning in words.items()} | dict(words)
        escaped = {escape_formula(word): meaning for word, meaning in plain.items()}
        self._exact = plain | escaped if in_csv else escaped | plain
        self._similar: dict[str, list[tuple[str, Meaning]]] = {}
        for word, meaning in words.items():
            for spelling in {word, escape_formula(word)}:
                self._similar.setdefault(folded(spelling), []).append((spelling, meaning))

    def meanings(self, text: str) -> list[Meaning]:
        if text in self._exact:
            return [self._exact[text]]
        return [meaning for word, meaning in self._similar.get(folded(text), ()) if same_word(word, text)]

    def in_other_case(self, text: str) -> str | None:
        return next((word for word, _ in self._similar.get(folded(text), ())), None)


def _normalised(text: str) -> str:
    return single_spaced(unicodedata.normalize("NFKC", text))

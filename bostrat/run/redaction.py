"""Keeping the values of `env`, which may be secrets, out of what is recorded and shown."""

import json
import re
from collections.abc import Iterable
from itertools import groupby
from urllib.parse import quote, quote_plus, unquote

_PLACEHOLDER = re.compile(r"(?<!\{)\{[\w ]+\}(?!\})")
_URL_PASSWORD = re.compile(r"://[^:/@]*:([^/]+)@")
_SHORTEST = 4
"""A shorter value, such as 1 or `on`, is no secret, and would be found in any text."""
_FRAGMENT = 8
"""So many characters of a value give it away: a message may be cut short, or hold one line of a key."""


class Redactor:
    """Puts `***` in place of any of these values, or a part of one, even if it is escaped."""

    def __init__(self, values: Iterable[str]) -> None:
        pieces = {piece.strip() for value in values for piece in _PLACEHOLDER.split(value)}
        pieces |= {unquote(password) for piece in pieces for password in _URL_PASSWORD.findall(piece)}
        spellings = {each for piece in pieces if len(piece) >= _SHORTEST for each in _spellings(piece)}
        self._fragments = {
            text[start : start + _FRAGMENT]
            for text in spellings
            for start in range(max(len(text) - _FRAGMENT, 0) + 1)
        }
        self._lengths = {len(fragment) for fragment in self._fragments}

    def __call__(self, text: str) -> str:
        hidden = {
            position
            for length in self._lengths
            for start in range(len(text) - length + 1)
            if text[start : start + length] in self._fragments
            for position in range(start, start + length)
        }
        runs = groupby(range(len(text)), hidden.__contains__)
        return "".join("***" if is_hidden else "".join(text[at] for at in run) for is_hidden, run in runs)


def _spellings(source: str) -> set[str]:
    value = source.replace("{{", "{").replace("}}", "}")
    encoded = value.encode(errors="backslashreplace")
    return {
        source,
        value,
        repr(value)[1:-1],
        json.dumps(value)[1:-1],
        quote(encoded, ""),
        quote_plus(encoded),
    }

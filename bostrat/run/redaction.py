"""Keeping the values of `env`, which may be secrets, out of what is recorded and shown."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from urllib.parse import quote, quote_plus, unquote

CREDENTIAL = re.compile(
    r"(^|_)(\w*(KEY|TOKEN|SECRET|PASSWORD|PASSWD)|PASS|AUTH|LOGIN|CREDENTIALS?)(_ID)?$", re.IGNORECASE
)
"""The name of a variable that holds one."""

_GENERATED = re.compile(r"(?![/~.])(?=.*\d)(?=.*[A-Za-z]).{12,}", re.DOTALL)
"""A value that may be a key whatever its name: long, with letters and digits, and no path."""
_PLACEHOLDER = re.compile(r"(?<!\{)\{[\w ]+\}(?!\})")
_URL_PASSWORD = re.compile(r"://[^:/@]*:([^/]+)@")
_SHORTEST = 4
"""A shorter value, such as 1 or `on`, is no secret, and would be found in any text."""
_FRAGMENT = 8
"""So many characters of a value give it away: a message may be cut short, or hold one line of a key."""


class Redactor:
    """Puts `***` in place of any of these values, or a part of one, in any case and common encoding."""

    def __init__(self, values: Iterable[str]) -> None:
        pieces = _pieces(values)
        spellings = {_folded(each) for piece in pieces | _passwords(pieces) for each in _spellings(piece)}
        self._fragments = {
            text[start : start + _FRAGMENT]
            for text in spellings
            for start in range(max(len(text) - _FRAGMENT, 0) + 1)
        }
        self._lengths = {len(fragment) for fragment in self._fragments}

    def __call__(self, text: str) -> str:
        folded = _folded(text)
        hidden = {
            position
            for length in self._lengths
            for start in range(len(text) - length + 1)
            if folded[start : start + length] in self._fragments
            for position in range(start, start + length)
        }
        runs = groupby(range(len(text)), hidden.__contains__)
        return "".join("***" if is_hidden else "".join(text[at] for at in run) for is_hidden, run in runs)


def hide_credentials(argument: str, env: Mapping[str, str]) -> str:
    """An argument of the command, which the user wrote to be recorded. Plain values such as `train` stay."""
    pieces = _pieces(env.values())
    named = _pieces(value for name, value in env.items() if CREDENTIAL.search(name))
    secrets = named | _passwords(pieces) | set(filter(_GENERATED.match, pieces))
    for secret in sorted(secrets, key=lambda each: (-len(each), each)):
        argument = argument.replace(secret, "***")
    return argument


def _pieces(values: Iterable[str]) -> set[str]:
    pieces = (piece.strip() for value in values for piece in _PLACEHOLDER.split(value))
    return {piece for piece in pieces if len(piece) >= _SHORTEST}


def _passwords(urls: Iterable[str]) -> set[str]:
    return _pieces(unquote(password) for url in urls for password in _URL_PASSWORD.findall(url))


def _folded(text: str) -> str:
    """Of the same length, in one case, and with one sign for all punctuation."""
    return "".join(sign.lower()[0] if sign.isalnum() else sign if sign.isspace() else "_" for sign in text)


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
        encoded.hex(),
        # Base64 takes bytes in threes, so what precedes a value, such as `user:`, shifts it in three ways.
        *(
            base64.b64encode(rest[: len(rest) // 3 * 3]).decode()
            for rest in (encoded, encoded[1:], encoded[2:])
            if len(rest) >= _SHORTEST
        ),
    }

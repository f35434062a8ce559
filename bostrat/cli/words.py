"""Settings that are typed as NAME=VALUE."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from bostrat.errors import BostratError, SpecError, remedy
from bostrat.problem import Params, Problem
from bostrat.problem.parameters import BaseParameter
from bostrat.sheets.cells import Vocabulary, as_text
from bostrat.sheets.header import Names
from bostrat.sheets.settings import listed_values, unlisted_context


def read_contexts(problem: Problem, words: Iterable[str] | None) -> Params:
    """The values of `--context`."""
    if words and not problem.contexts:
        raise BostratError("no parameter is a context; mark one `context: true`, or drop --context")
    return read_settings(problem, words or (), problem.contexts)


def read_settings(problem: Problem, words: Iterable[str], allowed: Collection[str]) -> Params:
    """Names and values are spelt as in a sheet, and either may hold an `=`."""
    names, settings = Names(allowed), {}
    for word in words:
        splits = [(word[:at], word[at + 1 :].strip()) for at, sign in enumerate(word) if sign == "="]
        if not splits:
            raise BostratError(f"{word!r} is not NAME=VALUE; put quotes around one that has spaces")
        known = ((name, text) for title, text in splits for name in names.meant_by(title, any_unit=False))
        if not (found := next(known, None)):
            raise BostratError(f"{splits[0][0]!r} cannot be given here; {remedy(splits[0][0], allowed)}")
        name, text = found
        if name in settings:
            raise BostratError(f"{name!r} is given twice; keep one")
        try:
            settings[name] = _value(problem.parameters[name], text)
        except SpecError as error:
            raise BostratError(
                unlisted_context(name, problem.parameters[name], text) or f"{name}: {error}"
            ) from None
    return settings


def _value(parameter: BaseParameter, text: str) -> Any:
    meant = Vocabulary({as_text(value): value for value in listed_values(parameter)}).meanings(text)
    if len(meant) == 1:
        return meant[0]
    with suppress(ValueError):
        return parameter.accept(float(text))
    return parameter.accept(text)

"""The errors that a user can cause."""

import difflib
from collections.abc import Iterable

FieldPath = tuple[str | int, ...]


class BostratError(Exception):
    """Base of every error that a user can cause."""


class SpaceExhausted(BostratError):
    """No new point was found that is allowed, and safe if there are safety limits."""


class RecordError(BostratError):
    """A record cannot be read or written, or belongs to another study."""


class SpecError(BostratError, ValueError):
    """A mistake in a problem, recipe or config, at the field that `path` leads to."""

    def __init__(self, message: str, path: FieldPath = ()) -> None:
        super().__init__(message, path)
        self.message = message
        self.path = path

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.message}" if self.path else self.message

    def under(self, *parents: str | int) -> SpecError:
        return SpecError(self.message, (*parents, *self.path))


def remedy(given: object, allowed: Iterable[object]) -> str:
    """Name the closest allowed spelling, or else list the choices."""
    choices = {str(choice).casefold(): choice for choice in allowed}
    if close := difflib.get_close_matches(str(given).casefold(), choices, n=1):
        return f"did you mean {choices[close[0]]!r}?"
    if not choices:
        return "none is allowed here"
    shown = [repr(choice) for choice in choices.values()]
    return f"choose from {', '.join(shown[:30])}{', …' if len(shown) > 30 else ''}"

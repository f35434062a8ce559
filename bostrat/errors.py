"""The errors that a user can cause, and the logger for what is only worth a warning."""

import difflib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

logger = logging.getLogger("bostrat")

FieldPath = tuple[str | int, ...]


class BostratError(Exception):
    """The base of every error that a user can cause. Its message names the cause and a remedy."""


class SpaceExhausted(BostratError):
    """No new point was found that is allowed, and safe if there are safety limits."""


class RecordError(BostratError):
    """A record cannot be read or written, or belongs to another study."""


class SpecError(BostratError, ValueError):
    """A problem, recipe, config or sheet holds a mistake.

    Attributes:
        message: What is wrong, and how to mend it.
        path: The keys and list positions that lead to the field, such as `("parameters", "lr", "bounds")`.
    """

    def __init__(self, message: str, path: FieldPath = ()) -> None:
        super().__init__(message, path)
        self.message = message
        self.path = path

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.path))}: {self.message}" if self.path else self.message

    def under(self, *parents: str | int) -> SpecError:
        """Return the same error, placed inside an enclosing field.

        Args:
            *parents: The keys and list positions to put before `path`.
        """
        return SpecError(self.message, (*parents, *self.path))


@contextmanager
def trying_to(action: str, kind: type[BostratError] = BostratError, advice: str = "") -> Iterator[None]:
    """Raise an `OSError` from inside as `kind`, with the message "cannot ACTION: CAUSE; ADVICE"."""
    try:
        yield
    except OSError as error:
        raise kind(f"cannot {action}: {error.strerror or error}{advice and f'; {advice}'}") from error


def remedy(given: object, allowed: Iterable[object]) -> str:
    """Name the closest allowed spelling, or else list the choices."""
    choices = {str(choice).casefold(): choice for choice in allowed}
    if close := difflib.get_close_matches(str(given).casefold(), choices, n=1):
        return f"did you mean {choices[close[0]]!r}?"
    if not choices:
        return "none is allowed here"
    shown = [repr(choice) for choice in choices.values()]
    return f"choose from {', '.join(shown[:30])}{', …' if len(shown) > 30 else ''}"

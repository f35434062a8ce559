"""Commands for the user to copy."""

import re
import shlex
import sys

_SAFE_ON_WINDOWS = re.compile(r"[\w./\\:+-]+")


def command(*words: object) -> str:
    """A `bostrat` command with these arguments."""
    return " ".join(["bostrat", *(quoted(str(word)) for word in words)])


def quoted(word: str) -> str:
    """One argument, for this platform's shell. cmd.exe would keep single quotes."""
    return _quote_for_windows(word) if sys.platform == "win32" else shlex.quote(word)


def _quote_for_windows(word: str) -> str:
    """Unlike `subprocess.list2cmdline`, this also quotes `&` and `(`, which cmd.exe would act on."""
    if _SAFE_ON_WINDOWS.fullmatch(word):
        return word
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""')
    return f'"{escaped}"'

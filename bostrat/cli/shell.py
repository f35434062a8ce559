"""Commands for the user to copy."""

import re
import shlex
import sys

_SAFE_ON_WINDOWS = re.compile(r"[\w./\\:+-]+")


def command(*words: object) -> str:
    """A `bostrat` command, quoted for this platform's shell. cmd.exe would keep single quotes."""
    quote = _quote_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(["bostrat", *(quote(str(word)) for word in words)])


def _quote_for_windows(word: str) -> str:
    """Unlike `subprocess.list2cmdline`, this also quotes `&` and `(`, which cmd.exe would act on."""
    if _SAFE_ON_WINDOWS.fullmatch(word):
        return word
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""')
    return f'"{escaped}"'

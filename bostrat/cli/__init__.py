"""The `bostrat` command. See docs/cli.md."""

import atexit
import gc

from bostrat.cli import lab, preferences  # noqa: F401  # each adds its commands
from bostrat.cli.commands import app
from bostrat.cli.output import reserve_stdout


def main() -> None:
    reserve_stdout()
    atexit.register(gc.freeze)  # or the exit spends a second on collecting torch
    app(prog_name="bostrat")

"""A trial's own folder: its settings, logs, checkpoint and outcome."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

lazy from filelock import FileLock

from bostrat.limits import MAX_LOG_BYTES

_RESERVED_BYTES = 32_768


class TrialFolder:
    """The files of the trial whose folder is `path`. Making one touches no disk."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings = path / "settings.json"
        self.checkpoint = path / "checkpoint"
        self.result = path / "result.json"
        """Where a command may write its result."""
        self.marker = f"BOSTRAT_{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"
        """The environment variable that marks this trial's processes."""
        self._outcome, self._draft = path / "outcome.json", path / ".outcome.part"

    @property
    def cancelled(self) -> bool:
        return (self.path / ".cancel").exists()

    @property
    def worker(self) -> int | None:
        """The worker that last began the trial."""
        return _read(self.path / ".worker", int)

    @property
    def attempt_id(self) -> str | None:
        """The submission that last began the trial."""
        return _read(self.path / ".attempt", str)

    def log(self, stream: str) -> Log:
        return Log(self.path / f"{stream}.log")

    def cancel(self) -> None:
        """Ask the trial's worker to end it, on whichever machine it runs."""
        with suppress(OSError):
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / ".cancel").touch()

    def uncancel(self) -> None:
        with suppress(OSError):
            (self.path / ".cancel").unlink()

    def lock(self) -> FileLock:
        """Entering it waits while another worker has the trial, such as one that outlived its coordinator."""
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / ".lock")

    def prepare(self, params: dict[str, Any], worker: int, attempt_id: str, inherited: Path | None) -> None:
        """Start an attempt from the `inherited` checkpoint. An earlier attempt's may be half written."""
        self.settings.write_text(json.dumps(params, ensure_ascii=False), encoding="utf-8")
        (self.path / ".worker").write_text(str(worker))
        (self.path / ".attempt").write_text(attempt_id)
        self.result.unlink(missing_ok=True)
        shutil.rmtree(self.checkpoint, ignore_errors=True)
        if inherited:
            shutil.copytree(inherited, self.checkpoint, symlinks=True)
        with suppress(OSError):  # room for the outcome, in case the disk fills up meanwhile
            self._draft.write_bytes(b" " * _RESERVED_BYTES)

    def make_checkpoint(self) -> Path:
        self.checkpoint.mkdir(exist_ok=True)
        return self.checkpoint

    def save_attempt(self, key: str, attempt: Mapping[str, Any]) -> None:
        """All of it or nothing."""
        with self._draft.open("r+b") as file:
            file.write(json.dumps({"key": key, **attempt}).encode())
            file.truncate()
        self._draft.replace(self._outcome)

    def saved_attempt(self, key: str) -> dict[str, Any] | None:
        """Only if it was saved under this key."""
        attempt: dict[str, Any] = _read(self._outcome, json.loads) or {}
        return attempt if attempt.pop("key", None) == key else None

    def discard_attempt(self) -> None:
        self._outcome.unlink(missing_ok=True)


@dataclass(frozen=True)
class Log:
    """One stream of output. A log that cannot be written never costs a trial its result."""

    path: Path

    def append(self, text: str) -> None:
        with suppress(OSError), self.path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
        self.rotate()

    def rotate(self) -> None:
        """Past the limit, move the latest output to NAME.1. Writers keep the file, so it is not renamed."""
        with suppress(OSError):
            if self.path.stat().st_size > MAX_LOG_BYTES:
                with self.path.open("r+b") as file:
                    file.seek(-MAX_LOG_BYTES, os.SEEK_END)
                    latest = file.read(MAX_LOG_BYTES)
                    file.truncate(0)
                self.path.with_name(f"{self.path.name}.1").write_bytes(latest)

    def tail(self, lines: int) -> list[str]:
        """The last lines that are not blank."""
        try:
            with self.path.open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - 4_000))
                text = file.read().decode(errors="replace")
        except OSError:
            return []
        return [line for line in text.splitlines() if line.strip()][-lines:]


def _read[Value](path: Path, parse: Callable[[str], Value]) -> Value | None:
    """`None` if the file is missing or damaged."""
    try:
        return parse(path.read_text(encoding="utf-8"))
    except OSError, ValueError:
        return None

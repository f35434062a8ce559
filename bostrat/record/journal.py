"""The append-only file behind a record: durable, and safe with several processes at once."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

lazy from filelock import Timeout

from bostrat.errors import BostratError, RecordError, logger, trying_to
from bostrat.files import sync, sync_folder
from bostrat.record.events import FORMAT, Event, from_fields
lazy from bostrat.record.locks import locked

_OPENING = b'{"event": "study", "time": "'
_FINGERPRINT = 256


class Journal:
    """Readers take no lock and change nothing; a writer holds `lock("write")` from `read` to `append`."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            self.path = Path(path).expanduser().resolve()
            unusable = self.path.exists() and not self.path.is_file()
        except (TypeError, ValueError, RuntimeError, OSError) as error:
            raise RecordError(f"{path!r:.300} cannot be the path of a record: {error}") from None
        if unusable:
            raise RecordError(f"{self.path} is a folder or a device; name a file, such as runs/tune.jsonl")
        self.rewind()

    def rewind(self) -> None:
        """Make the next `read` start from the first line."""
        self._offset = 0
        self._line = 1
        self._started = False
        self._last = b""
        """The bytes just before the offset, which show whether the file was swapped."""

    @contextmanager
    def lock(self, purpose: str, *, wait: bool = True) -> Iterator[None]:
        """Hold the lock for one purpose, such as "write". Without `wait`, a live holder is an error."""
        with ExitStack() as held:
            with trying_to(f"lock {self.path}", RecordError):
                self.path.parent.mkdir(parents=True, exist_ok=True)
                try:
                    held.enter_context(locked(self.path.with_name(f".{self.path.name}.{purpose}"), wait=wait))
                except Timeout:
                    message = f"another {purpose} is using {self.path}; wait for it or stop it"
                    raise RecordError(message) from None
            yield

    def read(self) -> Iterator[Event]:
        """The events added since the last call. One that the caller raises on is offered again."""
        with trying_to(f"read {self.path}", RecordError), self.path.open("rb") as file:
            self._seek_unread(file)
            for line in file:
                if not line.isspace():
                    if (event := self._parse(line)) is None:
                        return
                    yield event
                    self._started = True
                self._advance(line)

    def append(self, line: bytes) -> None:
        """The line is on disk when this returns, and absent if this raises."""
        if self._last and not self._last.endswith(b"\n"):
            line = b"\n" + line
        with trying_to(f"write {self.path}", RecordError), self.path.open("a+b", buffering=0) as file:
            self._drop_torn_line(file)
            try:
                unwritten = memoryview(line)
                while unwritten:
                    unwritten = unwritten[file.write(unwritten) :]
                sync(file.fileno())
            except OSError:
                if line.startswith(self._unread(file)):  # or it holds another writer's line too
                    file.truncate(self._offset)
                raise
        if not self._started:
            sync_folder(self.path.parent)
        self._started = True
        self._advance(line)

    def damage(self, cause: object) -> RecordError:
        return self._refusal(f"damaged ({cause})")

    def _refusal(self, verdict: str) -> RecordError:
        return RecordError(f"{self.path}, line {self._line}: {verdict}; the file was left as it is")

    def _parse(self, line: bytes) -> Event | None:
        """`None` for a torn last line."""
        try:
            fields = json.loads(line.decode().removeprefix("\ufeff"))
        except ValueError, RecursionError:
            if not (self._started or _OPENING.startswith(line[: len(_OPENING)])):
                raise self._refusal("not a bostrat record") from None
            if line.endswith(b"\n"):
                raise self.damage("not valid JSON") from None
            return None
        if not self._started:
            if not (isinstance(fields, dict) and fields.get("event") == "study" and "format" in fields):
                raise self._refusal("not a bostrat record")
            if fields["format"] not in range(1, FORMAT + 1):
                raise self._refusal(f"record format {fields['format']!r} needs a newer bostrat")
        try:
            return from_fields(fields)
        except BostratError as error:
            raise self.damage(error) from None

    def _advance(self, line: bytes) -> None:
        self._offset += len(line)
        self._line += line.count(b"\n")
        self._last = (self._last + line[-_FINGERPRINT:])[-_FINGERPRINT:]

    def _seek_unread(self, file: BinaryIO) -> None:
        file.seek(self._offset - len(self._last))
        if file.read(len(self._last)) != self._last:
            raise RecordError(f"{self.path} was replaced or edited while in use; load it again")

    def _unread(self, file: BinaryIO) -> bytes:
        self._seek_unread(file)
        return file.read()

    def _drop_torn_line(self, file: BinaryIO) -> None:
        """A whole line is another writer's, who took over the lock while this one was stalled.

        It must stay, and a line that was made without knowing of it, perhaps with its ids, cannot follow.
        """
        if not (unread := self._unread(file)):
            return
        if b"\n" in unread or self._parse(unread):
            raise RecordError(
                f"another process wrote to {self.path} meanwhile; nothing was recorded, so try again"
            )
        logger.warning("%s: dropped a last line that a crash had cut short", self.path)
        file.truncate(self._offset)

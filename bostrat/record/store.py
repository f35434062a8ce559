"""A study's events, in memory or in a journal, and the locks that keep writers apart."""

import json
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NoReturn, Self

from bostrat.errors import BostratError, RecordError
from bostrat.problem.amendment import require_molecules
from bostrat.record.events import Change, Event, Header, from_fields, joined, to_line
from bostrat.record.journal import Journal
from bostrat.record.state import StudyState


class Store:
    """The events of the record at `path`, or with `None` of a study in memory."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.journal = None if path is None else Journal(path)
        self._state: StudyState | None = None
        self._folding = threading.RLock()
        self._asking = threading.Lock()
        self._staged: list[bytes] | None = None
        """The lines of an open transaction: in the state, but not yet on disk."""
        _OPEN.add(self)

    def __reduce__(self) -> NoReturn:
        raise BostratError(
            "a study cannot be pickled or copied; give it a `record`, and open that with Study.load(path)"
        )

    @classmethod
    def create_or_open(cls, path: str | os.PathLike[str] | None, header: Header) -> Self:
        """`header` is written only where there is no record yet; opening one takes no lock."""
        store = cls(path)
        if not store.holds_study():
            require_molecules(header.problem)
            with store._file_lock("write"):
                if not store.holds_study():  # another process may have come first
                    store.append(header)
        return store

    @contextmanager
    def reading(self) -> Iterator[StudyState]:
        """The state, with all that any process has recorded. It holds still inside the block."""
        with self._folding:
            if (state := self._catch_up()) is None:
                raise RecordError(f"{self.journal and self.journal.path} holds no study yet")
            yield state

    @contextmanager
    def writing(self) -> Iterator[StudyState]:
        """As `reading`, and no one else appends meanwhile."""
        with self._folding:
            lock = self._file_lock("write") if self._staged is None else nullcontext()
            with lock, self.reading() as state:
                yield state

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """What is appended inside lands as one line, or not at all. An inner one can fail by itself."""
        with self.writing() as state:
            before, outer, staged = state.copy(), self._staged, list[bytes]()
            writing = False
            try:
                self._staged = staged
                yield
                if outer is not None:
                    outer += staged
                elif staged and self.journal:
                    writing = True
                    self.journal.append(joined(staged))
            except BaseException:
                self._state = before
                if writing:
                    self._forget()
                raise
            finally:
                self._staged = outer

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Asks take turns, so that each sees the others' pending points. Nothing else waits for them."""
        with self._folding:
            if self._staged is not None:
                raise BostratError("ask cannot be part of a transaction; call it before or after")
        with self._asking, self._file_lock("ask"):
            yield

    def running(self) -> AbstractContextManager[None]:
        """A second run would take the first one's pending trials for abandoned, so it is refused."""
        return self._file_lock("run", wait=False)

    def append(self, event: Event) -> None:
        """Call inside `writing`. The event is on disk when this returns, or when its transaction ends."""
        line = to_line(event)
        # Folded from its own text, so that memory is what a resume would see;
        # and folded first, so that no line is written that a resume would refuse.
        event = from_fields(json.loads(line))
        if self._staged is not None:
            assert isinstance(event, Change)
            self._fold(event)
            self._staged.append(line)
            return
        try:
            self._fold(event)
            if self.journal:
                self.journal.append(line)
        except BaseException:
            self._forget()
            raise

    def after_fork(self) -> None:
        """A child has none of its parent's other threads, so nothing would release what they held."""
        self._asking = threading.Lock()
        if self._folding.acquire(blocking=False):
            self._folding.release()
        else:
            self._folding, self._staged = threading.RLock(), None
            self._forget()

    def holds_study(self) -> bool:
        """Whether there is a record with a header."""
        return self.journal is not None and self.journal.path.exists() and self._catch_up() is not None

    def _catch_up(self) -> StudyState | None:
        if self.journal and self._staged is None:
            try:
                for event in self.journal.read():
                    self._fold(event)
            except RecordError:
                raise
            except BaseException as error:
                damage = self.journal.damage(error)
                self._forget()
                if isinstance(error, BostratError):
                    raise damage from None
                raise
        return self._state

    def _fold(self, event: Event) -> None:
        if self._state:
            self._state.apply(event)
        elif isinstance(event, Header):
            self._state = StudyState(event)

    def _forget(self) -> None:
        """After Ctrl-C or a failed write, memory may be out of step with the file, so it is read afresh."""
        if self.journal:
            self._state = None
            self.journal.rewind()

    def _file_lock(self, purpose: str, *, wait: bool = True) -> AbstractContextManager[None]:
        return self.journal.lock(purpose, wait=wait) if self.journal else nullcontext()


_OPEN: weakref.WeakSet[Store] = weakref.WeakSet()


def _after_fork() -> None:
    for store in _OPEN:
        store.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)

"""Ctrl-C, SIGTERM and a closed terminal."""

import functools
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from types import FrameType
from typing import Any, NoReturn

Handler = Callable[[int, FrameType | None], Any]

ENDING_SIGNALS = [each for each in signal.Signals if each.name in ("SIGHUP", "SIGINT", "SIGTERM")]

_replacements: list[tuple[int, Any, Handler]] = []
"""Each signal whose handler is replaced, with the earlier handler and ours."""


class Terminated(SystemExit):
    """A signal asked the run to end. Any other `SystemExit` ends only its trial."""


class _Sigterms:
    """Counts this process's SIGTERMs through Python's wake-up descriptor, which hears any handler's.

    A handler of ours would not do: objectives and Dask put theirs in its place.
    """

    def __init__(self) -> None:
        self._sockets: tuple[socket.socket, socket.socket] | None = None
        self._lock = threading.Lock()
        self._count = 0
        self._listening = False
        self._masks: dict[int, Any] = {}

    def count(self) -> int:
        """How many have come while it was listening."""
        with self._lock:
            if self._sockets:
                with suppress(BlockingIOError):
                    self._count += self._sockets[0].recv(65_536).count(signal.SIGTERM)
            return self._count

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Only the main thread can begin to listen, so a thread of Dask's asks it to, for good."""
        if dask := sys.modules.get("distributed"):
            with suppress(ValueError):  # this is no worker
                dask.get_worker().loop.add_callback(self._listen)
        began = self._listen()
        try:
            yield
        finally:
            if began:
                self._stop_listening()

    def before_fork(self) -> None:
        """A child that is terminated at birth, as by `Pool.terminate`, must not count as its parent."""
        if self._listening:
            self._masks[threading.get_ident()] = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def after_fork(self, *, in_child: bool) -> None:
        if in_child:
            self._sockets, self._lock = None, threading.Lock()
            if self._listening:
                self._stop_listening()
            for number, earlier, ours in reversed(_replacements):  # ours would raise into the run's own code
                if signal.getsignal(number) is ours:
                    signal.signal(number, earlier)
        if (mask := self._masks.pop(threading.get_ident(), None)) is not None:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _listen(self) -> bool:
        if self._listening or not _in_main_thread():
            return False
        if self._sockets is None:
            receiver, sender = socket.socketpair()
            receiver.setblocking(False)
            sender.setblocking(False)
            self._sockets = receiver, sender
        earlier = signal.set_wakeup_fd(self._sockets[1].fileno(), warn_on_full_buffer=False)
        if earlier != -1:  # an event loop depends on it
            signal.set_wakeup_fd(earlier)
        self._listening = earlier == -1
        return self._listening

    def _stop_listening(self) -> None:
        signal.set_wakeup_fd(-1)
        self._listening = False


sigterms = _Sigterms()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=sigterms.before_fork,
        after_in_parent=functools.partial(sigterms.after_fork, in_child=False),
        after_in_child=functools.partial(sigterms.after_fork, in_child=True),
    )


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Treat SIGTERM and a closed terminal as Ctrl-C, unless the caller or `nohup` handles them."""

    def terminate(number: int, _: object) -> NoReturn:
        raise Terminated(128 + number)

    def replacement(current: Any) -> Handler | None:
        if getattr(current, "__module__", "") == "dask_jobqueue.runner":  # makes Ctrl-C a silent exit with 0
            return signal.default_int_handler
        return terminate if current == signal.SIG_DFL else None

    with _replace_handlers(replacement), sigterms.listening():
        yield


@contextmanager
def reraise_signals() -> Iterator[None]:
    """Raise again what a signal raised inside: scikit-learn catches Ctrl-C and returns a half-done fit.

    A SIGTERM that went to a handler of the function's own is passed on to the caller's.
    """
    heard: set[int] = set()
    raised: list[BaseException] = []

    def noting(handler: Handler, number: int, frame: FrameType | None) -> None:
        heard.add(number)
        try:
            handler(number, frame)
        except BaseException as error:
            raised.append(error)
            raise

    before, callers = sigterms.count(), signal.getsignal(signal.SIGTERM)
    with _replace_handlers(lambda current: functools.partial(noting, current) if callable(current) else None):
        yield
    if raised:
        raise raised[0]
    if sigterms.count() > before and signal.SIGTERM not in heard and callable(callers) and _in_main_thread():
        callers(signal.SIGTERM, None)


def preserve_handlers() -> AbstractContextManager[None]:
    """Undo what is done to the signals' handlers inside, as by an import."""
    return _replace_handlers(lambda current: current)


@contextmanager
def _replace_handlers(replacement: Callable[[Any], Handler | None]) -> Iterator[None]:
    with ExitStack() as restore:
        for number in ENDING_SIGNALS:
            if _in_main_thread() and (handler := replacement(signal.getsignal(number))) is not None:
                restore.callback(signal.signal, number, earlier := signal.signal(number, handler))
                _replacements.append((number, earlier, handler))
                restore.callback(_replacements.pop)
        yield


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()

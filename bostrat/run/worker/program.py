"""A program in any language as the objective."""

import codecs
import functools
import io
import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bostrat.limits import MAX_LINE_LENGTH, MAX_LOG_BYTES
from bostrat.run.worker.folder import Log
from bostrat.run.worker.output import OutputFormat, OutputParser, agree, as_number
from bostrat.run.worker.processes import POLL_SECONDS, describe_exit, end_processes
from bostrat.run.worker.task import Abort, Attempt, Curve, Task, exit_status, measure

_CHUNK_BYTES = 65_536
_DRAIN_SECONDS = 1
"""How long output may follow the program's exit, as through `tee`. A daemon may hold the pipes for ever."""
_SIMULTANEOUS_SECONDS = 0.1
"""Two pipes keep no common order, so lines that arrive closer than this may have been printed either way."""


@dataclass(frozen=True)
class Program:
    """Runs a command line in `directory`, and reads its result from `result_file` or else its output."""

    arguments: Sequence[str]
    directory: Path
    env: Mapping[str, str] = field(repr=False)
    form: OutputFormat
    result_file: Path | None

    def evaluate(self, task: Task) -> Attempt:
        task.folder.make_checkpoint()
        return measure(task, functools.partial(self._run, task))

    def _run(self, task: Task, curve: Curve, stop_clock: Callable[[], object]) -> Any:
        out = OutputParser(self.form, curve, reads_json=True)
        err = OutputParser(self.form, curve, reads_json=False)
        earlier_file = _version(self.result_file)
        process = self._start(task)
        pumps = [
            threading.Thread(target=_pump, args=(pipe, task.folder.log(stream), parser), daemon=True)
            for pipe, stream, parser in ((process.stdout, "stdout", out), (process.stderr, "stderr", err))
        ]
        try:
            for pump in pumps:
                pump.start()
            code = _await(process, task, curve)
        except BaseException:
            end_processes({task.folder.marker}, process.pid)
            process.wait()
            raise
        finally:
            stop_clock()
            _drain(pumps)
            end_processes({task.folder.marker}, process.pid)  # whatever it left in the background
            _drain(pumps)
        if code:
            last_words = (err.last_line or out.last_line).strip()
            reason = f"{self.arguments[0]} {describe_exit(code)}: {last_words:.500}".removesuffix(": ")
            raise Abort(exit_status(code), reason)
        if self.result_file is None:
            return _result(out, out, err, "its output")
        if _version(self.result_file) in (None, earlier_file):
            raise Abort("failed", f"it did not write {self.result_file}")
        return _result(self._read(self.result_file), out, err, str(self.result_file))

    def _start(self, task: Task) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                self.arguments,
                cwd=self.directory,
                env={**os.environ, **self.env, task.folder.marker: "1"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise Abort("failed", f"cannot start {self.arguments[0]}: {error}") from None

    def _read(self, path: Path) -> OutputParser:
        try:
            if path.stat().st_size > MAX_LOG_BYTES:
                raise Abort("failed", f"{path} is over the limit of {MAX_LOG_BYTES:,} bytes")
            text = path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise Abort("failed", f"cannot read {path}: {error.strerror}") from None
        parser = OutputParser(self.form, None, reads_json=True)
        for line in text.splitlines():
            parser.read(line)
        parser.read_json(text)  # one object may span the lines
        return parser


def _await(process: subprocess.Popen[bytes], task: Task, curve: Curve) -> int:
    since = time.monotonic()
    while True:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(POLL_SECONDS)
        if curve.ending:
            raise curve.ending
        task.abort_if_due(since)


def _drain(pumps: Sequence[threading.Thread]) -> None:
    deadline = time.monotonic() + _DRAIN_SECONDS
    for pump in pumps:
        pump.join(deadline - time.monotonic())


def _pump(pipe: io.BufferedReader, log: Log, parser: OutputParser) -> None:
    """A carriage return ends a line too, as progress bars use it. Of an overlong line the end is read."""
    decoder, unfinished = codecs.getincrementaldecoder("utf-8-sig")("replace"), ""
    with pipe:
        while chunk := pipe.read1(_CHUNK_BYTES):
            log.append(text := decoder.decode(chunk))
            first, *others = text.replace("\r", "\n").split("\n")
            *lines, unfinished = unfinished[-MAX_LINE_LENGTH:] + first, *others
            for line in lines:
                parser.read(line)
    parser.read(unfinished)


def _result(parser: OutputParser, out: OutputParser, err: OutputParser, source: str) -> Any:
    """What `parser` has found, which has read the result file if there is one, and is `out` otherwise."""
    form, from_file = parser.form, {} if parser is out else parser.matched
    matched = {
        name: as_number(from_file[name].text if name in from_file else _last_match(name, out, err))
        for name in err.matched | out.matched | from_file
    }
    unmatched = [name for name in form.patterns if name in form.outcomes and name not in matched]
    outdated = parser.superseded_by or (parser.provisional and unmatched)
    if result := matched if outdated else parser.object | matched:
        from_progress = result.keys() - matched.keys() if parser is out and out.provisional else set()
        if form.measured and form.measured[0] in from_progress:
            _require_agreement(str(result[form.measured[0]]), err)
        return result
    if form.patterns:
        raise Abort("failed", f"no pattern matched {source}")
    if isinstance(number := as_number(parser.last_line), float):
        _require_agreement(parser.last_line, *([out, err] if parser is out else [parser]))
        return number
    if form.measured and form.in_words.fullmatch(text := parser.last_line.strip()):
        return text
    if not form.measured:
        return None
    if parser.superseded_by:
        hint = "print a JSON object on a line of its own, or give `patterns`"
        raise Abort("failed", f"cannot read the result {parser.superseded_by[-200:]!r} in {source}; {hint}")
    ending = f"it ends with {parser.last_line[-200:]!r}" if parser.last_line else "it is empty"
    hint = "; `patterns` can read other forms" if parser.last_line else ""
    raise Abort("failed", f"{source} has no JSON line with {form.outcomes[0]!r}; {ending}{hint}")


def _last_match(name: str, out: OutputParser, err: OutputParser) -> str:
    """The later of a pattern's last matches in the two streams."""
    if name not in out.matched or name not in err.matched:
        return (out.matched | err.matched)[name].text
    printed, logged = out.matched[name], err.matched[name]
    if agree(printed.text, logged.text):
        return max(printed.text, logged.text, key=len)
    if abs(printed.arrived - logged.arrived) > _SIMULTANEOUS_SECONDS:
        return printed.text if printed.arrived > logged.arrived else logged.text
    if logged.repeated and not printed.repeated:  # a progress bar, and then the result
        return printed.text
    raise Abort(
        "failed",
        f"the pattern for {name!r} matched {printed.text!r:.200} in standard output and {logged.text!r:.200} "
        "in standard error, too close together to tell which came last; make it match the result only",
    )


def _require_agreement(number: str, *parsers: OutputParser) -> None:
    """A bare number or a progress line is not known to be the result, so it must not be contradicted."""
    for parser in parsers:
        if line := parser.contradiction(number):
            raise Abort(
                "failed",
                f"the line {line[-200:]!r} disagrees with {number.strip():.200}, the last value printed; "
                "print the result as a JSON object, or give `patterns`",
            )


def _version(path: Path | None) -> tuple[int, ...] | None:
    """Tells a file that this trial wrote from one that an earlier trial left."""
    with suppress(OSError):
        if path:
            found = path.stat()
            return found.st_ino, found.st_ctime_ns, found.st_size
    return None

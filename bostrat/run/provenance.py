"""What the record holds of a run's command or function, and whether that has changed."""

import hashlib
import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import PurePath

from bostrat.errors import RecordError
from bostrat.record.differences import differences
from bostrat.record.events import Evaluation
from bostrat.run.evaluator import Evaluator
from bostrat.run.outages import OUTAGE
from bostrat.run.redaction import CREDENTIAL, hide_credentials
from bostrat.study import Study

_IRRELEVANT = re.compile(rf"{CREDENTIAL.pattern}|(^|_)(THREADS|VISIBLE_DEVICES)$", re.IGNORECASE)
"""Credentials are rotated, and devices and threads go with the workers. Neither changes a result."""
_SCRIPT_SUFFIXES = {".py", ".sh", ".bash", ".r", ".jl", ".m", ".js", ".mjs", ".ts", ".pl", ".rb", ".lua"}
"""Other files among the arguments may be outputs, or data too large to read."""


def describe(evaluator: Evaluator, study: Study, rewrite: Callable[[str], str] = str) -> Evaluation:
    """What the results rest on, with `rewrite` applied to every text that may hold a path."""
    options, load = evaluator.options, evaluator.load

    def shown(text: str) -> str:
        return hide_credentials(rewrite(text), options.env)

    return Evaluation(
        command=None if load else [shown(word) for word in evaluator.command_template],
        function=options.function and shown(options.function),
        callable=_name_of(load()) if load and not options.function else None,
        patterns=options.patterns,
        result_file=options.result_file and shown(options.result_file),
        env={
            name: _hash(rewrite(value), study.created + name)
            for name, value in options.env.items()
            if "{worker}" not in value and not _IRRELEVANT.search(name)
        },
        scripts=_scripts(evaluator),
        record=study.record and str(study.record),
    )


def changes(evaluator: Evaluator, study: Study) -> list[str]:
    """How the evaluator differs from the one that gave the study's results. Moving the project is nothing."""
    old = study.evaluation
    if old is None or not _has_results(study):
        return []
    new = unmoved = describe(evaluator, study)
    if old.record and new.record and old.record != new.record:
        before, now = _roots(PurePath(old.record), PurePath(new.record))
        root = re.compile(rf"{re.escape(now)}(?=/|$)")
        unmoved = describe(evaluator, study, partial(root.sub, lambda _: before))
    found = []
    if old.command is not None and new.command is not None and unmoved.command is not None:
        words = zip(old.command, new.command, unmoved.command, strict=False)
        same = len(old.command) == len(new.command) and all(was in either for was, *either in words)
    elif old.function and new.function:
        same = old.function in (new.function, unmoved.function)
    else:
        same = _is_same_function(old, new)
    if not same:
        found.append(f"evaluate: from `{_title(old)}` to `{_title(new)}`")
    found += differences(old.patterns, new.patterns, ("evaluate", "patterns"))
    if old.result_file != unmoved.result_file:
        found += differences(old.result_file, new.result_file, ("evaluate", "result_file"))
    for name in old.env | new.env:
        if old.env.get(name) not in (new.env.get(name), unmoved.env.get(name)):
            verb = "added" if name not in old.env else "changed" if name in new.env else "removed"
            found.append(f"evaluate.env.{name}: {verb}")
    return found


def edits(study: Study, new: Evaluation) -> list[str]:
    """The scripts that were edited since the study's last run. Mending one is usual, and needs no consent."""
    old = study.evaluation.scripts if study.evaluation and _has_results(study) else {}
    return [
        f"evaluate: {name} was edited after the earlier results"
        for name, digest in new.scripts.items()
        if old.get(name, digest) != digest
    ]


def require_consent(evaluator: Evaluator, study: Study, found: list[str], *, retry_failed: bool) -> None:
    """Refuse changes about which the user has not spoken."""
    # A function that is passed from Python has only its name to go by, and a mended one often has another.
    mending = retry_failed or (study.ending and study.ending.rule == OUTAGE)
    if mending and study.evaluation and study.evaluation.callable and describe(evaluator, study).callable:
        found = [change for change in found if not change.startswith("evaluate: ")]
    if found:
        listed = "".join(f"\n  {change}" for change in found)
        raise RecordError(
            f"{study.record} holds results that were evaluated in another way:{listed}\n"
            "If they still count, run once with --keep-results (or keep_results=True). "
            "If not, choose another `record`; it can `borrow` from this one."
        )


def _has_results(study: Study) -> bool:
    return any(each.status in ("completed", "stopped") and each.execution for each in study.trials)


def _scripts(evaluator: Evaluator) -> dict[str, str]:
    function = (evaluator.options.function or "").rpartition(":")[0]
    program, *arguments = [function] if evaluator.load else evaluator.command_template
    found = {}
    for word in program, *(each for each in arguments if PurePath(each).suffix.lower() in _SCRIPT_SUFFIXES):
        with suppress(OSError, ValueError), (evaluator.directory / word).open("rb") as file:
            found[PurePath(word).name] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return found


def _is_same_function(old: Evaluation, new: Evaluation) -> bool:
    """Of a function that is passed from Python only the name is known, and a lambda has none."""
    names = {each.callable or re.split(r"[:.]", each.function or "")[-1] for each in (old, new)}
    return "" not in names and (len(names) == 1 or "<lambda>" in names)


def _name_of(function: object) -> str:
    """With the numbers that a `partial` binds. Other arguments may be secrets, or differ in every run."""
    if not isinstance(function, partial):
        return str(getattr(function, "__name__", type(function).__name__))
    keywords = [(f"{name}=", value) for name, value in sorted(function.keywords.items())]
    bound = [("", value) for value in function.args] + keywords
    numbers = ", ".join(f"{label}{value}" for label, value in bound if isinstance(value, int | float))
    return _name_of(function.func) + f"({numbers})" * bool(numbers)


def _title(evaluation: Evaluation) -> str:
    if evaluation.command is None:
        return str(evaluation.function or evaluation.callable)
    return " ".join(word if re.fullmatch(r"\S+", word) else shlex.quote(word) for word in evaluation.command)


def _roots(before: PurePath, now: PurePath) -> tuple[str, str]:
    """The folder that was moved or renamed: what is left of two paths without their common end."""
    while before.name == now.name and len(before.parts) > 2 and len(now.parts) > 2:
        before, now = before.parent, now.parent
    return str(before), str(now)


def _hash(value: str, salt: str) -> str:
    """A slow one, as any value may be a secret."""
    return hashlib.pbkdf2_hmac("sha256", os.fsencode(value), os.fsencode(salt), 200_000, dklen=8).hex()

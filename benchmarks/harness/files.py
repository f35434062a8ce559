"""Files of results: a line of JSON for each, sorted by key, so that a diff shows only what changed."""

import fcntl
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness.origins import Origin

Key = dict[str, Any]


class Row(NamedTuple):
    key: Key
    result: Any
    origin: Origin


def key_text(key: Key) -> str:
    return json.dumps(key, sort_keys=True)


def read_rows(path: Path) -> dict[str, Row]:
    """By the text of their keys. Of two lines with one key, the later counts."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return _by_key(Row(**json.loads(line)) for line in lines)


def merge_rows(path: Path, rows: Iterable[Row]) -> None:
    """Add `rows`, in place of any with their keys. Neither a crash nor a second writer loses a line."""
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        merged, draft = read_rows(path) | _by_key(rows), path.with_suffix(".tmp")
        with draft.open("w", encoding="utf-8") as file:
            for key in sorted(merged):
                print(json.dumps(merged[key]._asdict(), separators=(",", ":")), file=file)
            file.flush()
            os.fsync(file)
        draft.replace(path)
    finally:
        os.close(folder)


def _by_key(rows: Iterable[Row]) -> dict[str, Row]:
    return {key_text(row.key): row for row in rows}

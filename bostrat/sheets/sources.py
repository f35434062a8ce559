"""What a trial's `source` keeps of the sheet that it came from: its origin, and any units that it stated."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from bostrat.problem import Trial

_TEXT = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-f]{4})*"'
_WITH_UNITS = re.compile(rf", in units (\{{{_TEXT}: {_TEXT}(?:, {_TEXT}: {_TEXT})*\}})$")


def source(origin: str, units: Mapping[str, str]) -> str:
    """The text that `read_source` takes apart."""
    return f"{origin}, in units {json.dumps(units, ensure_ascii=False)}" if units else origin


def read_source(text: str | None) -> tuple[str, dict[str, str]]:
    """The origin and the units."""
    match = _WITH_UNITS.search(text := text or "")
    return (text[: match.start()], json.loads(match[1])) if match else (text, {})


def units_told(trials: Iterable[Trial]) -> dict[str, set[str]]:
    """For each parameter and outcome, the units that earlier sheets gave it."""
    units = defaultdict[str, set[str]](set)
    for text in {trial.source for trial in trials}:
        for name, unit in read_source(text)[1].items():
            units[name].add(unit)
    return units

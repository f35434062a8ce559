"""Every benchmark's results, by optimiser and key. A result is measured once, so a benchmark resumes."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from benchmarks.harness.files import Key, Row, key_text, merge_rows, read_rows
from benchmarks.harness.origins import OURS, Origin, current_origin, fingerprint
from benchmarks.harness.processes import parallel
from benchmarks.harness.report import progress


class Measurement(NamedTuple):
    """How to get one result. The key and the result are JSON, and the key names all that may vary."""

    key: Key
    measure: Callable[[], Any]
    optimiser: str = OURS

    @classmethod
    def of(cls, function: Callable[..., Any], /, **arguments: Any) -> Self:
        """A call whose arguments are its key."""
        return cls(arguments, partial(function, **arguments))


@dataclass
class Store:
    """One benchmark's results.

    Each new one goes to `runs/`, which git ignores. While measuring, only results of the code that is
    installed count, whether they are there or in the committed `results/`.
    """

    benchmark: str
    stored: bool = False  # measure nothing, and read only `results/`, whatever code made it
    publish: bool = False  # copy each result that is asked for to `results/`
    again: bool = False  # take no earlier result
    jobs: int = 1
    cached_peers: bool = False  # as `stored`, for all but bostrat
    packages: tuple[str, ...] = ()  # further ones whose versions are recorded
    root: Path = Path(__file__).parents[1]
    _known: dict[str, dict[str, Row]] = field(default_factory=dict, init=False)
    _used: dict[tuple[str, str], Origin] = field(default_factory=dict, init=False)

    def results(self, measurements: Iterable[Measurement]) -> list[Any]:
        """The result of each, in order."""
        wanted = list(measurements)
        self.complete(wanted)
        found = [self.find(each.optimiser, each.key) for each in wanted]
        if missing := [each for each, result in zip(wanted, found, strict=True) if result is None]:
            raise SystemExit(
                f"{self._published(missing[0].optimiser)} has no result for {key_text(missing[0].key)}. "
                "Make it with --publish in place of --stored."
            )
        return found

    def result(self, function: Callable[..., Any], /, **arguments: Any) -> Any:
        """That of one call."""
        return self.results([Measurement.of(function, **arguments)])[0]

    def grid(self, function: Callable[..., Any], /, **axes: Collection[Any]) -> np.ndarray:
        """`function` at every combination, with one dimension per axis and then those of its result."""
        calls = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
        results = np.array(self.results(Measurement.of(function, **call) for call in calls))
        return results.reshape(*map(len, axes.values()), *results.shape[1:])

    def complete(
        self, measurements: Iterable[Measurement], lacks: Callable[[Measurement], bool] | None = None
    ) -> None:
        """Make and keep, in order, the measurements that have no result, or those that `lacks` picks."""
        unique = {(each.optimiser, key_text(each.key)): each for each in measurements}
        wanted = [each for each in unique.values() if self._measures(each.optimiser)]
        earlier = defaultdict(list)
        for each in wanted:
            if row := self._row(each.optimiser, each.key):
                earlier[each.optimiser].append(row)
        if self.publish:
            for optimiser, rows in earlier.items():
                merge_rows(self._published(optimiser), rows)
        lacks = lacks or (lambda each: not self._row(each.optimiser, each.key))
        for optimiser, key, text in parallel(
            _measure, ((each,) for each in wanted if lacks(each)), self.jobs
        ):
            self._keep(optimiser, Row(key, json.loads(text), self._origin(optimiser)))
            progress(
                f"{optimiser}, {', '.join(f'{name} {value}' for name, value in key.items())}: {text:.100}"
            )

    def find(self, optimiser: str, key: Key) -> Any:
        """The result, or None."""
        if not (row := self._row(optimiser, key)):
            return None
        self._used[optimiser, key_text(key)] = row.origin
        return row.result

    def rows(self, optimiser: str) -> list[Row]:
        """All that count."""
        return list(self._rows(optimiser).values())

    def print_origins(self) -> None:
        """What made the results that were found. It need not be installed now."""
        counts = Counter((optimiser, *origin.items()) for (optimiser, _), origin in self._used.items())
        if counts:
            print("The results behind these figures, each made on one thread:\n")
        for (optimiser, *origin), count in sorted(counts.items()):
            print(f"- {count:,} of {optimiser}: {', '.join(map(' '.join, origin))}.")

    def _measures(self, optimiser: str) -> bool:
        return not (self.stored or (self.cached_peers and optimiser != OURS))

    def _row(self, optimiser: str, key: Key) -> Row | None:
        return self._rows(optimiser).get(key_text(key))

    def _rows(self, optimiser: str) -> dict[str, Row]:
        if optimiser not in self._known:
            self._known[optimiser] = self._read(optimiser)
        return self._known[optimiser]

    def _read(self, optimiser: str) -> dict[str, Row]:
        published = read_rows(self._published(optimiser))
        if not self._measures(optimiser):
            return published
        code = fingerprint(optimiser, self._origin(optimiser))
        fresh = {key: row for key, row in published.items() if fingerprint(optimiser, row.origin) == code}
        return {} if self.again else fresh | read_rows(self._local(optimiser))

    def _keep(self, optimiser: str, row: Row) -> None:
        self._rows(optimiser)[key_text(row.key)] = row
        merge_rows(self._local(optimiser), [row])
        if self.publish:
            merge_rows(self._published(optimiser), [row])

    def _origin(self, optimiser: str) -> Origin:
        return current_origin(optimiser, *self.packages)

    def _published(self, optimiser: str) -> Path:
        return self.root / "results" / self.benchmark / f"{optimiser}.jsonl"

    def _local(self, optimiser: str) -> Path:
        code = fingerprint(optimiser, self._origin(optimiser))
        return self.root / "runs" / self.benchmark / f"{optimiser}-{code}.jsonl"


def _measure(measurement: Measurement) -> tuple[str, Key, str]:
    """As JSON, so that a new result is just what it will be when it is read back."""
    text = json.dumps(measurement.measure(), default=lambda array: array.tolist())
    return measurement.optimiser, measurement.key, text

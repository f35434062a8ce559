"""The lines of a record. See docs/record.md."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from bostrat.errors import SpecError
from bostrat.problem import Ending, Execution, Params, Problem
from bostrat.problem.results import Result
from bostrat.problem.trials import CONFIRMING, Recheck
from bostrat.spec import IF_ANY, Spec, Whole
from bostrat.strategy import Choice, Environment

FORMAT = 2
"""Each format so far only adds events and fields, so earlier ones are read as they are."""


class BaseEvent(Spec):
    event: str
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="milliseconds"))


class Header(BaseEvent):
    event: Literal["study"] = "study"
    format: int = FORMAT
    problem: Problem
    recipe: dict[str, Any]
    """As the user asked for it."""
    choice: Choice
    seed: Whole = Field(ge=0)
    environment: Environment


class Ask(BaseEvent):
    event: Literal["ask"] = "ask"
    n: int = Field(gt=0)
    seen: int = Field(gt=0)
    """How many events it was computed from; others may have landed while it ran."""
    first_id: int
    points: list[Params]
    tags: list[tuple[int, ...]] = []
    """One per point, or none."""
    context: Annotated[Params, IF_ANY] = {}
    """The values that were given. Those of any other context are forecasts."""
    dequeued: Annotated[int, IF_ANY] = 0
    """How many entries it took from the queue."""
    whys: Annotated[list[str], IF_ANY] = []
    """For each of the first points, which came from the queue, who asked for it."""
    repeats: list[Recheck] = []
    """The trials that follow the points, each at the settings of an earlier one."""
    state: dict[str, Any]
    fallbacks: list[str] = []
    choice: Choice | None = None
    """Present when it changed, as is the environment."""
    environment: Environment | None = None


class Tell(BaseEvent):
    event: Literal["tell"] = "tell"
    id: int
    result: Result
    correction: bool = False
    params: Params | None = None
    """The settings that were used, if they are not the trial's."""
    observed: Annotated[list[str], IF_ANY] = []
    """The contexts that were only forecasts until now."""
    execution: Execution | None = None
    source: str | None = None


class Note(BaseEvent):
    """These notes join a trial's, or replace those of the same names."""

    event: Literal["note"] = "note"
    id: int
    notes: dict[str, str]


class Enqueue(BaseEvent):
    event: Literal["enqueue"] = "enqueue"
    points: list[Params]
    """Whole or partial."""


class Cancel(BaseEvent):
    event: Literal["cancel"] = "cancel"
    id: int


class Retry(BaseEvent):
    """These failed trials are pending again."""

    event: Literal["retry"] = "retry"
    ids: list[int]


class Evaluation(Spec):
    """What gives a run its results. It holds no value of an environment variable."""

    command: list[str] | None = None
    function: str | None = None
    """As a config names it."""
    callable: str | None = None
    """The name of a function that was passed from Python."""
    patterns: dict[str, str] = {}
    result_file: str | None = None
    env: dict[str, str] = {}
    """A salted hash for each variable that may bear on the results."""
    scripts: dict[str, str] = {}
    """A hash for each script that the command or function names, by its file's name."""
    record: str | None = None
    """Where the record lay, which tells a project that has moved from other paths."""


class Evaluate(BaseEvent):
    """The results from here on come from this."""

    event: Literal["evaluate"] = "evaluate"
    evaluation: Evaluation
    changes: list[str] = []
    """In words, if earlier results came from another."""


class Add(BaseEvent):
    event: Literal["add"] = "add"
    first_id: int
    points: list[Params]
    results: list[Result]
    source: str | None = None


class Amend(BaseEvent):
    event: Literal["amend"] = "amend"
    changes: list[str]
    """In words."""
    problem: dict[str, Any] = {}
    """The fields that changed."""
    recipe: dict[str, Any] | None = None
    """Present when it changed, as are the choice and the seed."""
    choice: Choice | None = None
    seed: Whole | None = Field(None, ge=0)


class Repeat(BaseEvent):
    """New pending trials at the settings of these."""

    event: Literal["repeat"] = "repeat"
    first_id: int
    ids: list[int]
    why: str = CONFIRMING


class Compare(BaseEvent):
    event: Literal["compare"] = "compare"
    winner: int
    loser: int
    tie: bool = False


class Borrow(BaseEvent):
    """All that is known of one related task. It replaces what was borrowed under that name."""

    event: Literal["borrow"] = "borrow"
    task: str = Field(min_length=1)
    rows: list[Params]
    """Settings and objectives."""


class End(BaseEvent):
    event: Literal["end"] = "end"
    ending: Ending


PACING = frozenset({"budget", "cost_budget", "batch_size", "repeats", "stopping", "start"})
"""The fields of a problem that may change without disturbing a recipe's state."""

Change = Tell | Note | Enqueue | Cancel | Retry | Evaluate | Add | Amend | Repeat | Compare | Borrow | End


class Transaction(BaseEvent):
    """Several changes on one line, so that a crash keeps all or none."""

    event: Literal["transaction"] = "transaction"
    events: list[Annotated[Change, Field(discriminator="event")]]


Event = Header | Ask | Change | Transaction
_KINDS: dict[str, type[Event]] = {kind.model_fields["event"].default: kind for kind in get_args(Event)}


def to_line(event: Event) -> bytes:
    # A file's name may hold a lone surrogate, whose escape is JSON's too.
    return json.dumps(event.to_dict(), ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def joined(lines: Sequence[bytes]) -> bytes:
    """The lines of changes as one: a transaction, if there are several. None is encoded twice."""
    if len(lines) == 1:
        return lines[0]
    opening, _, closing = to_line(Transaction(events=[])).rpartition(b"[]")
    return b"%b[%b]%b" % (opening, b", ".join(line.rstrip() for line in lines), closing)


def from_fields(fields: Any) -> Event:
    """The event that one line's JSON describes."""
    if not isinstance(fields, dict) or (kind := _KINDS.get(str(fields.get("event")))) is None:
        raise SpecError("not a known event")
    return kind.from_dict(fields)

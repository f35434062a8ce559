"""What a schedule does."""

import functools

from bostrat.engine.plan import Plan
from bostrat.strategy import parts


@functools.singledispatch
def follow(part: parts.BaseSchedule, plan: Plan) -> None:
    """Make as many picks as it can."""
    raise NotImplementedError(part.name)

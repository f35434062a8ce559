"""The parts that fill a strategy's slots: their options, defaults and abilities.

Each is plain data. `bostrat.engine` registers the code that carries it out.
"""

from bostrat.strategy.parts.acquisitions import *  # noqa: F403
from bostrat.strategy.parts.base import *  # noqa: F403
from bostrat.strategy.parts.batches import *  # noqa: F403
from bostrat.strategy.parts.models import *  # noqa: F403
from bostrat.strategy.parts.schedules import *  # noqa: F403
from bostrat.strategy.parts.searching import *  # noqa: F403

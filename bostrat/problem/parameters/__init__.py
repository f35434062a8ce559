"""Parameter types. Each maps its values to a block of `width` columns in the unit cube, and back."""

from typing import Annotated

from pydantic import Field

from bostrat.problem.parameters.base import BaseParameter
from bostrat.problem.parameters.categorical import Categorical
from bostrat.problem.parameters.fixed import Fixed
from bostrat.problem.parameters.listed import Ordinal
from bostrat.problem.parameters.permutation import Permutation
from bostrat.problem.parameters.ranges import Integer, Real
from bostrat.problem.values import Params, copied, hashable, is_number, plain, settings

Parameter = Annotated[
    Real | Integer | Ordinal | Categorical | Permutation | Fixed, Field(discriminator="type")
]

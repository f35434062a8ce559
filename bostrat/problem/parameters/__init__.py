"""Parameter types. Each maps its values to a block of `width` columns in the unit cube, and back."""

from typing import Annotated

from pydantic import Field

from bostrat.problem.parameters.base import BaseParameter, Params, is_number, scalar
from bostrat.problem.parameters.fixed import Fixed
from bostrat.problem.parameters.listed import Categorical, Ordinal
from bostrat.problem.parameters.ranges import Integer, Real

Parameter = Annotated[Real | Integer | Ordinal | Categorical | Fixed, Field(discriminator="type")]

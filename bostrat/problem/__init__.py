"""Problems, their search spaces and their trials."""

from bostrat.problem.objective import Objective
from bostrat.problem.outcomes import Outcome
from bostrat.problem.parameters import Categorical, Fixed, Integer, Ordinal, Params, Permutation, Real
from bostrat.problem.problem import Problem
from bostrat.problem.space import Space
from bostrat.problem.stopping_rules import Ending
from bostrat.problem.trials import Comparison, Execution, Trial

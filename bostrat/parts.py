"""All that a part of your own needs: each slot's base, and what its method takes and gives.

See docs/guide-parts.md. `Acquisition.kinds()` and its like give the built-in parts, to subclass or to wrap.
"""

from bostrat.strategy.acquisition import Acquisition as Acquisition
from bostrat.strategy.batch import BatchRule as BatchRule
from bostrat.strategy.design import Design as Design
from bostrat.strategy.embedding import Embedding as Embedding
from bostrat.strategy.generator import Generator as Generator
from bostrat.strategy.model import Model as Model
from bostrat.strategy.model import PerOutcomeModel as PerOutcomeModel
from bostrat.strategy.part import Part as Part
from bostrat.strategy.part import Trait as Trait
from bostrat.strategy.region import Region as Region
from bostrat.strategy.search import Search as Search
from bostrat.strategy.state import State as State
lazy from bostrat.engine.acquisition.base import acquire as acquire
lazy from bostrat.engine.candidates import Candidate as Candidate
lazy from bostrat.engine.domain import Box as Box
lazy from bostrat.engine.domain import Domain as Domain
lazy from bostrat.engine.generators.design import design_points as design_points
lazy from bostrat.engine.goal import Goal as Goal
lazy from bostrat.engine.models.fitted import FittedModel as FittedModel
lazy from bostrat.engine.models.per_outcome import Dataset as Dataset
lazy from bostrat.engine.optim.score import Score as Score
lazy from bostrat.engine.regions.subproblem import Subproblem as Subproblem
lazy from bostrat.engine.step import Step as Step
lazy from bostrat.engine.surrogate import Surrogate as Surrogate
lazy from bostrat.engine.training import TrainingData as TrainingData
lazy from bostrat.engine.training import rank as rank

"""Information about the optimum's value (MES, GIBBON), its place (PES), or both (JES).

The optima are sampled on a set of allowed, probably feasible points, so every kind of space is served.
"""

from botorch.acquisition.joint_entropy_search import qJointEntropySearch
from botorch.acquisition.max_value_entropy_search import qLowerBoundMaxValueEntropy, qMaxValueEntropy
from botorch.acquisition.predictive_entropy_search import qPredictiveEntropySearch

from bostrat.engine.acquisition.base import plausible_optima
from bostrat.engine.acquisition.thompson import draw
from bostrat.engine.models.posterior import Stacked
from bostrat.engine.optim.score import Score
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from bostrat.strategy.acquisition import InformationGain

_PES_ANCHORS = 16
"""Expectation propagation is cubic in the results that the optimum must beat, so only the best count."""


def information_gain(part: InformationGain, surrogate: Surrogate, step: Step) -> Score:
    model, candidates = surrogate.objectives, plausible_optima(surrogate, step, 512)
    if part.name == "mes":
        return Score(qMaxValueEntropy(model, candidates, num_mv_samples=part.optima), log=False)
    if part.name == "gibbon":
        return Score(qLowerBoundMaxValueEntropy(model, candidates, num_mv_samples=part.optima), log=False)
    values, places = draw(model, candidates, part.optima)[..., 0].max(dim=-1)
    if part.name == "jes":
        return Score(qJointEntropySearch(model, candidates[places], values[:, None]), log=False)
    anchored = Stacked([model], model.noise)
    anchored.train_inputs = (surrogate.X[surrogate.feasible_rows[:_PES_ANCHORS]],)  # type: ignore[assignment]
    return Score(qPredictiveEntropySearch(anchored, candidates[places], max_ep_iterations=50), log=False)

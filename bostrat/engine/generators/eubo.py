"""Expected utility of the best option (Lin et al. 2022; Astudillo et al. 2023).

Departure: the options always include the favourite so far, so that a comparison costs one new trial, not two.
"""

from collections.abc import Iterator

import numpy as np
import torch
from botorch.acquisition.preference import AnalyticExpectedUtilityOfBestOption, qExpectedUtilityOfBestOption

from bostrat.engine.acquisition.base import sampler
from bostrat.engine.candidates import Candidate
from bostrat.engine.generators.design import design_points
from bostrat.engine.models.failure import FailureClassifier
from bostrat.engine.models.preference import PreferenceModel
from bostrat.engine.optim.gradient import Function
from bostrat.engine.optim.score import Score, maximize
from bostrat.engine.step import Step
from bostrat.problem.expression import Array

_SAMPLES, _MAX_OPTIONS, _START_POINTS = 128, 16, 5


def generate(step: Step) -> Iterator[Candidate]:
    yield from design_points(step, step.strategy.design.initial - step.trial_index)
    if not step.candidates.remaining:
        return
    if (preferences := step.cached("preferences", lambda: PreferenceModel.fit(step))) is None:
        return
    failures, liked = FailureClassifier.fit(step), favourites(preferences)
    for _ in range(step.candidates.remaining):
        options = np.vstack([liked[:1], step.candidates.pending[-_MAX_OPTIONS:]])
        score = Score(gain_over(preferences, options), log=False, chunk=64)
        if failures:
            score = score.weighted(lambda X: failures.log_probability(X[:, 0]))
        if (found := search(preferences, score, liked)) is not None and not step.candidates.is_crowded(found):
            yield Candidate(found)


@torch.no_grad()
def favourites(preferences: PreferenceModel) -> Array:
    """The trials that have been compared, best first."""
    X = preferences.step.tensor(preferences.step.data.completed)
    return X[preferences.mean(X).argsort(descending=True, stable=True)].numpy(force=True)


def search(preferences: PreferenceModel, score: Score, liked: Array) -> Array | None:
    """The best new point by `score`, from near the `liked` ones."""
    step, scale = preferences.step, preferences.gp.covar_module.base_kernel.lengthscale[0].numpy(force=True)
    return maximize(step, score, step.search_bounds(), liked[:_START_POINTS], scale)[0]


def gain_over(preferences: PreferenceModel, others: Array) -> Function:
    """How much one more option adds to the expected utility of the best of `others`."""
    options = preferences.step.tensor(others)
    if len(options) == 1:
        return AnalyticExpectedUtilityOfBestOption(preferences.gp, previous_winner=options)
    together = qExpectedUtilityOfBestOption(preferences.gp, sampler=sampler(_SAMPLES), X_pending=options)
    with torch.no_grad():
        without = together(options[:1])
    return lambda X: together(X) - without

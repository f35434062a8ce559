"""What the comparisons say. Nothing here changes a study's state."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from botorch.acquisition.preference import AnalyticExpectedUtilityOfBestOption

from bostrat.engine.isolation import isolated
from bostrat.engine.job import Job
from bostrat.engine.models.preference import PreferenceModel
from bostrat.engine.step import Step
from bostrat.errors import BostratError
from bostrat.problem.front import utilities


@contextmanager
def learned(job: Job) -> Iterator[PreferenceModel]:
    with isolated(job, draws_globally=True):
        if (preferences := PreferenceModel.fit(Step(job))) is None:
            raise BostratError("no comparison stands between two trials that completed")
        yield preferences


def utilities_of(job: Job, results: Sequence[Mapping[str, float]]) -> list[float]:
    """The utility of each of these values of the objectives."""
    with learned(job) as preferences, torch.no_grad():
        described = preferences.step.tensor(utilities(job.problem, results))
        return list(preferences.mean(preferences.scaled(described)).tolist())


def best_pair(job: Job, pairs: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """The one with the highest expected utility of its better option."""
    with isolated(job, draws_globally=True):
        if (preferences := PreferenceModel.fit(Step(job))) is None:
            return pairs[0]
        options = preferences.features(np.ravel(pairs).tolist()).view(len(pairs), 2, -1)
        eubo = AnalyticExpectedUtilityOfBestOption(preferences.gp)
        with torch.no_grad():
            values = torch.cat([eubo(chunk) for chunk in options.split(64)])
        return pairs[int(values.argmax())]

"""A model of one outcome at a time stands on its own."""

import numpy as np
import pytest
import torch
from botorch.models import SingleTaskGP

import bostrat
from bostrat import parts
from bostrat.engine.isolation import isolated
from bostrat.engine.models.transforms import LogTransform, OutcomeTransform
from tests.engine.bench import job_of

PROBLEM = {
    "parameters": {name: {"type": "real", "bounds": [0, 1]} for name in "ab"},
    "objectives": {"y": "minimize"},
}
X = np.vstack([[0.5, 0.5], np.random.default_rng(0).random((15, 2))])


class Stretched(parts.PerOutcomeModel):
    def train_outcome(self, data, step):
        model = SingleTaskGP(data.X, data.Y, outcome_transform=None)
        model.covar_module.lengthscale, model.likelihood.noise = torch.tensor([0.1, 0.4]), 0.01
        return model


def subproblem(y, **slots):
    study = bostrat.Study(PROBLEM, bostrat.Strategy(**slots), seed=0)
    study.add({"a": a, "b": b, "y": value} for (a, b), value in zip(X, y, strict=True))
    with isolated(job := job_of(study)):
        return job.strategy.region.subproblems(parts.Step(job))[0]


def test_the_trust_region_and_the_noise_are_the_models_own(monkeypatch):
    monkeypatch.delattr("bostrat.engine.models.dense.likelihood.fit")
    found = subproblem(np.square(X - 0.5).sum(1), model=Stretched, region={"name": "trust", "length": 0.2})
    assert found.box.upper - found.box.lower == pytest.approx([0.1, 0.4])
    assert found.surrogate.model.noise.item() == pytest.approx(0.01)


def test_a_model_without_lengthscales_gets_a_cube():
    found = subproblem(np.square(X - 0.5) @ [1, 99], model="forest", region={"name": "trust", "length": 0.2})
    assert found.box.upper - found.box.lower == pytest.approx([0.2, 0.2])


@pytest.mark.parametrize(
    ("y", "kind"), [(np.exp(8 * X[:, 0]), LogTransform), (-(X[:, 0] ** 2), OutcomeTransform)]
)
def test_only_results_with_a_tail_of_bad_ones_are_transformed(y, kind):
    assert type(subproblem(y, model="forest").surrogate.transforms[0]) is kind

"""BoTorch's own models."""

from dataclasses import replace
from typing import Any

import torch
from botorch.fit import fit_fully_bayesian_model_nuts, fit_gpytorch_mll
from botorch.models import MultiTaskGP
from botorch.models.fully_bayesian import SaasFullyBayesianSingleTaskGP
from botorch.models.map_saas import EnsembleMapSaasSingleTaskGP
from botorch.models.model import Model
from botorch.models.robust_relevance_pursuit_model import RobustRelevancePursuitSingleTaskGP
from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior
from gpytorch.kernels import IndexKernel, ScaleKernel
from gpytorch.mlls import ExactMarginalLogLikelihood, VariationalELBO
from gpytorch.models import ExactGP

from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.dense.missing import UNSEEN
from bostrat.engine.models.fitted import FittedModel, estimates, fit_default, or_default
from bostrat.engine.models.per_outcome import Dataset
from bostrat.engine.models.posterior import Stacked
from bostrat.engine.step import Step
from bostrat.engine.training import TrainingData
from bostrat.strategy.model import JointGP, MapSaasGP, RobustGP, SaasGP
from bostrat.strategy.model import Model as ModelPart


def saas(part: SaasGP, data: Dataset) -> Model:
    model = SaasFullyBayesianSingleTaskGP(data.X, data.Y, data.Yvar)
    seed = int(torch.randint(2**31, ()))
    fit_fully_bayesian_model_nuts(
        model,
        warmup_steps=part.warmup,
        num_samples=part.draws,
        thinning=part.thinning,
        disable_progbar=True,
        seed=seed,
    )
    return model


def map_saas(part: MapSaasGP, data: Dataset) -> Model:
    return optimised(
        part,
        EnsembleMapSaasSingleTaskGP(data.X, data.Y, data.Yvar, num_taus=part.taus, outcome_transform=None),
    )


def robust(part: RobustGP, data: Dataset) -> Model:
    """Ament et al. (2024): a few results get a noise of their own, and Bayesian selection says how many."""
    kernel = ScaleKernel(get_covar_module_with_dim_scaled_prior(data.X.shape[-1], use_rbf_kernel=False))
    model = RobustRelevancePursuitSingleTaskGP(
        data.X, data.Y, data.Yvar, covar_module=kernel, outcome_transform=None
    )
    counts = sorted({round(share * part.outliers * len(data.X)) for share in (0, 0.25, 0.5, 1)})
    model.prior_mean_of_support = max(model.prior_mean_of_support, 1)  # BoTorch's is zero below five results
    return optimised(part, model, numbers_of_outliers=counts)


@or_default
def joint(part: JointGP, data: TrainingData, step: Step) -> FittedModel:
    """It correlates the outputs of the default GP, and takes their transforms and noise from that."""
    apart = fit_default(part, data, step)
    dense = apart.model
    assert isinstance(dense, DenseGP)
    if len(data.outcomes) == 1:
        return apart
    correlated = _coregionalised(part, dense).requires_grad_(False).eval()
    model = Stacked([correlated], dense.noise)
    with torch.no_grad():
        values = estimates(part, dense.Y, dense.Y_noise, model.marginals(dense.X)[0])
    return replace(apart, model=model, values=values, correlated=correlated)


def _coregionalised(part: JointGP, dense: DenseGP) -> Model:
    (n, d), m = dense.X.shape, dense.num_outputs
    tasks = torch.arange(m).to(dense.X).repeat_interleave(n)[:, None]
    X = torch.cat([dense.X.repeat(m, 1), tasks], dim=1)
    Y, Y_noise = dense.Y.T.reshape(-1, 1), dense.Y_noise.T.reshape(-1, 1)
    rows = Y_noise[:, 0] < UNSEEN
    model = MultiTaskGP(X[rows], Y[rows], d, Y_noise[rows], outcome_transform=None)
    # The default has no negative correlations.
    model.covar_module.kernels[1] = IndexKernel(m, rank=m, active_dims=[d]).to(X)
    return optimised(part, model)


def optimised(part: ModelPart, model: Model, **options: Any) -> Model:
    if isinstance(model, ExactGP):
        mll = ExactMarginalLogLikelihood(model.likelihood, model)
    else:
        mll = VariationalELBO(model.likelihood, model.model, num_data=len(model.model.train_targets))  # type: ignore[union-attr, arg-type]
    fit_gpytorch_mll(mll, optimizer_kwargs={"options": {"maxiter": part.fit_iterations}}, **options)
    return model

"""BoTorch's own models, and the user's."""

import functools
from typing import Any, NamedTuple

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
from gpytorch.models import ApproximateGP, ExactGP
from torch import Tensor

from bostrat.engine.models.dense import DenseGP
from bostrat.engine.models.gaps import UNSEEN
from bostrat.engine.plan import Plan
from bostrat.engine.plugins import construct
from bostrat.strategy import parts


class Output(NamedTuple):
    """The data of one output."""

    key: str
    """Which of the ask's surrogates it belongs to."""
    column: int
    X: Tensor
    Y: Tensor
    noise: Tensor | None
    """Variances, unless they are to be inferred."""


@functools.singledispatch
def fit_one(part: parts.BaseModelPart, plan: Plan, data: Output) -> Model:
    raise NotImplementedError(part.name)


@fit_one.register
def _saas(part: parts.SaasModel, plan: Plan, data: Output) -> Model:
    model = SaasFullyBayesianSingleTaskGP(data.X, data.Y, data.noise)
    seed = int(torch.randint(2**31, ()))
    fit_fully_bayesian_model_nuts(
        model,
        warmup_steps=part.warmup,
        num_samples=part.draws,
        thinning=part.thinning,
        disable_progbar=True,
        seed=seed,
    )
    return frozen(model)


@fit_one.register
def _map_saas(part: parts.MapSaasModel, plan: Plan, data: Output) -> Model:
    return _optimised(
        part,
        EnsembleMapSaasSingleTaskGP(data.X, data.Y, data.noise, num_taus=part.taus, outcome_transform=None),
    )


@fit_one.register
def _plugin(part: parts.PluginModel, plan: Plan, data: Output) -> Model:
    needed = {} if data.noise is None else {"train_Yvar": data.noise}
    model: Model = construct(part, Model, data.X, data.Y, needed=needed)
    if not model.training:  # it came fitted
        return model
    return (
        _optimised(part, model)
        if isinstance(model, ExactGP) or isinstance(getattr(model, "model", None), ApproximateGP)
        else model
    )


@fit_one.register
def _robust(part: parts.RobustModel, plan: Plan, data: Output) -> Model:
    """Ament et al. (2024): a few results get a noise of their own, and Bayesian selection says how many."""
    kernel = ScaleKernel(get_covar_module_with_dim_scaled_prior(data.X.shape[-1], use_rbf_kernel=False))
    model = RobustRelevancePursuitSingleTaskGP(
        data.X, data.Y, data.noise, covar_module=kernel, outcome_transform=None
    )
    counts = sorted({round(share * part.outliers * len(data.X)) for share in (0, 0.25, 0.5, 1)})
    model.prior_mean_of_support = max(model.prior_mean_of_support, 1)  # BoTorch's is zero below five results
    return _optimised(part, model, numbers_of_outliers=counts)


def joint(part: parts.JointModel, dense: DenseGP) -> Model:
    """Intrinsic coregionalisation, with each output's noise as the dense GP found it."""
    (n, d), m = dense.X.shape, dense.num_outputs
    tasks = torch.arange(m).to(dense.X).repeat_interleave(n)[:, None]
    X = torch.cat([dense.X.repeat(m, 1), tasks], dim=1)
    Y, Y_noise = dense.Y.T.reshape(-1, 1), dense.Y_noise.T.reshape(-1, 1)
    rows = Y_noise[:, 0] < UNSEEN
    model = MultiTaskGP(X[rows], Y[rows], d, Y_noise[rows], outcome_transform=None)
    # The default has no negative correlations.
    model.covar_module.kernels[1] = IndexKernel(m, rank=m, active_dims=[d]).to(X)
    return _optimised(part, model)


def _optimised(part: parts.BaseModelPart, model: Model, **options: Any) -> Model:
    if isinstance(model, ExactGP):
        mll = ExactMarginalLogLikelihood(model.likelihood, model)
    else:
        mll = VariationalELBO(model.likelihood, model.model, num_data=len(model.model.train_targets))  # type: ignore[union-attr, arg-type]
    fit_gpytorch_mll(mll, optimizer_kwargs={"options": {"maxiter": part.fit_iterations}}, **options)
    return frozen(model)


def frozen(model: Model) -> Model:
    return model.requires_grad_(False).eval()

"""The dense GP against stock GPyTorch at equal hyperparameters, and against finite differences."""

import numpy as np
import pytest
import torch
from botorch.acquisition import LogExpectedImprovement, qKnowledgeGradient, qLogNoisyExpectedImprovement
from botorch.acquisition.analytic import _log_ei_helper
from botorch.models import SingleTaskGP
from botorch.models.map_saas import EnsembleMapSaasSingleTaskGP
from botorch.optim import optimize_acqf
from botorch.sampling import SobolQMCNormalSampler
from gpytorch.kernels import MaternKernel, RBFKernel, ScaleKernel
from gpytorch.mlls import ExactMarginalLogLikelihood
from torch.testing import assert_close

from bostrat import Strategy
from bostrat.engine.acquisition.base import log_improvement
from bostrat.engine.models.dense import likelihood
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.dense.kernel import Hyperparameters
from bostrat.engine.models.dense.prior import Prior
from bostrat.engine.models.posterior import Stacked
from bostrat.engine.models.transforms import candidate_transforms
from bostrat.problem import Real, Space


def rand(*shape, seed=0):
    return torch.rand(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


X = rand(15, 3)
Y = torch.stack([torch.sin(5 * X[:, 0]) + X[:, 1], X.square().sum(-1)], dim=1)
NOISE = 0.001 + 0.02 * rand(15, 2, seed=1)
HYPER = Hyperparameters(0.3 + rand(2, 3, seed=2), 2 + rand(2), *(0.5 + rand(2, 2, seed=3)), rand(2, seed=4))


def dense():
    return DenseGP(X, Y, NOISE, HYPER, NOISE.mean(0))


def stock(output, X=X, Y=Y, noise=NOISE):
    trend = ScaleKernel(RBFKernel(ard_num_dims=3)).double()
    detail = ScaleKernel(MaternKernel(nu=2.5, ard_num_dims=3)).double()
    trend.base_kernel.lengthscale, trend.outputscale = HYPER.lengthscale[output], HYPER.trend[output]
    detail.base_kernel.lengthscale = HYPER.lengthscale[output] / HYPER.lengthscale_ratio[output]
    detail.outputscale = HYPER.detail[output]
    kernel = trend + detail
    model = SingleTaskGP(X, Y[:, [output]], noise[:, [output]], covar_module=kernel, outcome_transform=None)
    model.mean_module.constant = HYPER.mean[output]
    return model


def assert_same_posterior(ours, theirs):
    assert_close(ours.mean, theirs.mean)
    assert_close(ours.variance, theirs.variance)
    assert_close(ours.distribution.covariance_matrix, theirs.distribution.covariance_matrix)


@pytest.mark.parametrize("shape", [(1, 3), (4, 3), (5, 2, 3), (2, 5, 1, 3)])
@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("output", [0, 1])
def test_posterior_equals_gpytorch(shape, noisy, output):
    points = rand(*shape, seed=5)
    theirs = stock(output).posterior(points, observation_noise=noisy)
    assert_same_posterior(dense().posterior(points, [output], observation_noise=noisy), theirs)
    assert_same_posterior(dense().subset_output([output]).posterior(points, observation_noise=noisy), theirs)
    assert_same_posterior(dense().to_gpytorch(output).posterior(points, observation_noise=noisy), theirs)


def test_outputs_are_independent_blocks():
    points = rand(4, 3, seed=5)
    blocks = [stock(output).posterior(points).distribution.covariance_matrix for output in (0, 1)]
    for model in (dense(), Stacked([stock(0), stock(1)], NOISE.mean(0))):
        assert_close(model.posterior(points).distribution.covariance_matrix, torch.block_diag(*blocks))


def test_input_gradients_equal_gpytorch_and_finite_differences():
    points = torch.cat([rand(2, 3, seed=6), X[:1]]).requires_grad_()  # the last lies on a result

    def summary(model):
        posterior = model.posterior(points)
        return (
            posterior.mean.sum() + posterior.variance.sum() + posterior.distribution.covariance_matrix[0, 1]
        )

    ours, theirs = (
        torch.autograd.grad(summary(model), points)[0] for model in (dense().subset_output([0]), stock(0))
    )
    assert_close(ours, theirs)
    assert torch.autograd.gradcheck(lambda points: dense().marginals(points), points)


@pytest.mark.parametrize("parent", [dense, lambda: Stacked([stock(0), stock(1)], NOISE.mean(0))])
def test_conditioning_equals_fitting_with_the_new_rows(parent):
    new, values, noise, points = (
        rand(3, 3, seed=7),
        rand(3, 2, seed=8),
        0.01 + rand(3, 2, seed=9),
        rand(4, 2, 3, seed=10),
    )
    model = parent().condition_on_observations(new[:1], values[:1], noise[:1])
    model = model.condition_on_observations(new[1:], values[1:], noise[1:])
    for output in (0, 1):
        theirs = stock(output, torch.cat([X, new]), torch.cat([Y, values]), torch.cat([NOISE, noise]))
        assert_same_posterior(model.posterior(points, [output]), theirs.posterior(points))


def test_marginals_equal_the_posteriors():
    points = rand(4, 2, 3, seed=14)
    assert_close(dense().marginals(points), Stacked([stock(0), stock(1)], NOISE.mean(0)).marginals(points))


def test_an_ensemble_scores_single_points_as_botorch_does():
    ensemble = EnsembleMapSaasSingleTaskGP(
        X, Y[:, :1], taus=torch.tensor([0.1, 1.0]).double(), num_taus=2
    ).eval()
    points = rand(5, 1, 3, seed=15)
    assert_same_posterior(Stacked([ensemble], NOISE[0, :1]).posterior(points), ensemble.posterior(points))


def test_the_slope_of_log_improvement_equals_botorchs():
    u = torch.tensor([-1e9, -2e3, -900, -30, -1, 0, 3, 1e4], dtype=torch.float64, requires_grad=True)
    ours, theirs = (torch.autograd.grad(each(u).sum(), u)[0] for each in (log_improvement, _log_ei_helper))
    assert_close(ours, theirs, rtol=1e-5, atol=0)


def test_fitted_values_are_the_posterior_mean():
    assert_close(dense().fitted, dense().posterior(X).mean)


def targets_and_theta():
    inferred = (torch.arange(15) % 2).double().expand(2, -1)
    scales = HYPER.lengthscale_ratio, HYPER.detail / HYPER.trend, HYPER.trend, torch.full((2,), 0.05).double()
    theta = torch.column_stack([HYPER.lengthscale, *scales]).log()
    return likelihood.Targets(Y.T, NOISE.T, inferred), theta


def test_likelihood_and_its_gradient_equal_gpytorch():
    targets, theta = targets_and_theta()
    loss, gradient, _, mean = likelihood.evaluate(theta, X, targets)
    for output in (0, 1):
        model = stock(output, noise=targets.noise(theta).T)
        model.mean_module.constant = mean[output]
        theirs = -ExactMarginalLogLikelihood(model.likelihood, model)(model(X), Y[:, output]) * len(X)
        theirs.backward()
        assert_close(loss[output], theirs)
        assert model.mean_module.raw_constant.grad.abs() < 1e-9  # the mean is already the best one
        (trend_length, trend), (detail_length, detail) = (
            (by_log(term.base_kernel.raw_lengthscale), by_log(term.raw_outputscale))
            for term in model.covar_module.kernels
        )
        chained = [*(trend_length + detail_length), -detail_length.sum(), detail, trend + detail]
        assert_close(gradient[output, :-1], torch.stack(chained))


def by_log(raw):
    """The gradient in the logarithm of a parameter that GPyTorch stores through a softplus."""
    return (raw.grad / raw.sigmoid() * torch.nn.functional.softplus(raw)).squeeze().detach()


def test_likelihood_gradient_equals_finite_differences():
    targets, theta = targets_and_theta()
    gradient = likelihood.evaluate(theta, X, targets)[1]
    for column, step in enumerate(1e-6 * torch.eye(7, dtype=torch.float64)):
        up, down = (likelihood.evaluate(theta + sign * step, X, targets)[0] for sign in (1, -1))
        assert_close(gradient[:, column], (up - down) / 2e-6, rtol=1e-5, atol=1e-6)


def test_the_priors_gradient_equals_finite_differences():
    prior = Prior.of(Strategy().model, Space(dict.fromkeys("abcd", Real(bounds=(0, 1)))), np.empty((0, 4)))
    theta = prior.centre + 2 * rand(3, 8, seed=13).numpy() - 1
    slopes = [
        (prior.penalty(theta + step)[0] - prior.penalty(theta - step)[0]) / 2e-6 for step in 1e-6 * np.eye(8)
    ]
    assert prior.penalty(theta)[1] == pytest.approx(np.transpose(slopes), abs=1e-3)


def test_the_fit_finds_the_relevant_input_and_the_noise():
    inputs = rand(120, 4, seed=11)
    values = torch.sin(6 * inputs[:, 0]) + 0.1 * torch.from_numpy(
        np.random.default_rng(0).standard_normal(120)
    )
    targets = likelihood.Targets(
        values[None], torch.full((1, 120), 1e-8).double(), torch.ones(1, 120).double()
    )
    prior = Prior.of(Strategy().model, Space(dict.fromkeys("abcd", Real(bounds=(0, 1)))), np.empty((0, 4)))
    (theta,), _ = likelihood.fit(prior.centre[None], inputs, targets, prior, 100)
    assert np.exp(theta[1:4]).min() > 8 * np.exp(theta[0])
    assert np.exp(theta[-1] / 2) == pytest.approx(0.1, rel=0.25)


def test_botorch_acquisitions_agree_on_both_models():
    ours, theirs = dense().subset_output([0]), stock(0)

    def sampler():
        return SobolQMCNormalSampler(torch.Size([16]), seed=0)

    for make, q in (
        (lambda model: LogExpectedImprovement(model, Y[:, 0].max()), 1),
        (lambda model: qLogNoisyExpectedImprovement(model, X, sampler(), prune_baseline=False), 2),
        (lambda model: qKnowledgeGradient(model, 16, sampler()), 17),
    ):
        points = rand(3, q, 3, seed=12)
        assert_close(make(ours)(points), make(theirs)(points), rtol=1e-5, atol=1e-6)


def test_botorchs_optimiser_runs_on_it():
    acquisition = LogExpectedImprovement(dense().subset_output([0]), Y[:, 0].max())
    bounds = torch.tensor([[0.0] * 3, [1.0] * 3], dtype=torch.float64)
    torch.manual_seed(0)
    assert optimize_acqf(acquisition, bounds, 1, 4, 64)[1] >= acquisition(rand(200, 1, 3)).max()


@pytest.mark.parametrize("role", ["objective", "constraint", "linear"])
def test_warps_are_standardised_invertible_and_free_of_units(role):
    values = 2 - np.exp(4 * X[:, 0].numpy())
    for warp, rescaled in zip(
        *(candidate_transforms(unit * values, X.numpy(), role) for unit in (1, 1e-30)), strict=True
    ):
        warped = warp(values)
        assert (warped.mean(), warped.std()) == pytest.approx((0, 1), abs=1e-9)
        assert warp.inverse(warped) == pytest.approx(values)
        assert warp.slope(values) == pytest.approx(
            (warp(values + 1e-6) - warp(values - 1e-6)) / 2e-6, rel=1e-5
        )
        assert rescaled(1e-30 * values) == pytest.approx(warped)


@pytest.mark.parametrize("penalties", [[1e50], [1e6, 1e50], [1e300] * 40])
@pytest.mark.parametrize("role", ["objective", "constraint", "linear"])
def test_penalties_leave_ordinary_values_distinguishable(role, penalties):
    values = np.concatenate([np.linspace(0, 1, 15), penalties]) * (1 if role == "constraint" else -1)
    for warp in candidate_transforms(values, rand(len(values), 2).numpy(), role):
        assert np.ptp(warp(values[:15])) > 1
        assert np.isfinite(warp(values)).all()


def test_a_converged_cluster_is_not_mistaken_for_the_ordinary_values():
    inputs = np.vstack([0.5 + 1e-9 * rand(20, 2).numpy(), rand(10, 2, seed=1).numpy()])
    values = -np.linalg.norm(inputs - 0.5, axis=1)
    assert len(np.unique(candidate_transforms(values, inputs, "objective")[0](values[20:]))) == 10

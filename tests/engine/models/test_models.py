"""Kernels, ways of fitting, and the models beside the default."""

import math

import numpy as np
import pytest
import torch
from scipy import special, stats
from scipy.spatial.distance import cdist

import bostrat
from bostrat.engine.isolation import isolated
from bostrat.engine.models.hmc import hamiltonian
from bostrat.engine.models.transforms import YeoJohnson, candidate_transforms
from bostrat.engine.step import Step
from bostrat.engine.surrogate import Surrogate
from tests.engine.bench import job_of, tensor

UNIT = {"type": "real", "bounds": [0, 1]}
PLANE = {"parameters": {"a": UNIT, "b c": UNIT}, "objectives": {"y": "maximize"}}
LINE = PLANE | {"parameters": {"a": UNIT}}
POINTS = np.random.default_rng(0).random((6, 2))


def studied(function, recipe, problem=PLANE, n=20):
    study = bostrat.Study(problem, {"warp": False} | recipe, seed=0)
    X = stats.qmc.Halton(len(problem["parameters"]), rng=0).random(n)
    study.add(dict(zip(problem["parameters"], x, strict=True)) | {"y": function(*x)} for x in X)
    return study


def fitted(function=lambda a, b: math.sin(4 * a) + a * b, problem=PLANE, n=20, **recipe):
    with isolated(job := job_of(studied(function, {"name": "kernel"} | recipe, problem, n))):
        step = Step(job)
        (model,) = Surrogate.fit(step, step.data.results).model.models
    assert step.fallbacks == []
    return model


def gram(kernel):
    return kernel(tensor(POINTS)).to_dense().numpy()


def distances(kernel, X=POINTS):
    return cdist(X / kernel.lengthscale.numpy(), X / kernel.lengthscale.numpy())


@pytest.mark.parametrize(
    ("name", "nu"), [("matern12", 0.5), ("matern32", 1.5), ("matern52", 2.5), ("rbf", None)]
)
def test_stationary_kernels_against_the_bessel_form(name, nu):
    kernel = fitted(kernel=name).covar_module
    r = distances(kernel.base_kernel).clip(min=1e-12)
    s = math.sqrt(2 * (nu or 0)) * r
    expected = 2 ** (1 - nu) / special.gamma(nu) * s**nu * special.kv(nu, s) if nu else np.exp(-(r**2) / 2)
    assert gram(kernel) == pytest.approx(kernel.outputscale.item() * expected, rel=1e-5)


def test_sums_and_products_on_chosen_parameters():
    smooth, product = (kernel := fitted(kernel="rbf(a) + periodic(`b c`) * linear").covar_module).kernels
    (periodic, linear), (a, b) = product.base_kernel.kernels, np.hsplit(POINTS, 2)
    waves = np.exp(
        -2 * np.sin(np.pi * cdist(b, b) / periodic.period_length.item()) ** 2 / periodic.lengthscale.item()
    )
    expected = smooth.outputscale.item() * np.exp(-(distances(smooth.base_kernel, a) ** 2) / 2)
    expected += (
        product.outputscale.item() * waves * linear.variance.item() * ((2 * POINTS - 1) @ (2 * POINTS - 1).T)
    )
    assert gram(kernel) == pytest.approx(expected, rel=1e-5)


def test_the_spherical_linear_kernel():
    kernel = fitted(name="linear").covar_module
    lengthscale, (constant, linear) = kernel.lengthscale.numpy(), special.softmax(kernel.logits[0].numpy())
    z = (POINTS - 0.5) / (
        lengthscale * math.sqrt(special.expit(kernel.radius.item()) * (1 / (2 * lengthscale) ** 2).sum())
    )
    squared = (z**2).sum(1, keepdims=True)
    sphere = np.hstack([2 * z, squared - 1]) / (squared + 1)
    assert gram(kernel) == pytest.approx(constant + linear * sphere @ sphere.T)
    assert np.diag(gram(kernel)) == pytest.approx(1)


def test_the_mahalanobis_kernel_learns_a_slanted_ridge():
    kernel = fitted(lambda a, b: math.sin(4 * (a + b)), kernel="mahalanobis").covar_module.base_kernel
    U = np.zeros((2, 2))
    U[np.triu_indices(2)] = kernel.entries.numpy()
    assert gram(kernel) == pytest.approx(np.exp(-(cdist(POINTS, POINTS, "mahalanobis", VI=U.T @ U) ** 2) / 2))
    assert np.linalg.norm(U @ [1, -1]) < 0.1 * np.linalg.norm(U @ [1, 1])


def test_the_additive_model_has_no_interactions():
    corners = tensor([[0.1, 0.2], [0.9, 0.7], [0.1, 0.7], [0.9, 0.2]])
    one, two, three, four = fitted(name="additive").posterior(corners).mean[:, 0].tolist()
    assert one + two == pytest.approx(three + four, abs=1e-6)
    assert abs(one - four) > 0.5


def test_the_fabolas_kernel_is_quadratic_in_the_distance_from_the_target():
    problem = PLANE | {"parameters": {"a": UNIT, "s": UNIT | {"fidelity": 1}}}
    model = fitted(lambda a, s: math.sin(4 * a) - (1 - s) ** 2 * (1 + a), problem, name="fabolas")
    s = np.linspace(0, 1, 5)
    means = model.posterior(tensor(np.column_stack([np.full(5, 0.4), s]))).mean[:, 0].numpy()
    assert means == pytest.approx(means[-1] + (means[0] - means[-1]) * (1 - s) ** 2, abs=1e-6)
    assert means[0] < means[-1] - 1


def scores(model):
    """The marginal likelihood, and the leave-one-out score by leaving each out."""
    (X,), y = model.train_inputs, (model.train_targets - model.mean_module.constant).numpy()
    K = model.covar_module(X).to_dense().numpy() + model.likelihood.noise.item() * np.eye(len(y))
    held_out = 0
    for row in range(len(y)):
        rest = np.arange(len(y)) != row
        weights = np.linalg.solve(K[rest][:, rest], K[rest, row])
        held_out += stats.norm.logpdf(
            y[row], weights @ y[rest], math.sqrt(K[row, row] - weights @ K[rest, row])
        )
    return -(y @ np.linalg.solve(K, y) + np.linalg.slogdet(2 * math.pi * K)[1]) / 2, held_out


def test_each_way_of_fitting_wins_by_its_own_score():
    def rough(a, b):
        return abs(a - 0.4) + 0.2 * math.sin(40 * a * b)

    found = {fit: scores(fitted(rough, fit=fit, fit_iterations=200)) for fit in ("map", "ml", "loo")}
    assert max(found, key=lambda fit: found[fit][0]) == "ml"
    assert max(found, key=lambda fit: found[fit][1]) == "loo"


def test_restarts_escape_a_poor_optimum_of_the_likelihood():
    def evidence(restarts):
        options = {"kernel": "periodic", "fit": "ml", "fit_restarts": restarts}
        return scores(fitted(lambda a: math.sin(a / 0.03), LINE, 20, **options))[0]

    assert evidence(8) > evidence(0) + 3


def test_the_scaled_prior_can_switch_an_input_off_and_the_gamma_prior_cannot():
    def idle(prior):
        return fitted(lambda a, b: math.sin(4 * a), n=8, prior=prior).covar_module.base_kernel.lengthscale[
            0, 1
        ]

    assert idle("gamma") < 3 < idle("scaled")


def test_hamiltonian_chains_sample_a_known_density():
    scales = tensor([0.3, 1.0])
    with torch.random.fork_rng():
        torch.manual_seed(0)
        ends = hamiltonian(
            lambda x: (-((x / scales) ** 2).sum(1) / 2, -x / scales**2), torch.ones(4000, 2).double(), 30
        )
    assert ends.mean(0).tolist() == pytest.approx([0, 0], abs=0.05)
    assert ends.std(0).tolist() == pytest.approx(scales.tolist(), rel=0.05)


def test_sampled_hyperparameters_follow_the_posterior_by_quadrature():
    problem = LINE | {"noise": 0.1}
    model = fitted(
        lambda a: math.sin(6 * a), problem, 6, name="mcmc", kernel="rbf", chains=256, chain_steps=30
    )
    x, y, noise = (
        each[0].numpy() for each in (model.train_inputs[0], model.train_targets, model.likelihood.noise)
    )
    logs, variances = np.linspace(math.log(0.025), 2, 120), np.linspace(-4, 6, 60)

    def density(log_length, log_variance):
        """The constant mean, with its prior, is integrated out."""
        K = np.exp(log_variance - cdist(x, x) ** 2 / np.exp(2 * log_length) / 2) + 4 + np.diag(noise)
        priors = stats.norm.pdf(log_length, 2**0.5, 3**0.5) * stats.norm.pdf(log_variance, 0, 2)
        return priors * np.exp(-y @ np.linalg.solve(K, y) / 2) / np.sqrt(np.linalg.det(K))

    weights = np.array([sum(density(log, each) for each in variances[::3]) for log in logs[::2]])
    mean = np.average(logs[::2], weights=weights)
    drawn = model.covar_module.base_kernel.lengthscale.log().ravel()
    assert drawn.mean().item() == pytest.approx(mean, abs=0.1)
    assert drawn.std().item() == pytest.approx(
        np.average((logs[::2] - mean) ** 2, weights=weights) ** 0.5, rel=0.25
    )


def test_the_kernel_search_finds_a_period_and_keeps_its_choice():
    study = studied(
        lambda a: math.copysign(1, w := math.sin(4 * math.pi * a)) * w**2 + 3 * a,
        {"name": "kernel-search"},
        LINE,
        40,
    )
    study.ask()
    (found,) = study._state.part_states["kernels"].values()
    assert "periodic" in found["kernel"]
    study.tell(40, 1.0)
    study.ask()
    assert list(study._state.part_states["kernels"].values()) == [found]


def test_input_warping_is_kumaraswamys_and_stretches_where_the_function_is_fast():
    warp = fitted(lambda a: math.sin(9 * a**0.3), LINE, name="input-warping").input_transform["warp"]
    x, a, b = np.array([0.1, 0.5]), warp.concentration1.item(), warp.concentration0.item()
    assert warp(tensor(x[:, None]))[:, 0].tolist() == pytest.approx(1 - (1 - x**a) ** b, abs=1e-5)
    assert a < 0.7


def test_the_robust_model_does_not_recommend_a_typo():
    study = studied(lambda a: -((a - 0.7) ** 2), {"name": "robust"}, LINE)
    study.add([{"a": 0.2, "y": 2.5}])
    assert study.best().params["a"] == pytest.approx(0.7, abs=0.05)
    assert study.predict({"a": 0.2})["y"].item() == pytest.approx(-0.25, abs=0.05)


def test_the_forest_has_the_moments_of_its_leaves():
    forest = fitted(name="forest")
    leaves = np.array([tree.predict(POINTS.astype(np.float32)).ravel() for tree in forest.trees])
    mean, deviation = forest.marginals(tensor(POINTS))
    assert mean[:, 0].numpy() == pytest.approx(leaves.mean(0))
    assert forest.latent(tensor(POINTS)).covariance()[0].numpy() == pytest.approx(
        np.cov(leaves.T, bias=True), abs=1e-5
    )
    assert deviation[:, 0].numpy() == pytest.approx(leaves.std(0), abs=1e-3)


def test_the_power_warp_is_scipys_and_inverts():
    values = 1e3 - np.random.default_rng(0).gamma(6, size=50)
    warp = YeoJohnson.fit(candidate_transforms(values, POINTS, "linear")[0], values)
    assert warp(values) == pytest.approx(stats.zscore(stats.yeojohnson(stats.zscore(values))[0]), abs=1e-5)
    assert warp.inverse(warp(values)) == pytest.approx(values)
    assert warp.slope(values) == pytest.approx((warp(values + 1e-5) - warp(values - 1e-5)) / 2e-5, rel=1e-4)
    assert np.isfinite(warp.inverse(np.array([-30.0, 30.0]))).all()


@pytest.mark.parametrize(
    "kernel", ["additive", "spherical", "mahalanobis", "periodic(a) * (linear + matern12)"]
)
def test_any_kernel_can_be_sampled_and_warped_with_results_out_of_bounds(kernel):
    options = {"kernel": kernel, "chains": 3, "chain_steps": 2, "input_warp": True, "fit_iterations": 5}
    study = studied(lambda a, b: a * b, {"name": "mcmc", "raw_samples": 16, "iterations": 2} | options, n=6)
    study.add([{"a": 1.5, "b c": -0.2, "y": 0.1}])
    assert len(study.ask(2)) == 2
    assert study.fallbacks == []


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("matern25", "unknown kernel 'matern25'; did you mean 'matern"),
        ("rfb(a)", "did you mean 'rbf'"),
        ("rbf - linear", "only sums and products of kernels"),
        ("2 * rbf", "only sums and products of kernels"),
        ("rbf(a + 1)", "only sums and products of kernels"),
        ("rbf(A)", "names 'A', which is no parameter; did you mean 'a'"),
        ("fidelity", "it needs a fidelity parameter"),
    ],
)
def test_a_mistaken_kernel_is_refused_before_any_fit(kernel, message):
    with pytest.raises(bostrat.SpecError, match=message):
        bostrat.Study(PLANE, {"name": "kernel", "kernel": kernel})

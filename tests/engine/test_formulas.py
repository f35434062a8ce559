"""Each method's formula against worked numbers, quadrature, simulation or BoTorch."""

import math
from dataclasses import replace

import moocore
import numpy as np
import pytest
import torch
from botorch.acquisition.multi_objective import ExpectedHypervolumeImprovement
from botorch.utils.multi_objective.box_decompositions import NondominatedPartitioning
from scipy import integrate, stats

import bostrat
from bostrat.engine.acquisition.improvement import log_target_improvement
from bostrat.engine.acquisition.knowledge_gradient import expected_rise
from bostrat.engine.acquisition.thompson import draw
from bostrat.engine.acquisition.ucb import gp_ucb_beta
from bostrat.engine.batch.penalization import log_penalty
from bostrat.engine.generators.hyperband import bracket_sizes
from bostrat.engine.generators.tpe import log_density
from bostrat.engine.isolation import isolated
from bostrat.engine.models.cost import log_cost_of
from bostrat.engine.models.dense.gp import DenseGP
from bostrat.engine.models.dense.kernel import Hyperparameters
from bostrat.engine.step import Step
from tests.engine.bench import GRID, INPUTS, NORMALS, Bench, improvement, job_of, tensor


@pytest.mark.parametrize(("recipe", "expected"), [("ei", 0.084), ("logei", 0.084), ("pi", 0.274)])
def test_worked_improvement_at_a_gap_of_minus_0_3_and_deviation_0_5(recipe, expected):
    bench = Bench(recipe)
    prior = Hyperparameters(
        tensor([[1e-3]]), *tensor([[1], [0.05], [0.2]]), (bench.surrogate.incumbent - 0.3)[None]
    )
    bench.surrogate = replace(
        bench.surrogate,
        model=DenseGP(bench.model.X, bench.model.Y, bench.model.Y_noise, prior, bench.model.noise),
    )
    assert bench.scores()[bench.open] == pytest.approx(expected, abs=5e-4)


def test_worked_knowledge_gradient():
    assert float(expected_rise(tensor([0.5, 0.3]), tensor([0, 0.4]))) == pytest.approx(0.079, abs=5e-4)


def test_worked_gp_ucb_schedule():
    assert [math.sqrt(gp_ucb_beta(1000, step, 0.1)) for step in (10, 100)] == pytest.approx(
        [5.4, 6.2], abs=0.05
    )


@pytest.mark.parametrize("recipe", ["ei", "pi"])
def test_the_margin_is_in_the_users_units(recipe):
    bench, measured = Bench({"name": recipe, "xi": 0.4}), 3 * np.sin(5 * np.array(INPUTS))
    mean, deviation = bench.mean * measured.std() + measured.mean(), bench.deviation * measured.std()
    goal = measured.max() + 0.4
    expected = {
        "ei": improvement(mean, deviation, goal) / measured.std(),
        "pi": stats.norm.sf(goal, mean, deviation),
    }
    assert bench.scores() == pytest.approx(expected[recipe], abs=1e-6)


@pytest.mark.parametrize("spreads", [[1.0], [2.0, 0.3]])
def test_augmented_improvement(spreads):
    bench = Bench({"name": "aei", "spreads": spreads}, noise=0.5)
    noise, spread = float(bench.model.noise), spreads[len(INPUTS) % len(spreads)]
    plain = improvement(bench.mean, spread * bench.deviation, bench.mean[bench.measured].max())
    assert bench.scores() == pytest.approx(plain * (1 - np.sqrt(noise / (noise + bench.deviation**2))))


@pytest.mark.parametrize(
    ("beta", "value"), [(9, 9), ("schedule", 2 * math.log(21 * 6**2 * math.pi**2 / 0.6))]
)
def test_confidence_bound(beta, value):
    bench = Bench({"name": "ucb", "beta": beta})
    expected = bench.mean + math.sqrt(value) * bench.deviation - bench.mean[bench.measured].max()
    assert bench.scores() == pytest.approx(expected)


@pytest.mark.parametrize("recipe", ["kriging-believer", "gp-bucb"])
def test_believing_keeps_the_mean_and_removes_the_variance(recipe):
    bench = Bench(recipe)
    mean, deviation = bench.surrogate.condition_on_pending(bench.step, GRID[[8]]).model.marginals(
        tensor(GRID)
    )
    assert mean[:, 0].numpy() == pytest.approx(bench.mean)
    expected = bench.deviation**2 - bench.covariance[8] ** 2 / bench.covariance[8, 8]
    assert deviation[:, 0].numpy() ** 2 == pytest.approx(expected, abs=1e-6)


def test_a_lie_moves_the_mean_by_the_kriging_update():
    bench = Bench("constant-liar")
    mean, _ = bench.surrogate.condition_on_pending(bench.step, GRID[[8]], tensor(-2.0)).model.marginals(
        tensor(GRID)
    )
    expected = bench.mean + bench.covariance[8] / bench.covariance[8, 8] * (-2 - bench.mean[8])
    assert mean[:, 0].numpy() == pytest.approx(expected, abs=1e-5)


def test_the_local_penalty_is_the_chance_of_lying_outside_the_ball():
    radii = (1.0 - (0.4 + 0.3 * NORMALS[:, 0])) / 2.0  # (maximum − f(pending)) / Lipschitz constant
    penalty = log_penalty(tensor([[[0.3, 0.4]]]), tensor([[0.0, 0.0]]), tensor([0.6]), tensor([0.3]), 2.0)
    assert float(penalty.exp()) == pytest.approx((radii < 0.5).mean(), abs=1e-3)


@pytest.mark.parametrize("recipe", ["qlogei", "qlognei"])
def test_monte_carlo_improvement_with_a_pending_point(recipe):
    bench = Bench({"name": recipe, "samples": 4096}, noise=0.5)
    samples = bench.samples()
    if recipe == "qlogei":
        gains = np.maximum(samples, samples[:, [7]]) - bench.mean[bench.measured].max()
    else:
        gains = samples - samples[:, [*bench.measured, 7]].max(axis=1, keepdims=True)
    assert bench.scores(pending=GRID[[7]]) == pytest.approx(gains.clip(min=0).mean(axis=0), abs=3e-3)


def test_constrained_improvement_is_improvement_times_feasibility():
    bench = Bench("constrained-ei", outcome_constraints=["c >= 0.2"])
    residual = 0.2 - np.cos(6 * np.array(INPUTS))
    feasibility = stats.norm.cdf(-residual.mean() / residual.std(), bench.means[1], bench.deviations[1])
    best = bench.mean[bench.measured][residual <= 0].max()
    assert bench.scores() == pytest.approx(
        improvement(bench.mean, bench.deviation, best) * feasibility, abs=1e-6
    )


def test_feasibility_alone_is_sought_while_nothing_is_feasible():
    bench = Bench("constrained-ei", outcome_constraints=["c <= -1"])
    residual = 1 + np.cos(6 * np.array(INPUTS))
    expected = stats.norm.cdf(-residual.mean() / residual.std(), bench.means[1], bench.deviations[1])
    assert bench.scores() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("mean", "deviation", "gap"), [(0.2, 0.5, 0.3), (3.0, 0.4, 0.1), (0.0, 2.0, 0.01)])
def test_improvement_towards_a_target(mean, deviation, gap):
    density = stats.norm(mean, deviation).pdf
    arguments = (tensor([mean]), tensor([deviation]), tensor([0.1]), tensor(gap))
    for probability, payoff in ((False, lambda y: gap - abs(y - 0.1)), (True, lambda y: 1)):
        expected = integrate.quad(
            lambda y, payoff=payoff: payoff(y) * density(y), 0.1 - gap, 0.1 + gap, points=[0.1], epsabs=0
        )[0]
        assert float(log_target_improvement(*arguments, probability)) == pytest.approx(
            math.log(expected), abs=1e-5
        )


def rise_by_simulation(mean, slopes):
    return (mean + NORMALS[:, :1] * slopes).max(axis=1).mean() - mean.max()


def test_knowledge_gradient_is_exact_on_a_finite_space():
    bench = Bench("kg", noise=0.5)
    slopes = bench.covariance / np.sqrt(bench.deviation**2 + float(bench.model.noise))[:, None]
    assert bench.scores() == pytest.approx([rise_by_simulation(bench.mean, row) for row in slopes], abs=1e-4)


FIDELITY = {
    "extra": {"s": {"type": "ordinal", "values": [0.25, 1], "fidelity": 1}},
    "cost": "s",
    "lengthscale": 0.8,
}


def cheap_covariance(bench):
    """Between the cheap and the target version of each point, and the cheap one's own variance."""
    cheap = np.hstack([GRID, np.zeros((21, 1))])
    joint = bench.model.latent(tensor(np.vstack([cheap, bench.grid]))).covariance()[0].numpy()
    return cheap, joint[:21, 21:], joint.diagonal()[:21] + float(bench.model.noise)


def test_multi_fidelity_knowledge_gradient_is_the_rise_at_the_target_per_cost():
    bench = Bench("mf-kg", noise=0.5, **FIDELITY)
    cheap, cross, variance = cheap_covariance(bench)
    expected = [rise_by_simulation(bench.mean, row) / 0.25 for row in cross / np.sqrt(variance)[:, None]]
    assert bench.scores(cheap) == pytest.approx(expected, abs=1e-4)


def test_a_measured_cost_is_learned():
    problem = {
        "parameters": {"x": {"type": "real", "bounds": [0, 1], "fidelity": 1}},
        "objectives": {"y": "maximize"},
        "cost": "time",
    }
    study = bostrat.Study(problem, "mf-mes", seed=0)
    study.add({"x": x, "y": x, "time": 5 * math.exp(3 * x)} for x in INPUTS)
    job = job_of(study)
    with isolated(job):
        logs = log_cost_of(Step(job))(tensor([[0.1], [0.9]]))
    assert float(logs[1] - logs[0]) == pytest.approx(3 * 0.8, rel=0.05)


@pytest.fixture
def known_maxima(monkeypatch):
    """The sampled maxima are fixed, so that only the formula is compared."""
    maxima = np.array([1.6, 2.0, 2.6])
    monkeypatch.setattr(
        "botorch.acquisition.max_value_entropy_search._sample_max_value_Gumbel",
        lambda **_: tensor(maxima[:, None]),
    )
    return maxima[:, None]


def gibbon(gamma, correlation):
    ratio = stats.norm.pdf(gamma) / stats.norm.cdf(gamma)
    return -np.log(1 - correlation**2 * ratio * (gamma + ratio)).mean(axis=0) / 2


def test_max_value_entropy(known_maxima):
    bench = Bench("mes")
    gamma = (known_maxima - bench.mean) / bench.deviation
    expected = (gamma * stats.norm.pdf(gamma) / (2 * stats.norm.cdf(gamma)) - stats.norm.logcdf(gamma)).mean(
        axis=0
    )
    assert bench.scores()[bench.open] == pytest.approx(expected[bench.open], abs=0.03)


def test_gibbon(known_maxima):
    bench = Bench("gibbon", noise=0.5)
    correlation = bench.deviation / np.sqrt(bench.deviation**2 + float(bench.model.noise))
    assert bench.scores() == pytest.approx(
        gibbon((known_maxima - bench.mean) / bench.deviation, correlation), abs=1e-6
    )


def test_multi_fidelity_entropy_is_gibbon_at_the_target_per_cost(known_maxima):
    bench = Bench("mf-mes", noise=2.0, **FIDELITY)
    cheap, cross, variance = cheap_covariance(bench)
    expected = gibbon(
        (known_maxima - bench.mean) / bench.deviation, cross.diagonal() / np.sqrt(variance) / bench.deviation
    )
    assert bench.scores(cheap) == pytest.approx(expected / 0.25, rel=1e-3, abs=1e-8)


def test_predictive_entropy_follows_a_simulation():
    bench = Bench({"name": "pes", "optima": 64}, noise=0.5)
    samples, noise = bench.samples(), float(bench.model.noise)
    places = samples.argmax(axis=1)
    given = sum(
        (places == place).mean() * np.log(samples[places == place].var(axis=0) + noise)
        for place in set(places)
    )
    expected = (np.log(bench.deviation**2 + noise) - given) / 2
    assert np.corrcoef(bench.scores(), expected)[0, 1] > 0.9


def test_joint_entropy_truncates_the_posterior_given_each_optimum(monkeypatch):
    bench = Bench({"name": "jes", "optima": 1}, noise=0.5)
    monkeypatch.setattr(
        "bostrat.engine.acquisition.entropy.draw", lambda model, X, count: 1.8 * (X[None] == 0.4).double()
    )
    gain, noise = bench.covariance[8] / (bench.covariance[8, 8] + 1e-4), float(bench.model.noise)
    mean, variance = (
        bench.mean + gain * (1.8 - bench.mean[8]),
        bench.deviation**2 - gain * bench.covariance[8],
    )
    truncated = stats.truncnorm(-np.inf, (1.8 - mean) / np.sqrt(variance)).var() * variance
    assert bench.scores() == pytest.approx(
        np.log((bench.deviation**2 + noise) / (truncated + noise)) / 2, abs=1e-5
    )


@pytest.mark.parametrize("copies", [1, 60], ids=["exact", "pathwise"])
def test_thompson_draws_follow_the_posterior(copies):
    bench = Bench("thompson")
    with isolated(bench.job):
        points = tensor(np.tile(GRID, (copies, 1)))
        # The paths of one call share their random features, so several calls are pooled.
        draws = torch.cat([draw(bench.model, points, 100) for _ in range(20)])[:, :21, 0].numpy()
    assert draws.mean(axis=0) == pytest.approx(bench.mean, abs=0.06)
    assert np.cov(draws.T) == pytest.approx(bench.covariance, abs=0.25 * bench.covariance.max())


TWO = {
    "objectives": {"y": {"goal": "maximize", "reference": -4}, "z": {"goal": "maximize", "reference": -0.5}}
}


def warped_reference(bench):
    return np.array(
        [float(warp(value)) for warp, value in zip(bench.surrogate.transforms, (-4, -0.5), strict=True)]
    )


@pytest.mark.parametrize("third", [{}, {"c": "minimize"}])
def test_hypervolume_improvement_equals_botorch(third):
    bench = Bench(
        "ehvi",
        objectives=TWO["objectives"] | {name: {"goal": goal, "reference": 2} for name, goal in third.items()},
    )
    reference = [
        float(warp(value)) for warp, value in zip(bench.surrogate.transforms, (-4, -0.5, -2), strict=False)
    ]
    cells = NondominatedPartitioning(tensor(reference), bench.surrogate.values)
    expected = ExpectedHypervolumeImprovement(bench.model, reference, cells)(tensor(GRID[:, None]))
    assert bench.scores()[bench.open] == pytest.approx(expected.numpy()[bench.open], rel=1e-5)


def test_noisy_hypervolume_improvement_follows_a_simulation():
    bench = Bench({"name": "nehvi", "samples": 512}, noise={"y": 0.5, "z": 0.05}, **TWO)
    samples, reference = (
        np.stack([bench.samples(0), bench.samples(1)], axis=-1)[:2048],
        warped_reference(bench),
    )

    def volume(rows):
        return np.mean([moocore.hypervolume(-sample[rows], ref=-reference) for sample in samples])

    expected = [volume([*bench.measured, row]) - volume(bench.measured) for row in (7, 9, 18)]
    assert bench.scores(GRID[[7, 9, 18]]) == pytest.approx(expected, rel=0.1)


def test_parego_improves_a_chebyshev_scalarisation():
    bench = Bench({"name": "parego", "samples": 2048}, **TWO)
    weights = np.random.default_rng(bench.job.seed).dirichlet([1, 1])
    samples, known = np.stack([bench.samples(0), bench.samples(1)], axis=-1), bench.means.T[bench.measured]
    shortfall = weights * (known.max(axis=0) - samples) / np.ptp(known, axis=0)
    value = -shortfall.max(axis=-1) - 0.05 * shortfall.sum(axis=-1)
    expected = (value - value[:, bench.measured].max(axis=1, keepdims=True)).clip(min=0).mean(axis=0)
    assert bench.scores() == pytest.approx(expected, abs=1e-3)


def test_hyperband_brackets_follow_algorithm_1_of_the_paper():
    assert [bracket_sizes(5, bracket, 3) for bracket in range(6)] == [
        [81, 27, 9, 3, 1],
        [0, 34, 11, 3, 1],
        [0, 0, 15, 5, 1],
        [0, 0, 0, 8, 2],
        [0, 0, 0, 0, 5],
        [81, 27, 9, 3, 1],
    ]


def test_bohb_density_equals_scipy():
    sample = np.random.default_rng(0).random((30, 1))
    bandwidth = 1.06 * 30 ** (-1 / 5) * sample.std() / sample.std(ddof=1)
    assert log_density(GRID, sample, 0) == pytest.approx(
        stats.gaussian_kde(sample.T, bandwidth).logpdf(GRID.T)
    )

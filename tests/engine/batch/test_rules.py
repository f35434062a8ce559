"""The batch rules that the ESSI paper compares, each against its formula."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from bostrat.engine.acquisition.base import acquire
from bostrat.engine.batch.joint import added_improvement
from bostrat.engine.batch.msmr import medoids
from bostrat.engine.domain import Box
from bostrat.engine.isolation import isolated
from bostrat.engine.regions.subproblem import Subproblem
from tests.engine.bench import GRID, Bench, improvement, tensor


def correlation(lengthscale=0.25):
    """The bench's prior, on its grid."""
    r = cdist(GRID, GRID) / lengthscale
    matern = (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r)
    return (matern + 0.1 * np.exp(-(r**2) / 2)) / 1.1


def gains(bench):
    return improvement(bench.mean, bench.deviation, bench.mean[bench.measured].max()) * bench.open


def one_round(bench, n):
    """The grid rows that the recipe's batch rule picks."""
    bench.step.candidates.resize(n)
    with isolated(bench.job):
        step, subproblems = bench.step, [Subproblem(bench.surrogate, Box.whole(1))]
        for _ in range(n if step.strategy.batch.name in ("pei", "eimi") else 1):
            step.candidates.collect(step.strategy.batch.select(subproblems, step))
    return [round(20 * x[0]) for x in bench.step.candidates.points]


def test_pseudo_expected_improvement():
    bench, expected = Bench("pei"), []
    for _ in range(4):
        expected.append(np.argmax(gains(bench) * (1 - correlation()[expected]).prod(axis=0)))
    assert one_round(bench, 4) == expected


def test_improvement_less_mutual_information():
    bench, expected = Bench("eimi"), []

    def information(row):
        """From the determinants of the joint posterior."""
        rows = [*expected, row]
        alone = np.linalg.det(bench.covariance[np.ix_(expected, expected)]) * bench.covariance[row, row]
        return np.log(alone / np.linalg.det(bench.covariance[np.ix_(rows, rows)])) / 2

    for _ in range(4):
        left = [row for row in np.flatnonzero(bench.open) if row not in expected]
        expected.append(max(left, key=lambda row: gains(bench)[row] * np.exp(-information(row))))
    assert one_round(bench, 4) == expected


def fast_joint_improvement(bench, rows):
    gain = gains(bench)[rows]
    overlap = correlation()[np.ix_(rows, rows)] * np.minimum.outer(gain, gain)
    return gain.sum() - (overlap.sum() - overlap.trace()) / 3


def test_what_a_point_adds_to_the_fast_joint_improvement():
    bench, others, rows = Bench("fq-ei"), [7, 18], [2, 3, 9, 10, 14]
    with isolated(bench.job):
        log_gain = acquire(bench.surrogate, bench.step).function
        added = added_improvement(bench.surrogate, log_gain, tensor(GRID[others]), 3)(bench.step, GRID[rows])
    base = fast_joint_improvement(bench, others)
    assert np.exp(added) == pytest.approx(
        [fast_joint_improvement(bench, [*others, row]) - base for row in rows]
    )


def test_the_fast_joint_batch_is_the_best_of_all_batches():
    bench = Bench({"name": "fq-ei", "passes": 3})
    batches = map(list, itertools.combinations(np.flatnonzero(bench.open), 3))
    assert sorted(one_round(bench, 3)) == max(batches, key=lambda rows: fast_joint_improvement(bench, rows))


def test_mace_picks_the_front_of_its_three_acquisitions():
    bench = Bench("mace")
    best = bench.mean[bench.measured].max()
    kappa = np.sqrt(2 * 0.5 * np.log(1 ** (1 / 2 + 2) * np.pi**2 / (3 * 0.05)))
    scores = np.column_stack(
        [
            bench.mean + kappa * bench.deviation,
            stats.norm.sf(best + 1e-3, bench.mean, bench.deviation),
            improvement(bench.mean, bench.deviation, best + 1e-3),
        ]
    )
    front = [
        row for row in np.flatnonzero(bench.open) if not (scores[bench.open] > scores[row]).all(axis=1).any()
    ]
    assert 1 < len(front) < 10
    assert sorted(one_round(bench, 10)) == front


def test_msmr_picks_among_the_best_points_under_each_lengthscale():
    winners = {int(gains(Bench("logei", lengthscale=each)).argmax()) for each in np.geomspace(0.025, 2.5, 6)}
    picks = one_round(Bench({"name": "msmr", "stretch": 10}), 3)
    assert len(winners) > 1
    assert set(picks) <= winners
    assert len(picks) == min(3, len(winners))


def test_medoids_take_the_middle_of_each_cluster():
    X = np.array([[0, 0.1, 0.2, 5, 5.1, 5.2, 20, 20.1, 20.2]]).T
    assert sorted(medoids(X, 3)) == [1, 4, 7]

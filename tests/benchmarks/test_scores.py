"""The evaluations ratio on curves small enough to work by hand."""

from math import inf, sqrt

import pytest

from benchmarks.harness.scores import Pair, score


@pytest.mark.parametrize(
    ("ours", "theirs", "evaluations", "regret"),
    [
        pytest.param([8, 4, 2, 1], [8, 4, 2, 1], 1, 1, id="a tie"),
        pytest.param([8, 2, 1, 0.5], [8, 6, 4, 2], 4 / 2, 4, id="their level in half the evaluations"),
        pytest.param([8, 2, 1, 1], [8, 4, 2, 2], 3 / 2, 2, id="their idle tail earns us nothing"),
        pytest.param([4, 4, 4, 4], [8, 4, 2, 1], 2 / 4, 1 / 4, id="stalling loses despite a head start"),
        pytest.param([1, 1e-7, 0, -1e-9], [1, 1, 1e-6, 1e-12], 3 / 2, 1, id="regret is floored"),
        pytest.param([inf, 2, 1, 1], [inf, inf, inf, 2], 4 / 2, 2, id="feasible sooner"),
        pytest.param([inf, inf, inf, inf], [inf, 2, 1, 1], 1 / 4, 1 / 2.2, id="never feasible"),
        pytest.param([inf, inf], [inf, inf], 1, 1, id="neither is feasible"),
        pytest.param([1, 8, 2, 1], [8, 6, 4, 2], 4 / 3, 2, id="a lucky recommendation does not count"),
    ],
)
def test_one_seed(ours: list[float], theirs: list[float], evaluations: float, regret: float) -> None:
    result = score([Pair([ours], [theirs])])
    assert result.evaluations == pytest.approx((evaluations,) * 3)
    assert result.regret == pytest.approx((regret,) * 3)


def test_seeds_are_averaged_before_the_ratio() -> None:
    ours, theirs = [[9, 1, 1], [9, 9, 4]], [[9, 9, 4], [9, 9, 4]]
    geometric = score([Pair(ours, theirs)])  # ours is 9, 3, 2
    arithmetic = score([Pair(ours, theirs, geometric=False)])  # ours is 9, 5, 2.5
    assert (geometric.evaluations.value, geometric.regret.value) == pytest.approx((3 / 2, 2))
    assert (arithmetic.evaluations.value, arithmetic.regret.value) == pytest.approx((1, 1.6))


def test_a_suite_is_the_geometric_mean_of_its_tasks() -> None:
    win, loss = Pair([[1, 1, 1, 1]], [[4, 3, 2, 1]]), Pair([[2, 2]], [[2, 1]])
    assert score([win, loss]).evaluations.value == pytest.approx(sqrt(4 * 0.5))


def test_the_interval_resamples_seeds_in_pairs() -> None:
    theirs = [[4, 2], [400, 200]]
    assert score([Pair([[2, 1], [200, 100]], theirs)]).regret == pytest.approx((2, 2, 2))
    assert score([Pair([[2, 2], [200, 50]], theirs)]).regret == pytest.approx((2, 1, 4))

"""Settings survive the trip through the unit cube, and constraints are judged on what the user sees."""

from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bostrat import Categorical, Fixed, Integer, Ordinal, Real
from bostrat.problem import Space


@st.composite
def reals(draw):
    scale = 10.0 ** draw(st.integers(-200, 200))
    low = draw(st.floats(-10, 10)) * scale
    return Real(bounds=(low, low + draw(st.floats(1e-4, 10)) * scale))


@st.composite
def log_reals(draw):
    low = 10.0 ** draw(st.floats(-100, 100))
    return Real(bounds=(low, low * 10.0 ** draw(st.floats(1e-3, 100))), log=True)


@st.composite
def grids(draw):
    unit, step = Decimal(10) ** draw(st.integers(-12, 12)), draw(st.integers(1, 50))
    low = draw(st.integers(-(10**6), 10**6))
    bounds = [float(each * unit) for each in (low, low + step * draw(st.integers(1, 1000)))]
    return Real(bounds=bounds, step=float(step * unit), log=low > 0 and draw(st.booleans()))


@st.composite
def integers(draw):
    low, step = draw(st.integers(-(10**9), 10**9)), draw(st.integers(1, 7))
    high = low + draw(st.integers(step, 10**10))
    return Integer(bounds=(low, high), step=step, log=low > 0 and draw(st.booleans()))


NUMBERS = st.lists(st.integers(-999, 999), min_size=1, max_size=6, unique=True)
LEVELS = st.lists(st.text(max_size=3) | st.integers(2, 9) | st.none(), min_size=1, max_size=6, unique=True)
PARAMETERS = st.one_of(
    reals(),
    log_reals(),
    grids(),
    integers(),
    st.builds(lambda values, down: Ordinal(values=sorted(values, reverse=down)), NUMBERS, st.booleans()),
    st.just(Ordinal(values=["low", "mid", "high"])),
    LEVELS.map(lambda values: Categorical(values=values)),
    NUMBERS.map(lambda values: Categorical(values=values, descriptors={"a": values, "b": [1] * len(values)})),
    st.just(Fixed(value="cifar")),
)


def sample(space, seed=0, count=30):
    X = np.random.default_rng(seed).uniform(-0.1, 1.1, (count, space.width))
    return space.snap(np.vstack([X, np.zeros(space.width), np.ones(space.width)]))


@given(st.lists(PARAMETERS, min_size=1, max_size=4), st.integers(0, 99))
def test_round_trip(parameters, seed):
    named = {f"p{position}": parameter for position, parameter in enumerate(parameters)}
    space = Space(named | {"switch": Categorical(values=["on", "off"])})
    rows = space.decode(X := sample(space, seed))
    assert all(parameter.offers(row[name]) for row in rows for name, parameter in named.items())
    assert space.accept_rows(rows) == rows
    np.testing.assert_allclose(space.encode(rows), X, atol=1e-8)
    for name, parameter in space.discrete.items():
        values = [row[name] for row in rows]
        assert parameter.decode(parameter.encode(values)) == values


@given(reals() | log_reals() | grids())
def test_the_ends_are_the_bounds_exactly(parameter):
    assert parameter.decode(np.array([[0.0], [1.0]])) == list(parameter.bounds)


@given(grids(), st.floats(0, 1))
def test_grid_values_read_as_typed(grid, quantile):
    (value,) = grid.decode(grid.at(np.array([quantile])))
    assert (Decimal(repr(value)) - Decimal(repr(grid.bounds[0]))) % Decimal(repr(grid.step)) == 0


def test_every_level_gets_an_equal_share():
    integer = Integer(bounds=(1, 4))
    assert integer.decode(integer.at((np.arange(8) + 0.5) / 8)) == [1, 1, 2, 2, 3, 3, 4, 4]


@given(PARAMETERS, st.integers(0, 99))
def test_conditions_nest(leaf, seed):
    space = Space(
        {
            "leaf": type(leaf).from_dict(leaf.to_dict() | {"when": {"depth": [2, 3]}}),
            "depth": Integer(bounds=(1, 3), when={"kind": "tree"}),
            "kind": Categorical(values=["tree", "line"]),
        }
    )
    for row in space.decode(sample(space, seed)):
        assert ("depth" in row) == (row["kind"] == "tree")
        assert ("leaf" in row) == (row.get("depth", 0) > 1)
        assert space.accept({"leaf": np.nan, "depth": np.nan} | row) == row


@given(st.integers(0, 999), st.integers(0, 30))
def test_constraints_are_judged_on_the_values_shown(seed, tenths):
    space = Space(
        {
            "n": Integer(bounds=(0, 2)),
            "x": Real(bounds=(0, 1), step=0.1),
            "c": Categorical(values=["a", "b"]),
        },
        [f"n + x <= {tenths / 10}", "c == 'a' or n != 1"],
    )
    X = np.random.default_rng(seed).random((40, space.width))
    rows = space.decode(X)
    on_paper = [
        10 * row["n"] + round(10 * row["x"]) <= tenths and (row["c"] == "a" or row["n"] != 1) for row in rows
    ]
    assert space.feasible(X).tolist() == space.admits(rows) == on_paper


@pytest.mark.parametrize(
    ("parameter", "cell", "expected"),
    [
        (Real(bounds=(0, 0.1)), np.float32(0.1), 0.1),
        (Real(bounds=(0, 1)), 1 - 0.9 - 0.1, 0.0),
        (Real(bounds=(0, 1)), Decimal("1.5"), 1.5),
        (Real(bounds=(0, 1), step=0.05), 0.1 + 0.05, 0.15),
        (Integer(bounds=(1, 8)), np.float64(3), 3),
        (Ordinal(values=[0.1, 0.3]), 0.1 + 0.2, 0.3),
        (Ordinal(values=[64, 128]), 128.0, 128),
        (Categorical(values=[8, "auto"]), "8", 8),
        (Categorical(values=[None, "l2"]), np.nan, None),
        (Categorical(values=[True, False]), np.True_, True),
        (Fixed(value="cifar"), np.nan, "cifar"),
    ],
)
def test_cells_are_read_as_meant(parameter, cell, expected):
    found = Space({"p": parameter}).accept({"p": cell})["p"]
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(("limit", "most"), [("<= 2", 2), ("< 2", 1), ("< 2.5", 2), ("<= 1.5", 1)])
def test_sparsity_limit(limit, most):
    space = Space(dict.fromkeys("abc", Real(bounds=(0, 1))), [f"nonzero(a, b, c) {limit}"])
    assert space.constraints[0].sparsity == (("a", "b", "c"), most)


@pytest.mark.parametrize(
    ("constraint", "allowed_where_off"),
    [
        ("stir > heat", True),
        ("heat < 2 * stir", True),
        ("heat <= 4 + stir", False),
        ("heat <= max(4, stir)", False),
        ("stir + 1 >= 5", True),
        ("heat <= stir <= 9", True),
        ("stir == heat", True),
        ("not stir <= heat", True),
        ("heat > 9 or stir > heat", True),
        ("not (heat > 1 and stir < heat)", True),
        ("paddle == vessel", True),
        ("stir + heat >= 5", True),
        ("stir + heat >= 6", False),
        ("stir - heat > 0", False),
        ("stir > heat and heat > 9", False),
        ("(stirred and stir > heat) or heat > 9", False),
    ],
)
def test_a_comparison_lapses_where_one_whole_side_is_off(constraint, allowed_where_off):
    when = {"stirred": True}
    parameters = {
        "stirred": Categorical(values=[False, True]),
        "stir": Integer(bounds=(1, 10), when=when),
        "paddle": Categorical(values=["glass", "steel"], when=when),
        "vessel": Categorical(values=["glass", "steel"]),
        "heat": Integer(bounds=(1, 10)),
    }
    space, always = Space(parameters, [constraint]), {"vessel": "glass", "heat": 5}
    rows = space.accept_rows(
        [always | {"stirred": False}]
        + [always | {"stirred": True, "stir": stir, "paddle": "steel"} for stir in range(1, 11)]
    )
    expected = [allowed_where_off, *(bool(eval(constraint, {}, row)) for row in rows[1:])]
    assert space.feasible(space.encode(rows)).tolist() == space.admits(rows) == expected

"""Expressions agree with Python's own arithmetic, and run nothing."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from bostrat import SpecError
from bostrat.problem.expression import parse

FORMULAS = st.recursive(
    st.sampled_from(["a", "b", "2.0", "0.5", "3e0", ".25"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*/%"), inner),
        st.builds(str.format, st.sampled_from(["({})", "-{}", "abs({})", "({})**2", "sin({})"]), inner),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
    ),
    max_leaves=8,
)
LOGIC = st.recursive(
    st.lists(st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), min_size=2, max_size=2).map(
        lambda signs: "a {} b {} 1".format(*signs)
    ),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or"]), inner)
        | st.builds("not ({})".format, inner)
    ),
    max_leaves=4,
)


def value(text, **cells):
    return np.ravel(parse(text)({name: np.array([float(cell)]) for name, cell in cells.items()}))[0]


@given(FORMULAS, st.integers(-40, 40), st.integers(-40, 40))
def test_arithmetic_is_pythons(text, a, b):
    try:
        expected = eval(text, {"a": a / 8, "b": b / 8, "sin": math.sin})
    except ZeroDivisionError:
        assume(False)
    assert value(text, a=a / 8, b=b / 8) == pytest.approx(expected, rel=1e-9, abs=1e-9)


@given(LOGIC, st.integers(0, 2), st.integers(0, 2))
def test_logic_is_pythons(text, a, b):
    assert value(text, a=a, b=b) == eval(text, {"a": a, "b": b})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-2^2", -4),
        ("2 × 3 − 1 ≥ 5", 1),
        ("0.1 + 0.2 <= 0.3", 1),
        ("0.1 + 0.2 > 0.3", 0),
        ("1_000 +\r\n True + false", 1001),
        ("nonzero(0, 2, -1)", 2),
        ("log10(100) + sqrt(9) + floor(1.5)", 6),
    ],
)
def test_spellings(text, expected):
    assert value(text) == expected


def test_any_name_will_do():
    cells = {"Temp (°C)": 1, "温度": 2, "lambda": 4, "µ": 8, "μ": 16, "ताप": 32, "order": 64, "min": 128}
    assert value("`Temp (°C)` + 温度 + lambda + µ + μ + `ताप` + order + min", **cells) == 255


def test_text_is_compared_as_typed():
    column = np.array([r"a\b #1", "b"], dtype=object)
    assert parse(r"kind == 'a\b #1'")({"kind": column}).tolist() == [1, 0]


def test_a_long_sum_is_not_a_deep_tree():
    assert value(" + ".join(["a"] * 1000), a=2) == 2000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = 1", "write == for equality"),
        ("2a <= 1", "write * for products"),
        ("flow rate <= 1", "backticks"),
        ("a.b <= 1", "backticks"),
        ("a <= batch #2", "cannot read"),
        ("", "cannot read"),
        ("sqr(a)", "did you mean 'sqrt'"),
        ("open('file')", "unknown function"),
        ("log(a, 2)", "one argument"),
        ("a[0]", "only numbers"),
        ("-" * 150 + "a", "nested at most"),
        pytest.param("a+" * 60_000 + "a", "at most 100,000 characters", id="long"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(SpecError) as caught:
        parse(text)
    assert message in str(caught.value)

"""Under input constraints the design is uniform, batches are full, and what is ruled out is named."""

import itertools
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bostrat
from bostrat import Categorical, Integer, Ordinal
from bostrat.engine.domain import Box, Domain
from bostrat.engine.optim import pools
from bostrat.engine.optim.backtrack import BacktrackingSearch
from bostrat.engine.optim.uniform import stratified
from bostrat.problem import Space

UNIT = {"type": "real", "bounds": [0, 1]}
EXACT = 5000
"""How many points are drawn from each exact distribution."""


def whole(low, high):
    return {"type": "integer", "bounds": [low, high]}


def study_of(parameters, constraints, recipe="auto", **options):
    if isinstance(parameters, list):
        parameters = {f"x{i}": each for i, each in enumerate(parameters)}
    problem = {"parameters": parameters, "objectives": {"y": "minimize"}, "constraints": constraints}
    return bostrat.Study(problem, recipe, seed=0, **options)


def settings(trials):
    return np.array([list(trial.params.values()) for trial in trials])


def chain(d, sign="<="):
    return f" {sign} ".join(f"x{i}" for i in range(d))


def total(d, power=1):
    return " + ".join(f"x{i}^{power}" if power > 1 else f"x{i}" for i in range(d))


def all_different(d):
    return [f"x{i} != x{j}" for i, j in itertools.combinations(range(d), 2)]


def subsets(rng, size, among):
    return np.sort(rng.random((EXACT, among)).argsort()[:, :size])


def shell(rng, d, inner):
    directions = np.abs(rng.standard_normal((EXACT, d)))
    radii = rng.uniform(inner ** (d / 2), 1, (EXACT, 1)) ** (1 / d)
    return radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def slab(rng, d, inner):
    return rng.dirichlet(np.ones(d), EXACT) * rng.uniform(inner**d, 1, (EXACT, 1)) ** (1 / d)


def corner_or_edge(rng):
    X = rng.random((100 * EXACT, 2))
    return X[(X.sum(axis=1) <= 0.1) | (X[:, 0] >= 0.99)]


REGIONS = {
    "chain of 10": ([UNIT] * 10, chain(10), lambda rng: np.sort(rng.random((EXACT, 10)))),
    "chain of 30": ([UNIT] * 30, chain(30, "<"), lambda rng: np.sort(rng.random((EXACT, 30)))),
    "chain on log scales": (
        [{"type": "real", "bounds": [1e-4, 1], "log": True}] * 12,
        chain(12),
        lambda rng: np.sort(1e-4 ** rng.random((EXACT, 12))),
    ),
    "chain of integers": ([whole(0, 99)] * 12, chain(12, "<"), lambda rng: subsets(rng, 12, 100)),
    "simplex": ([UNIT] * 15, f"{total(15)} == 1", lambda rng: rng.dirichlet(np.ones(15), EXACT)),
    "simplex between two inequalities": (
        [UNIT] * 5,
        f"1 <= {total(5)} <= 1",
        lambda rng: rng.dirichlet(np.ones(5), EXACT),
    ),
    "simplex of integers": (
        [whole(0, 20)] * 8,
        f"{total(8)} == 20",
        lambda rng: np.diff(subsets(rng, 7, 27), prepend=-1, append=27) - 1,
    ),
    "sparse simplex": (
        [UNIT] * 6,
        [f"{total(6)} == 1", "nonzero(x0, x1, x2, x3, x4, x5) <= 3"],
        lambda rng: rng.permuted(np.pad(rng.dirichlet(np.ones(3), EXACT), [(0, 0), (0, 3)]), axis=1),
    ),
    "slab": ([UNIT] * 6, f"0.99999 <= {total(6)} <= 1", lambda rng: slab(rng, 6, 0.99999)),
    "ball": ([UNIT] * 15, f"{total(15, 2)} <= 1", lambda rng: shell(rng, 15, 0)),
    "shell": ([UNIT] * 8, f"0.99 <= {total(8, 2)} <= 1", lambda rng: shell(rng, 8, 0.99)),
    "thin shell": ([UNIT] * 4, f"0.99999 <= {total(4, 2)} <= 1", lambda rng: shell(rng, 4, 0.99999)),
    "sphere": ([UNIT] * 5, f"{total(5, 2)} == 1", lambda rng: shell(rng, 5, 1)),
    "two pieces": ([UNIT] * 2, "x0 + x1 <= 0.1 or x0 >= 0.99", corner_or_edge),
}


def gap_from(X, exact):
    """The largest Kolmogorov-Smirnov distance, over each setting and over summaries that notice faces."""

    def views(X):
        summaries = (
            X.min(axis=1),
            X.max(axis=1),
            np.abs(np.diff(X)).min(axis=1),
            X.sum(axis=1),
            (X**2).sum(axis=1),
        )
        return np.column_stack([X, *summaries]).round(8).T

    return max(
        stats.ks_2samp(*pair, method="asymp").statistic for pair in zip(views(X), views(exact), strict=True)
    )


@pytest.mark.parametrize("region", REGIONS)
def test_the_design_is_uniform(region):
    parameters, constraints, exact = REGIONS[region]
    study = study_of(parameters, constraints, "sobol")
    X = settings(study.ask(256))
    assert len(np.unique(X, axis=0)) == 256
    assert study.problem.space.feasible(
        study.problem.space.encode([each.params for each in study.trials])
    ).all()
    assert gap_from(X, exact(np.random.default_rng(0))) < 0.14  # exact draws exceed this in 1 test of 300


def test_a_design_asked_for_point_by_point_is_uniform_too():
    study = study_of([UNIT] * 6, f"{total(6)} == 1", "sobol")
    X = settings(study.ask()[0] for _ in range(64))
    assert gap_from(X, np.random.default_rng(0).dirichlet(np.ones(6), EXACT)) < 0.22


def test_the_first_point_is_the_middle_of_the_region():
    (X,) = settings(study_of([UNIT] * 9, chain(9)).ask())
    assert pytest.approx(np.arange(1, 10) / 10, abs=0.06) == X


def test_a_branch_with_an_equality_keeps_its_share():
    blend = UNIT | {"when": {"kind": "blend"}}
    kind = {"type": "categorical", "values": ["neat", "blend"]}
    trials = study_of({"kind": kind, "a": blend, "b": blend, "heat": UNIT}, "a + b == 1", "sobol").ask(60)
    assert 20 <= sum(trial.params["kind"] == "blend" for trial in trials) <= 40


def test_stratified_points_fill_the_gaps():
    pool, rng = np.linspace(0, 1, 800)[:, None], np.random.default_rng(0)
    taken = np.array([[0.05], [0.3], [0.7]])
    X = np.vstack([taken, stratified(pool, taken, 5, rng)])
    assert sorted((8 * X[:, 0]).astype(int)) == list(range(8))


@pytest.mark.parametrize(
    "step",
    [whole(0, 11), {"type": "categorical", "values": list("abcdefghijkl")}],
    ids=["integer", "categorical"],
)
def test_an_order_of_steps_comes_in_full_batches_and_improves(step):
    study, losses = study_of([step] * 12, all_different(12)), []
    for _ in range(4):
        batch = study.ask(4)
        assert len(batch) == 4
        for trial, order in zip(batch, settings(batch), strict=True):
            assert len(set(order)) == 12
            losses.append(float(order.argsort().argsort() @ np.arange(12)))
            study.tell(trial, losses[-1])
    new = [trial for trial in study.trials if trial.repeat_of is None]
    assert len(np.unique(settings(new), axis=0)) == len(new) >= 15
    assert min(losses[4:]) < min(losses[:4])
    assert study.fallbacks == []


@pytest.mark.parametrize("rule", ["x{0} < x{1} or x{0} > x{1}", "abs(x{0} - x{1}) >= 1"])
def test_so_does_an_order_that_is_written_with_inequalities(rule):
    study = study_of(
        [whole(0, 9)] * 10, [rule.format(*pair) for pair in itertools.combinations(range(10), 2)]
    )
    for _ in range(2):
        for trial in study.ask(3):
            study.tell(trial, trial.params["x0"] + trial.params["x1"] / 10)
    orders = np.unique(settings(study.trials), axis=0)
    assert np.sort(orders).tolist() == [list(range(10))] * 6


def test_a_strict_chain_of_integers_is_searched_and_replays(tmp_path):
    study = study_of([whole(0, 30)] * 10, chain(10, "<"), record=tmp_path / "run.jsonl")
    for n in (4, 1, 1):
        for trial in study.ask(n):
            study.tell(trial, sum(trial.params.values()))
    assert (np.diff(settings(study.trials)) > 0).all()
    assert len(study.trials) == 6
    assert bostrat.replay(study.record).ok


@pytest.mark.parametrize(
    ("parameters", "constraints", "count"),
    [
        ([whole(0, 9)] * 12, f"{total(12)} <= 2", 91),
        ([whole(1, 10**4)] * 2, "x0 * x1 == 5040", 60),
        ([whole(0, 13)] * 12, chain(12, "<"), 91),
        (
            [whole(1, 8)] * 8,
            [
                *all_different(8),
                *(f"abs(x{i} - x{j}) != {j - i}" for i, j in itertools.combinations(range(8), 2)),
            ],
            92,
        ),
    ],
    ids=["small sum", "divisors", "chain", "eight queens"],
)
def test_a_vast_space_is_exhausted_only_when_no_point_remains(parameters, constraints, count):
    study = study_of(parameters, constraints, "sobol")
    assert len(np.unique(settings(study.ask(count - 1) + study.ask(5)), axis=0)) == len(study.trials) == count
    assert study.fallbacks == []
    with pytest.raises(bostrat.SpaceExhausted, match="every allowed point has been suggested"):
        study.ask()


def test_a_search_that_gives_up_says_so(monkeypatch):
    monkeypatch.setattr(pools, "BacktrackingSearch", lambda *given: BacktrackingSearch(*given, effort=0))
    study = study_of([whole(0, 9)] * 8, f"{total(8)} <= 1", "sobol")
    assert len(study.ask(12)) <= 9
    assert "gave up; some may remain" in study.fallbacks[0][1]


def test_a_search_that_gives_up_with_no_point_does_not_claim_to_have_found_all(monkeypatch):
    monkeypatch.setattr(pools, "BacktrackingSearch", lambda *given: BacktrackingSearch(*given, effort=0))
    problem = study_of([whole(0, 9)] * 8, f"{total(8)} <= 1").problem.to_dict() | {"noise": "none"}
    study = bostrat.optimize(lambda params: params["x0"], problem, "sobol", seed=0, budget=12)
    assert "gave up; some may remain" in study.ending.reason
    with pytest.raises(bostrat.SpaceExhausted, match="gave up; some may remain"):
        study.ask()


TERMS = st.recursive(
    st.sampled_from(["a", "b", "c", "d", "0", "2", "-3", "0.5"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "%", "**"]), inner)
        | st.builds("{}({})".format, st.sampled_from(["abs", "sqrt", "log", "floor", "sin"]), inner)
        | st.builds("{}({}, {})".format, st.sampled_from(["min", "max", "nonzero"]), inner, inner)
    ),
    max_leaves=4,
)
CONDITIONS = st.recursive(
    st.builds("{} {} {}".format, TERMS, st.sampled_from(["<", "<=", "==", "!="]), TERMS)
    | st.just("kind == 'p'"),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or"]), inner)
        | st.builds("(not {})".format, inner)
    ),
    max_leaves=3,
)


@given(CONDITIONS)
def test_backtracking_finds_what_listing_does(condition):
    parameters = {
        "a": Integer(bounds=(-17, 17)),
        "b": Ordinal(values=[3, 0.5, -1], when={"kind": "p"}),
        "c": Integer(bounds=(1, 4), when={"d": [0, 2]}),
        "d": Categorical(values=[2, -1, 0]),
        "kind": Categorical(values=["p", "q"]),
    }
    domain = Domain(Space(parameters, [f"a == 99 or {condition}"]), np.random.default_rng(0), 0)
    search, none = (
        BacktrackingSearch(domain, Box.whole(domain.space.width)),
        np.empty((0, domain.space.width)),
    )
    found, listed = np.vstack([none, *search]), np.unique(np.vstack(list(domain.walk())), axis=0)
    assert search.is_complete
    assert len(found) == len(listed)
    np.testing.assert_allclose(np.unique(found, axis=0), listed)


def named(study):
    """For each note, what it says that no point has."""
    return [
        re.search(r"found with (.*)\. Check", note)[1].split("; nor with ") for _, note in study.fallbacks
    ]


SCHEDULE = {
    "decay": {"type": "categorical", "values": [False, True]},
    "decay_at": {"type": "ordinal", "values": [3, 6, 24], "when": {"decay": True}},
    "warmup": whole(2, 12),
    "solver": {"type": "categorical", "values": ["adam", "sgd", "lion"]},
}


@pytest.mark.parametrize("rate", [UNIT, whole(0, 1), UNIT | {"step": 1e-6}], ids=["real", "listed", "vast"])
@pytest.mark.parametrize(
    ("constraint", "missing"),
    [
        ("decay_at > warmup", []),
        ("solver != 'sgd' or (warmup == 7 and decay and decay_at == 6 and rate >= 0.9999)", []),
        ("decay_at - warmup > 0", ["decay = False"]),
        ("decay_at > 3 * warmup", ["decay_at = 3 or 6"]),
        ("decay_at > 20 * warmup", ["decay_at switched on", "decay = True"]),
        ("solver == 'adam' or rate > 1", ["solver = 'sgd' or 'lion'"]),
    ],
)
def test_a_value_or_branch_that_no_feasible_point_has_is_named_once(constraint, missing, rate):
    study = study_of(SCHEDULE | {"rate": rate}, constraint, "sobol")
    study.ask(), study.ask()
    assert named(study) == ([missing] if missing else [])


def test_conditions_that_contradict_each_other_are_named():
    parameters = SCHEDULE | {"floor": UNIT | {"when": {"decay": False, "decay_at": 6}}}
    study = study_of(parameters, [])
    study.ask()
    assert named(study) == [["floor switched on"]]


def test_a_flag_that_cannot_be_set_is_named():
    study = study_of({"flag": whole(0, 1), "rate": UNIT}, "2 * flag + rate <= 1")
    study.ask()
    assert named(study) == [["flag = 1"]]


def test_an_amendment_that_rules_a_value_out_names_it():
    study = study_of(SCHEDULE, "warmup <= 10")
    study.ask()
    study.amend(study.problem.to_dict() | {"constraints": "solver != 'lion' or warmup > 12"})
    study.ask()
    assert [(first, "solver = 'lion'" in note) for first, note in study.fallbacks] == [(1, True)]


def test_a_record_from_before_dead_values_were_named_goes_on(tmp_path):
    record = tmp_path / "run.jsonl"
    study = study_of(SCHEDULE, ["decay_at > warmup", "solver != 'lion'"], record=record)
    study.add({"decay": False, "warmup": 5, "solver": "adam", "y": 0})
    for trial in study.ask(3):
        study.tell(trial, 1)
    events = [json.loads(line) for line in record.read_text().splitlines()]
    for event in events:
        if event["event"] == "ask":
            del event["state"]["reach checked"], event["fallbacks"]
    (earlier := tmp_path / "earlier.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in events))

    resumed = bostrat.Study.load(earlier)
    assert resumed.trials == study.trials
    assert resumed.best().params["decay"] is False
    assert len(resumed.ask(2)) == 2
    assert [first for first, _ in resumed.fallbacks] == [4]

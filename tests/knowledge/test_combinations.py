"""Declarations that meet each other, and the rest of a problem."""

import pytest

import bostrat
from bostrat.problem.front import best_observed
from tests.knowledge.helpers import UNIT, line, problem

LOT = {"type": "categorical", "values": ["A", "B"], "context": True}
SOLVER = {"type": "categorical", "values": ["sgd", "adam"]}


def test_a_queued_point_does_not_outlive_new_safety_limits():
    fields = problem(outcome_constraints=["load <= 1"], noise="none")
    study, belief = bostrat.Study(fields), {"deviation": 1, "lengthscale": 0.2}
    study.enqueue({"a": 0.99, "b": 0.99})
    study.amend(
        fields | {"safety": {"start": [{"a": 0.1, "b": 0.1}], "prior": {"y": belief, "load": belief}}}
    )
    assert study.ask()[0].params == {"a": 0.1, "b": 0.1}


def test_a_bound_does_not_hide_its_exact_repeat():
    study = line(lambda a: ">5" if a == 1 else 4 * a, 5)
    study.add({"a": 1, "y": 40})
    assert study.predict({"a": 1})["y"][0] == pytest.approx(40, rel=0.3)


def test_a_replicate_past_a_limit_counts_though_it_is_a_bound():
    study = line(lambda a: {"y": a, "z": 0.4}, 3, outcome_constraints=["z <= 0.5"])
    study.add({"a": 0, "y": 0, "z": ">0.5"})
    assert study.best().params != {"a": 0}


def test_a_bound_on_the_bad_side_does_not_lead():
    study = line(lambda a: ">5" if a else 6, 2)
    assert [trial.id for trial in best_observed(study.problem, study.trials)] == [0]


def test_a_few_passes_give_no_certainty():
    study = bostrat.Study(problem(outcomes={"clear": "binary"}, outcome_constraints=["clear"]), seed=0)
    study.add({"a": a, "b": 0, "y": a, "clear": True} for a in (0, 0.05, 0.1))
    found = study.predict({"a": 1, "b": 1}).iloc[0]
    assert 0.4 < found["clear"] < 0.9 and found["clear_low"] < 0.3


def test_time_outs_alone_leave_the_design_going():
    study = bostrat.Study(problem(outcome_constraints=["seconds <= 9"]), seed=0)
    for trial in study.ask(5):
        study.fail(trial, measured={"seconds": f">{10 + trial.id}"})
    assert len(study.ask()) == 1


def test_queued_points_are_completed_within_the_stock_or_wait_or_are_dropped():
    study = bostrat.Study(problem(batch_constraints=["sum(b) <= 0.3"]), seed=0)
    study.enqueue([{"a": 0.1}, {"a": 0.2, "b": 0.29}, {"a": 0.3, "b": 0.9}])
    batches = [[trial.params for trial in study.ask(2)] for _ in range(3)]
    assert all(sum(params["b"] for params in batch) <= 0.3 + 1e-9 for batch in batches)
    assert [batch[0]["a"] for batch in batches[:2]] == [0.1, 0.2]
    assert "b = 0.9 are dropped" in study.fallbacks[-1][1]


def test_limits_on_totals_and_formulas_never_lapse():
    parameters = {"a": UNIT, "solver": SOLVER, "m": UNIT | {"when": {"solver": "sgd"}}}
    study = bostrat.Study(problem(parameters=parameters, batch_constraints=["sum(m) >= 3"]), seed=0)
    assert sum(trial.params.get("m", 0) for trial in study.ask(4)) >= 3 - 1e-9
    fields = problem(
        parameters=parameters, outcomes={"dose": {"formula": "2 * m"}}, outcome_constraints=["dose >= 1"]
    )
    assert all(trial.params["m"] >= 0.5 - 1e-9 for trial in bostrat.Study(fields, seed=0).ask(5))


@pytest.mark.parametrize(("solver", "kept"), [(SOLVER, {}), ({"type": "fixed", "value": "sgd"}, {"m": 0.9})])
def test_the_baseline_has_the_defaults_that_are_surely_in_use(solver, kept):
    parameters = {
        "a": UNIT | {"default": 0.3},
        "solver": solver,
        "m": UNIT | {"when": {"solver": "sgd"}, "default": 0.9},
    }
    (trial,) = bostrat.Study(problem(parameters=parameters), seed=0).ask()
    assert trial.params.items() >= ({"a": 0.3} | kept).items()


def test_partial_points_are_completed_apart():
    study = bostrat.Study(problem(), "random", seed=0)
    study.enqueue([{"a": 0.1}, {"a": 0.2}])
    assert len({trial.params["b"] for trial in study.ask(2)}) == 2


def test_a_pending_trial_in_a_better_lot_sets_no_standard():
    study = bostrat.Study(problem(parameters={"a": UNIT, "lot": LOT}), seed=0)
    shifts = {"A": 0, "B": 5}
    study.add(
        {"a": a, "lot": lot, "y": 9 * (a - 0.6) ** 2 + shifts[lot]}
        for a in (0, 0.2, 0.4, 0.8, 0.9)
        for lot in shifts
    )
    study.ask(context={"lot": "A"})
    assert study.ask(context={"lot": "B"})[0].params["a"] == pytest.approx(0.6, abs=0.1)


def test_an_answer_has_the_settings_that_its_context_switches_on():
    study = bostrat.Study(problem(parameters={"a": UNIT, "lot": LOT, "dry": UNIT | {"when": {"lot": "B"}}}))
    study.add({"a": a, "lot": "A", "y": a} for a in (0, 0.5, 1))
    assert study.best(context={"lot": "B"}).params.keys() == {"a", "lot", "dry"}


def test_a_candidate_may_suit_one_context_only():
    fields = problem(parameters={"a": UNIT, "h": UNIT | {"context": True}}, constraints=["a <= h"])
    study = bostrat.Study(fields | {"candidates": [{"a": 0.2}, {"a": 0.7}]})
    assert [each.admissible for each in study.add({"a": 0.7, "h": h, "y": 1} for h in (0.8, 0.6))] == [
        True,
        False,
    ]
    assert [len(study.ask(2, context={"h": h})) for h in (0.3, 0.9)] == [1, 2]


def test_the_favourite_is_judged_in_the_latest_context():
    study = bostrat.Study(
        problem(parameters={"a": UNIT, "lot": LOT}, objectives={"y": "maximize", "z": "maximize"}), seed=0
    )
    trials = study.add({"a": a, "lot": "AB"[a > 0.6], "y": a, "z": 1 - a} for a in (0.1, 0.3, 0.5, 0.7, 0.9))
    for worse in trials[1:]:
        study.compare(trials[0], worse)
    assert study.favourite().params == {"a": 0.1, "lot": "B"}


def test_borrowing_skips_bounds_and_refuses_a_formula_of_outcomes():
    lender = line(lambda a: ">5" if a == 1 else a, 4)
    study = bostrat.Study(lender.problem)
    study.borrow(lender, "other")
    assert study.borrowed == {"other": 3}
    with pytest.raises(bostrat.BostratError, match="cannot use borrowed results"):
        line(lambda a: {"u": a}, 2, outcomes={"y": {"formula": "2 * u"}}).borrow([{"a": 0, "u": 1}])

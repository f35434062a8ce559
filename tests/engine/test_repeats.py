"""Where a measurement can decide, an ask spends a place on one."""

import itertools

import numpy as np
import pytest

import bostrat
from bostrat.engine.analysis.repeats import DRIFT, NOISE, SURPRISE
from bostrat.engine.repeats import AVERAGING
from bostrat.problem.replicates import Noise, noise_of

UNIT = {"type": "real", "bounds": [0, 1]}
GRID = {"type": "integer", "bounds": [1, 6]}


def plane(**fields):
    return {"parameters": dict.fromkeys("uv", UNIT), "objectives": {"y": "minimize"}} | fields


def bowl(params):
    return (params["u"] - 0.6) ** 2 + 2 * (params["v"] - 0.3) ** 2


def stairs(params):
    return bowl(params) + 0.2 * (int(23 * params["u"]) % 2 + int(19 * params["v"]) % 3)


def reasons(study):
    return [trial.why for trial in study.trials if trial.repeat_of is not None]


def scattered(function, n=30, seed=0, **fields):
    study = bostrat.Study(plane(**fields), seed=0)
    rows = [{"u": u, "v": v} for u, v in np.random.default_rng(seed).random((n, 2))]
    study.add(row | {"y": function(row)} for row in rows)
    return study


def table(seed):
    rng = np.random.default_rng(seed)
    study = bostrat.Study(plane(parameters=dict.fromkeys("uv", GRID)), seed=0)
    cells = itertools.product(range(1, 7), repeat=2)
    study.add(
        {"u": u, "v": v, "y": ((u - 2) ** 2 + (v - 4) ** 2) / 12 + rng.normal(0, 0.5)} for u, v in cells
    )
    return study


@pytest.mark.parametrize(("seed", "batch_size"), [(0, 1), (1, 1), (2, 4)])
def test_a_rugged_exact_run_ends_on_its_best_measurement(seed, batch_size, tmp_path):
    record = tmp_path / "run.jsonl"
    study = bostrat.optimize(stairs, plane(budget=24, batch_size=batch_size), seed=seed, record=record)
    best, least = study.best(), study.to_frame().y.min()
    assert (best.observed, best.predicted, best.interval) == (least, least, (least, least))
    assert (reasons(study), study.budget_used) == ([NOISE], 24)
    assert reasons(bostrat.Study.load(record)) == [NOISE]
    assert bostrat.replay(record).ok


def test_a_smooth_exact_run_pays_nothing():
    assert reasons(bostrat.optimize(bowl, plane(budget=25), seed=0)) == []


@pytest.mark.parametrize("fields", [{"noise": "none"}, {"noise": 0.1}])
def test_declared_noise_is_not_tested(fields):
    assert reasons(bostrat.optimize(stairs, plane(budget=14, **fields), seed=0)) == []


def test_both_points_are_shown_until_a_repeat_decides():
    study = next(each for each in map(table, range(20)) if each.best().best_measured)
    luckiest, best = min(study.trials, key=lambda trial: trial.values["y"]), study.best()
    assert best.id != best.best_measured.id == luckiest.id
    assert f"Trial {luckiest.id} measured better" in best.notes[0]

    (repeat,) = study.ask()
    assert (repeat.repeat_of, repeat.params, repeat.why) == (luckiest.id, luckiest.params, NOISE)
    study.tell(repeat, luckiest.values)
    assert (study.best().id, study.best().notes, study.best().best_measured) == (luckiest.id, (), None)
    with pytest.raises(bostrat.SpaceExhausted):
        study.ask()


def test_a_target_that_is_measured_but_doubted_fires_after_one_repeat():
    study = next(each for each in map(table, range(20)) if each.best().best_measured)
    least = study.to_frame().y.min()
    study.amend(plane(parameters=dict.fromkeys("uv", GRID), stopping={"target": least}))
    assert study.should_stop() is None
    study.tell(study.ask()[0], least)
    assert study.should_stop().rule == "target"


def test_a_noisy_finite_space_uses_its_budget_and_an_exact_one_does_not():
    truth = {"oak": 0.1234, "ash": 0.7311, "elm": 0.8876, "yew": 1.0519}
    problem = plane(parameters={"wood": {"type": "categorical", "values": [*truth]}}, budget=20)
    exact = bostrat.optimize(lambda params: truth[params["wood"]], problem, seed=0)
    assert (reasons(exact), exact.ending.rule) == ([NOISE], "exhausted")

    rng = np.random.default_rng(0)
    noisy = bostrat.optimize(lambda params: truth[params["wood"]] + rng.normal(0, 0.3), problem, seed=0)
    best = noisy.best()
    assert reasons(noisy) == [NOISE, *[AVERAGING] * 15]
    assert best.params == {"wood": "oak"}
    assert best.interval[0] < truth["oak"] < best.interval[1]


@pytest.mark.parametrize(
    ("values", "repeats", "noise"),
    [
        ([0.1234, 0.7311, 0.8876], [], Noise.UNTESTED),
        ([0.1234, 0.7311, 0.8876], [0.1234], Noise.ABSENT),
        ([0.1234, 0.7311, 0.8876], [0.1234 + 1e-9], Noise.ABSENT),
        ([0.1234, 0.7311, 0.8876], [0.13], Noise.PRESENT),
        ([71, 74, 72], [71], Noise.UNSEEN),
        ([71, 74, 72], [71, 71, 71], Noise.ABSENT),
        ([71, 74, 72], [71, 72], Noise.PRESENT),
    ],
)
def test_what_repeats_show(values, repeats, noise):
    study = bostrat.Study(plane())
    study.add({"u": at / 4, "v": 0, "y": y} for at, y in [*enumerate(values), *((0, y) for y in repeats)])
    assert noise_of(study.problem, study.trials, ["y"]) is noise


@pytest.mark.parametrize("real", [True, False])
def test_a_lone_surprising_leader_is_measured_again_before_it_is_believed(real):
    rng = np.random.default_rng(1)
    study = scattered(lambda params: bowl(params) + rng.normal(0, 0.01))
    (lone,) = study.add([{"u": 0.1, "v": 0.8, "y": -2}])
    best = study.best()
    assert bowl(best.params) < 0.05
    assert best.best_measured.id == lone.id
    assert "not believed until a repeat" in best.notes[0]

    (repeat,) = study.ask()
    assert (repeat.repeat_of, repeat.why) == (lone.id, SURPRISE)
    assert study.ask()[0].repeat_of is None  # one is enough
    study.tell(repeat, -1.99 if real else bowl(lone.params))
    assert (study.best().id == lone.id) is real
    assert real or min(bowl(trial.params) for trial in study.ask(3)) < 0.01  # nor does it mislead the search


def test_suspected_drift_sends_the_run_back_to_its_first_trial():
    rng, clock = np.random.default_rng(0), itertools.count()
    study = bostrat.optimize(lambda _: rng.normal(0, 0.1) - 0.2 * next(clock), plane(budget=18), seed=0)
    assert [trial.repeat_of for trial in study.trials if trial.why == DRIFT] == [0]
    assert [each.kind for each in study.diagnose().findings if each.needs_attention] == ["drift"]


def test_a_repeat_never_breaks_a_shared_setting():
    problem = plane(parameters={"u": UNIT | {"shared": True}, "v": UNIT}, budget=24, batch_size=6)
    trials = bostrat.optimize(stairs, problem, seed=0).trials
    assert [
        len({trial.params["u"] for trial in plate}) for plate in itertools.batched(trials, 6, strict=True)
    ] == [1] * 4


def test_a_tie_at_the_floor_shows_nothing_about_noise():
    rng = np.random.default_rng(0)
    study = scattered(lambda p: round(80 - 60 * bowl(p) + rng.normal(0, 6), 1), objectives={"y": "maximize"})
    study.add([{"u": 0, "v": 1, "y": 0}] * 3)
    assert noise_of(study.problem, study.trials, ["y"]) is Noise.UNTESTED
    assert np.ptp(study.best().interval) > 3


@pytest.mark.parametrize("seed", range(4))
def test_a_gross_typo_among_few_results_is_repeated_and_then_forgiven(seed):
    rng = np.random.default_rng(seed)
    study = scattered(lambda p: 45 - 30 * bowl(p) + rng.normal(0, 2), 14, seed, objectives={"y": "maximize"})
    right = study.trial(5).values["y"]
    study.tell(5, 93, correction=True)
    assert study.best().best_measured.id == 5
    (repeat,) = study.ask()
    assert (repeat.repeat_of, repeat.why) == (5, SURPRISE)
    study.tell(repeat, right)
    assert study.best().predicted < 50
    assert {each.kind for each in study.diagnose().findings} & {"odd", "refuted"} == {"refuted"}


def test_garbage_does_not_reach_the_target_even_where_results_seemed_exact():
    study = scattered(stairs, stopping={"target": -0.5})
    leader = min(study.trials, key=lambda trial: trial.values["y"])
    study.add([leader.params | leader.values, {"u": 0.9, "v": 0.9, "y": -2.4}])
    assert (study.should_stop(), study.best().id) == (None, leader.id)
    assert study.ask()[0].why == SURPRISE


def test_repeats_that_fail_do_not_hold_up_the_search():
    rng = np.random.default_rng(0)
    study = scattered(lambda params: bowl(params) + rng.normal(0, 0.2))
    study.amend(plane(stopping={"target": study.to_frame().y.min()}))
    for _ in range(5):
        study.fail(study.ask()[0], learn=False)
    assert reasons(study) == [NOISE] * 3


def test_a_measurement_that_the_model_finds_infeasible_is_shown_too():
    rng, study = np.random.default_rng(0), bostrat.Study(plane(outcome_constraints=["c <= 0.8"]), seed=0)
    study.add(
        {"u": u, "v": v, "y": -u, "c": u + rng.normal(0, 0.1)} for u, v in rng.random((30, 2)) * [0.7, 1]
    )
    (lucky,) = study.add([{"u": 0.95, "v": 0.5, "y": -0.95, "c": 0.79}])
    assert study.best().best_measured.id == lucky.id != study.best().id
    assert "y = -0.95, c = 0.79" in study.best().notes[0]

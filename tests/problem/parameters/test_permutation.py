"""An order is a list of its items, which the search draws evenly, moves sensibly and learns about."""

import itertools
import json
import math
from collections import Counter

import numpy as np
import pytest

import bostrat
from benchmarks.knowledge import orders
from bostrat import Permutation, RecordError, SpecError
from bostrat.limits import MAX_ORDERED_ITEMS
from bostrat.run.template import CommandTemplate

STEPS = ["mix", "heat", "dry"]
UNIT = {"type": "real", "bounds": [0, 1]}


def problem(items, others=None, order=None, **fields):
    parameters = {"order": {"type": "permutation", "values": list(items)} | (order or {})} | (others or {})
    return {"parameters": parameters, "objectives": {"y": "minimize"}} | fields


def displacement(params):
    return sum(abs(place - item) for place, item in enumerate(params["order"][::-1]))


@pytest.mark.parametrize(
    "given",
    [
        ("dry", "mix", "heat"),
        np.array(["dry", "mix", "heat"]),
        "dry > mix > heat",
        "dry>mix>heat",
        " dry → mix → heat ",
        "dry -> mix -> heat",
        "dry, mix, heat",
        '["dry", "mix", "heat"]',
        "['dry', 'mix', 'heat']",
    ],
)
def test_an_order_is_read_in_any_form(given):
    assert Permutation(values=STEPS).accept(given) == ["dry", "mix", "heat"]


@pytest.mark.parametrize("items", [STEPS, [3, 1.5, 20], ["T>80", "a, b", "[Na+]", "->x"]])
def test_the_text_of_an_order_reads_back(items):
    parameter = Permutation(values=items)
    for order in map(list, itertools.permutations(items)):
        assert parameter.accept(parameter.as_text(order)) == order


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["mix", "heat"], "'dry' is missing"),
        ("mix > mix > dry", "'mix' comes 2 times"),
        ("mix > haet > dry", "did you mean 'heat'"),
        (3, "expected an order, such as 'mix > heat > dry'"),
    ],
)
def test_what_is_no_order_is_refused(given, message):
    with pytest.raises(SpecError, match=message):
        Permutation(values=STEPS).accept(given)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (problem(["a"]), "at least 2"),
        (problem(range(MAX_ORDERED_ITEMS + 1)), f"at most {MAX_ORDERED_ITEMS}"),
        (problem([1, "1"]), "values.1: '1' is listed twice"),
        (problem(["a", None]), "values.1: an item is text or a number"),
        (problem(["a > b", "c"]), "values.0: .* rename it"),
        (problem(STEPS, order={"default": ["mix"]}), "default: .* is missing"),
        (problem(STEPS, constraints="order != 'mix > heat > dry'"), "no expression can use"),
        (problem(STEPS, cost="2 * order"), "no expression can use"),
    ],
)
def test_a_mistake_is_named(fields, message):
    with pytest.raises(SpecError, match=message):
        bostrat.Problem.from_dict(fields)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_every_short_order_has_one_level_and_an_equal_share(count):
    parameter = Permutation(values=range(count))
    levels, size = parameter.levels(), math.factorial(count)
    assert parameter.decode(levels) == list(map(list, itertools.permutations(range(count))))
    assert parameter.position(levels).tolist() == list(range(size))
    assert np.array_equal(parameter.at((np.arange(size) + 0.5) / size), levels)
    assert np.array_equal(parameter.snap(levels), parameter.encode(parameter.decode(levels)))
    assert parameter.spread == pytest.approx(2 * levels.var(axis=0).sum())


def test_a_long_order_is_drawn_evenly_to_its_last_place():
    parameter = Permutation(values=range(30))
    drawn = np.array(parameter.decode(parameter.at(np.arange(3000) / 3000)))
    for place in (0, 15, 29):
        assert 60 < min(counts := np.bincount(drawn[:, place], minlength=30)) <= max(counts) < 140


def test_a_move_is_mostly_one_swap_insertion_or_reversal():
    parameter, start, kinds = Permutation(values=range(9)), list(range(9)), {}
    for low, high in itertools.combinations(start, 2):
        head, (first, *middle, last), tail = start[:low], start[low : high + 1], start[high + 1 :]
        kinds[*head, last, *middle[::-1], first, *tail] = "reverse"
        kinds[*head, *middle, last, first, *tail] = kinds[*head, last, first, *middle, *tail] = "insert"
        kinds[*head, last, *middle, first, *tail] = "swap"
    moved = parameter.decode(parameter.moved(parameter.encode([start] * 3000), np.random.default_rng(0)))
    counts = Counter(kinds.get(tuple(order)) for order in moved)
    assert set(map(tuple, moved)) >= kinds.keys()
    assert min(counts.values()) > 300 and counts[None] < 1000


def test_a_few_items_are_tried_in_every_order_once():
    study = bostrat.Study(problem(STEPS, noise="none"), seed=0)
    for at in range(6):
        study.tell(*study.ask(), at)
    assert sorted(each.params["order"] for each in study.trials) == sorted(
        map(list, itertools.permutations(STEPS))
    )
    with pytest.raises(bostrat.SpaceExhausted):
        study.ask()


def test_an_order_can_be_a_default_queued_told_added_and_replayed(tmp_path):
    fields = problem(range(8), {"x": UNIT}, {"default": range(8), "confidence": "low"})
    study = bostrat.Study(fields, seed=0, record=(record := tmp_path / "r.jsonl"))
    study.enqueue({"order": "1 > 0 > 2 > 3 > 4 > 5 > 6 > 7"})
    first, second, third = study.ask(3)
    study.tell(first, 3)
    study.tell(second, 2)
    study.tell(third, 0, params={"order": tuple(range(7, -1, -1))})
    study.add({"order": np.roll(range(8), 1), "x": 0.5, "y": 1})
    study.ask(2)

    assert (first.params["order"], second.params["order"][:3]) == (list(range(8)), [1, 0, 2])
    assert json.dumps(study.best().params["order"]) == "[7, 6, 5, 4, 3, 2, 1, 0]"
    assert study.fallbacks == []
    assert "order is an order of 8 items" in study.explain()
    assert bostrat.Study(fields, record=record).trials == study.trials
    assert bostrat.replay(record).ok


def test_an_order_may_be_fixed_and_freed_but_keeps_its_items():
    study = bostrat.optimize(displacement, problem(range(7), {"x": UNIT}), seed=0, budget=5)
    fixed = {"order": {"type": "fixed", "value": "6 > 5 > 4 > 3 > 2 > 1 > 0"}}
    study.amend(problem((), fixed | {"x": UNIT}))
    assert displacement(study.ask()[0].params) == 0
    study.amend(problem(range(6, -1, -1), {"x": UNIT}))
    assert sorted(study.ask()[0].params["order"]) == list(range(7))
    with pytest.raises(RecordError, match="7 is missing"):
        study.amend(problem(range(8), {"x": UNIT}))


def test_a_long_order_goes_with_tight_constraints_on_other_parameters():
    digit = {"type": "integer", "bounds": [0, 999]}
    fields = problem(range(25), {"a": digit, "b": digit}, constraints="a * b == 851")
    points = [trial.params for trial in bostrat.Study(fields, seed=0).ask(100)]
    assert len({tuple(each["order"]) for each in points}) > 90
    assert all(each["a"] * each["b"] == 851 for each in points)


@pytest.mark.parametrize(("count", "shown"), [(3, "0 &gt; 2 &gt; 1"), (7, "pairs swapped")])
def test_the_report_plots_orders(count, shown, tmp_path):
    study = bostrat.Study(problem(range(count), {"x": UNIT}), "sobol", seed=0)
    for trial in study.ask(14):
        study.tell(trial, displacement(trial.params) + trial.params["x"])
    bostrat.report(study, tmp_path / "r.html")
    assert "is an order of" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert shown in str(bostrat.plots.parallel(study).to_dict())


def test_a_command_gets_json_which_is_kept_out_of_shell_code():
    fields = bostrat.Problem.from_dict(problem(STEPS))
    assert CommandTemplate("bake {order}", fields).fill({"order": STEPS}) == [
        "bake",
        '["mix", "heat", "dry"]',
    ]
    with pytest.raises(SpecError, match="as code"):
        CommandTemplate("sh -c 'bake {order}'", fields)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["tour of 10", "tardiness of 15"])
def test_the_search_needs_half_the_evaluations_of_random_orders_at_most(task):
    ours, random = np.mean([orders.curves(task, "auto", seed) for seed in range(2)], axis=0)
    assert ours[orders.BUDGET // 2] < random[-1]

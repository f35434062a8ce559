"""A campaign can change course, keeps all its data, and still replays."""

import json
import random

import pytest

from bostrat import BostratError, RecordError, Study, replay
from bostrat.problem import Space
from bostrat.record.amend import amendments
from bostrat.record.store import Store

PARAMETERS = {
    "heat": {"type": "real", "bounds": [0, 100]},
    "rate": {"type": "real", "bounds": [1e-3, 1], "log": True},
    "solvent": {"type": "categorical", "values": ["water", "ether", "oil"]},
    "stir": {"type": "ordinal", "values": ["slow", "brisk", "fast"]},
    "drops": {"type": "integer", "bounds": [1, 9], "when": {"solvent": "oil"}},
    "vial": {"type": "fixed", "value": "glass"},
}
LAB = {"parameters": PARAMETERS, "objectives": {"yield": "maximize"}, "budget": 12}
QUICK = {"name": "auto", "raw_samples": 64, "restarts": 2, "iterations": 5}
UNIT = {"type": "real", "bounds": [0, 1]}


def changing(*removed, **parameters):
    kept = {name: each for name, each in PARAMETERS.items() if name not in removed}
    return LAB | {"parameters": kept | parameters}


def listing(name, *values):
    return changing(**{name: PARAMETERS[name] | {"values": list(values)}})


def measure(params):
    return {"yield": -((params["heat"] - 60) ** 2) / 100 + (params["solvent"] == "ether") + params["rate"]}


@pytest.fixture
def study(tmp_path):
    study = Study(LAB, QUICK, 0, tmp_path / "r.jsonl")
    for trial in study.ask(9):
        study.tell(trial, measure(trial.params))
    study.ask()
    return study


TABLE = [
    {"heat": heat, "rate": 0.1, "solvent": "water", "stir": "slow", "vial": "glass"}
    for heat in range(0, 99, 7)
]
# Each is the new problem, its description, and a check on later suggestions.
SAFE = {
    "budget": (LAB | {"budget": 30}, "budget: from 12 to 30", lambda p: True),
    "widen": (
        changing(heat={"type": "real", "bounds": [-50, 200]}),
        "parameters.heat.bounds: from [0.0, 100.0] to [-50.0, 200.0]",
        lambda p: -50 <= p["heat"] <= 200,
    ),
    "narrow": (
        changing(heat={"type": "real", "bounds": [10, 30]}),
        "parameters.heat.bounds: from [0.0, 100.0] to [10.0, 30.0]",
        lambda p: 10 <= p["heat"] <= 30,
    ),
    "step": (
        changing(heat=PARAMETERS["heat"] | {"step": 25}),
        "parameters.heat.step: from nothing to 25.0",
        lambda p: p["heat"] % 25 == 0,
    ),
    "fix a number": (
        changing(rate={"type": "fixed", "value": 2}),
        "parameters.rate: from real [0.001, 1.0] to fixed at 2",
        lambda p: p["rate"] == 2,
    ),
    "fix a category, and drop what hung on it": (
        changing("drops", solvent={"type": "fixed", "value": "water"}),
        "parameters.solvent: from categorical ['water', 'ether', 'oil'] to fixed at 'water'",
        lambda p: p["solvent"] == "water" and "drops" not in p,
    ),
    "fix at a new value": (
        changing(vial={"type": "fixed", "value": "steel"}),
        "parameters.vial.value: from 'glass' to 'steel'",
        lambda p: p["vial"] == "steel",
    ),
    "free": (
        changing(vial={"type": "categorical", "values": ["steel", "clay"]}),
        "parameters.vial: from fixed at 'glass' to categorical ['steel', 'clay']",
        lambda p: p["vial"] in ("steel", "clay"),
    ),
    "swap a category": (
        listing("solvent", "water", "oil", "acid"),
        "parameters.solvent.values: added 'acid'; dropped 'ether'",
        lambda p: p["solvent"] != "ether",
    ),
    "drop a level": (
        listing("stir", "slow", "fast"),
        "parameters.stir.values: dropped 'brisk'",
        lambda p: p["stir"] != "brisk",
    ),
    "constraint": (
        LAB | {"constraints": ["heat <= 40"]},
        "constraints: added 'heat <= 40'",
        lambda p: p["heat"] <= 40,
    ),
    "outcome constraint": (
        LAB | {"outcome_constraints": ["waste <= 1"]},
        "outcome_constraints: added 'waste <= 1'",
        lambda p: True,
    ),
    "noise": (LAB | {"noise": 0.5}, "noise: from 'infer' to 0.5", lambda p: True),
    "candidates": (LAB | {"candidates": TABLE}, "candidates: from nothing to 15 rows", lambda p: p in TABLE),
}


@pytest.mark.parametrize("change", SAFE)
def test_a_safe_change_keeps_the_data_binds_later_asks_and_replays(study, change, caplog):
    problem, words, allowed = SAFE[change]
    before, (pending,) = study.trials, study.pending
    amended = Study(problem, QUICK, record=study.record)
    assert (amended.amendments, words in caplog.text) == ([(10, words)], True)
    assert f"before trial 10: {words}" in study.explain()
    assert [(t.params, t.values) for t in amended.trials] == [(t.params, t.values) for t in before]
    if change != "step":  # a result between steps may still be recommended
        assert [trial.admissible for trial in amended.trials] == [allowed(trial.params) for trial in before]

    assert all(allowed(trial.params) for trial in amended.ask(2))
    study.tell(pending, measure(pending.params) | {"waste": 0.5})
    assert all(allowed(trial.params) for trial in study.ask())
    assert study.fallbacks == []
    assert replay(study.record).ok
    assert Study(problem, QUICK, record=study.record).amendments == [(10, words)]
    assert len(study.add(study.to_frame())) == 10


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (LAB | {"objectives": {"yield": "minimize"}}, "yield.goal: from 'maximize' to 'minimize'"),
        (LAB | {"objectives": {"purity": "maximize"}}, "yield: removed"),
        (changing(time=UNIT), "parameters.time: added"),
        (changing("heat"), "parameters.heat: removed"),
        (changing("drops"), "parameters.drops: removed"),
        (changing("heat", warmth=PARAMETERS["heat"]), "heat: removed\n  parameters.warmth: added"),
        (changing(heat={"type": "fixed", "value": "hot"}), "cannot be fixed at 'hot'"),
        (changing(stir=UNIT), "parameters.stir: expected a finite number"),
        (changing(rate={"type": "integer", "bounds": [0, 5]}), "rate: expected a whole number"),
        (changing(heat={"type": "categorical", "values": ["low", "high"]}), "not one of the values"),
        (changing(heat=PARAMETERS["heat"] | {"when": {"stir": "slow"}}), "heat.when: .* on or off"),
    ],
)
def test_a_change_of_meaning_is_refused_unless_there_are_no_trials(study, problem, message):
    before = study.record.read_bytes()
    with pytest.raises(RecordError, match=message):
        study.amend(problem)
    assert study.record.read_bytes() == before
    assert Study(LAB).amend(problem)


def test_any_chain_of_safe_changes_keeps_every_trial_readable():
    rng = random.Random(0)
    study = Study(LAB, "random", 0)
    study.ask(9)
    for change in rng.choices([name for name in SAFE if name != "candidates"], k=60):
        problem, _, allowed = SAFE[change]
        study.amend(problem)
        assert study.amend(problem) == []
        assert all(allowed(trial.params) for trial in study.ask(2))


def test_the_seed_may_change_only_before_the_first_trial(tmp_path):
    Study(LAB, "sobol", 0, path := tmp_path / "r.jsonl")
    assert Study(LAB, "sobol", 1, path).ask() == Study(LAB, "sobol", 1).ask()
    with pytest.raises(RecordError, match="seed: from 1 to 2"):
        Study(LAB, "sobol", 2, path)
    assert replay(path).ok


def test_checking_writes_nothing_and_order_is_no_change(study):
    before = study.record.read_bytes()
    with Store(study.record).reading() as state:
        assert (
            amendments(state, study.problem, "auto", None, study.record)[0]
            == "recipe.raw_samples: no longer 64"
        )
    assert study.amend(LAB | {"parameters": dict(reversed(PARAMETERS.items()))}) == []
    assert study.record.read_bytes() == before


@pytest.mark.parametrize("how", ["amended", "added"])
@pytest.mark.parametrize("other", [UNIT, {"type": "categorical", "values": [0.0, 0.5, 1.0]}])
def test_results_at_other_values_of_a_fixed_parameter_inform_the_model(how, other):
    free = {"parameters": {"x": UNIT, "z": other}, "objectives": {"y": "minimize"}}
    fixed = free | {"parameters": {"x": UNIT, "z": {"type": "fixed", "value": 0.5}}}
    study = Study(free if how == "amended" else fixed, seed=0)
    study.add({"x": x / 7, "z": z, "y": (x / 7 - 0.2) ** 2 + z / 10} for x in range(8) for z in (0.0, 1.0))
    study.amend(fixed)
    assert study.ask()[0].params["z"] == 0.5
    assert study.best(evaluated=False).params == {"x": pytest.approx(0.2, abs=0.05), "z": 0.5}
    low, high = study.predict([{"x": 0.2, "z": 0.0}, {"x": 0.2, "z": 1.0}])["y"]
    assert high - low == pytest.approx(0.1, abs=0.02)
    with pytest.raises(BostratError, match="no result lies within"):
        study.best()


def test_a_dropped_category_keeps_its_descriptors_and_can_return():
    def problem(**sizes):
        kind = {"type": "categorical", "values": list(sizes), "descriptors": {"size": sizes}}
        return {"parameters": {"kind": kind, "x": UNIT}, "objectives": {"y": "minimize"}}

    study = Study(problem(a=1, b=2, c=4), "random", 0)
    study.add({"kind": "b", "x": 0, "y": 0})
    study.amend(problem(c=5, a=1))
    kind = study.problem.parameters["kind"]
    assert dict(zip(kind.values, kind.descriptors["size"], strict=True)) == {"a": 1, "b": 2, "c": 5}
    assert {trial.params["kind"] for trial in study.ask(20)} == {"a", "c"}
    study.amend(problem(a=1, b=2, c=4))
    assert study.best().id == 0


def test_a_finite_space_counts_only_what_is_still_offered():
    grid = {name: {"type": "ordinal", "values": ["a", "b", "c"]} for name in "uv"}
    study = Study({"parameters": grid, "objectives": {"y": "minimize"}}, "sobol", 0)
    study.add({"u": "b", "v": "b", "y": 0})
    narrow = {"u": {"type": "fixed", "value": "c"}, "v": {"type": "ordinal", "values": ["a", "c"]}}
    study.amend({"parameters": narrow, "objectives": {"y": "minimize"}})
    assert sorted("".join(trial.params.values()) for trial in study.ask(9)) == ["ca", "cc"]


def test_a_new_recipe_starts_from_the_data_and_not_from_the_old_state(tmp_path):
    epochs = {"type": "integer", "bounds": [1, 9], "fidelity": 9}
    problem = {"parameters": {"x": UNIT, "epochs": epochs}, "objectives": {"y": "minimize"}}
    study = Study(problem, "hyperband", 0, tmp_path / "r.jsonl")
    for recipe in ({"name": "turbo", "regions": 2}, "hyperband", "sobol"):
        for _ in range(2):
            for trial in study.ask(5):
                study.tell(trial, trial.params["x"])
        study.amend(problem | {"budget": 100 + len(study.trials)})
        assert any(trial.tag for trial in study.trials)
        assert study.amend(recipe=recipe)
        assert not any(trial.tag for trial in Study.load(study.record).trials)
    study.ask()
    assert json.loads(study.record.read_text().splitlines()[-1])["state"].keys() == {"design"}
    assert "from trial 10: turbo" in study.explain()
    assert replay(study.record).ok


def test_a_change_that_the_recipe_cannot_serve_is_refused():
    study = Study(LAB, "turbo")
    with pytest.raises(BostratError, match="cannot serve this problem"):
        study.amend(LAB | {"objectives": {"yield": "maximize", "cost": "minimize"}})
    assert study.amendments == []


def test_an_ask_that_an_amendment_overtakes_starts_again(study, slow_ask):
    finish = slow_ask(study)
    Study.load(study.record).amend(changing(heat={"type": "real", "bounds": [200, 300]}))
    assert finish()[0].params["heat"] >= 200
    assert replay(study.record).ok


def test_opening_judges_each_trial_once_however_many_amendments_follow(study, monkeypatch):
    for limit in range(50, 60):
        study.amend(LAB | {"constraints": [f"heat <= {limit}"]})
    judged, admits = [], Space.admits
    monkeypatch.setattr(Space, "admits", lambda space, rows: judged.extend(rows) or admits(space, rows))
    assert Study.load(study.record).trials == study.trials
    assert len(judged) <= 2 * len(study.trials)

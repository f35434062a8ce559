"""Choosing, overriding and extending recipes."""

import importlib.util
import json
import logging

import pytest
import torch
from botorch.acquisition import AcquisitionFunction
from botorch.models import SingleTaskGP

import bostrat
from bostrat.strategy import recipes

UNIT = {"type": "real", "bounds": [0, 1]}
PLAIN = {"parameters": {"a": UNIT, "b": UNIT}, "objectives": {"y": "minimize"}}
FIDELITY = {"parameters": {"a": UNIT, "s": {"type": "real", "bounds": [0.1, 1], "fidelity": 1}}, "cost": "s"}
ROWS = [{"a": a / 3, "b": (a * 7 % 4 + b) / 5, "y": (a - 1) ** 2 + b} for a in range(4) for b in range(2)]
calls = []


def counted_model(train_X, train_Y, train_Yvar=None, note=None):
    calls.append((len(train_X), train_Yvar is not None, note))
    return SingleTaskGP(train_X, train_Y, train_Yvar)


def broken_model(train_X, train_Y):
    raise torch.linalg.LinAlgError("not positive definite")


class Towards(AcquisitionFunction):
    def __init__(self, model, best_f, place):
        super().__init__(model)
        self.place = place

    def forward(self, X):
        return -(X - self.place).square().sum((-1, -2))


def started(recipe, **fields):
    study = bostrat.Study(PLAIN | fields, recipe, seed=0)
    study.add(ROWS)
    return study


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "aei"),
        ({"outcome_constraints": ["c <= 1"]}, "constrained-ei"),
        ({"objectives": {"y": "minimize", "z": "maximize"}}, "ehvi"),
        ({"objectives": {"y": "minimize", "z": {"target": 1}}}, "parego"),
        ({"objectives": dict.fromkeys("uvwyz", "minimize")}, "parego"),
        (FIDELITY, "mf-mes"),
        (FIDELITY | {"cost_budget": 10, "objectives": {"y": {"target": 1}}}, "aei"),
    ],
)
def test_auto_chooses_from_the_description(fields, expected):
    assert bostrat.Study(PLAIN | fields).explain().startswith(f"Recipe: {expected}")


def test_explain_says_what_was_ruled_out_and_gives_every_default():
    text = bostrat.Study(PLAIN | {"objectives": dict.fromkeys("uvwyz", "minimize")}).explain()
    assert "ehvi: hypervolume takes too much time and memory beyond 4 objectives" in text
    assert "noise_floor=" in text


def test_auto_records_a_change_of_strategy(tmp_path):
    study = bostrat.Study(PLAIN, seed=0, record=tmp_path / "run.jsonl")
    study.ask(1)
    study.ask(200)
    assert (
        "from trial 1: essi with the acquisition aei, because the batch has"
        in bostrat.Study.load(study.record).explain()
    )


def test_a_refusal_names_the_recipes_that_would_work():
    with pytest.raises(
        bostrat.BostratError, match=r"'turbo' cannot serve.*several objectives.*ehvi, nehvi, parego"
    ):
        bostrat.Study(PLAIN | {"objectives": {"y": "minimize", "z": "minimize"}}, "turbo")


def test_options_reach_their_slots():
    strategy = bostrat.Study(
        PLAIN, {"name": "turbo", "regions": 3, "search": {"restarts": 9}, "initial": 4}
    ).choice.strategy
    assert (strategy.region.regions, strategy.search.restarts, strategy.design.initial) == (3, 9, 4)
    assert strategy.design.name == "lhs"


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("trubo", "did you mean 'turbo'"),
        ({"name": "ucb", "bta": 1}, "recipe.bta: not an option of 'ucb'; did you mean 'beta'"),
        ({"name": "ucb", "beta": -1}, "recipe.beta: .* 0"),
        ({"name": "logei", "batch": "joint"}, "needs qlogei or qlognei"),
        ({"name": "logei", "acquisition": "ubc"}, "did you mean 'ucb'"),
        ({"spreads": [1]}, "auto may change recipe"),
    ],
)
def test_a_bad_recipe_is_refused_with_a_remedy(recipe, message):
    with pytest.raises(bostrat.BostratError, match=message):
        bostrat.Study(PLAIN, recipe)


def test_a_registered_recipe_is_listed_and_its_record_opens_without_it(tmp_path, monkeypatch):
    monkeypatch.setattr(recipes, "_CATALOGUE", dict(recipes._CATALOGUE))
    bostrat.register_recipe("bold", bostrat.Strategy(acquisition={"name": "ucb", "beta": 9}))
    assert "bold" in bostrat.list_recipes()
    bostrat.Study(PLAIN, "bold", record=tmp_path / "run.jsonl").add(ROWS)
    with pytest.raises(bostrat.BostratError, match="built-in"):
        bostrat.register_recipe("logei", bostrat.Strategy())
    monkeypatch.undo()
    study = bostrat.Study.load(tmp_path / "run.jsonl")
    assert study.choice.strategy.acquisition.beta == 9
    assert len(study.ask()) == 1


def test_a_plugged_in_model_gets_the_data_the_noise_and_its_options():
    calls.clear()
    study = started(
        bostrat.Strategy(model={"path": f"{__name__}:counted_model", "options": {"note": "hello"}}), noise=0.1
    )
    assert len(study.ask(3)) == 3
    assert calls == [(8, True, "hello")]
    assert study.fallbacks == []


def test_a_plugged_in_acquisition_steers_within_the_constraints():
    strategy = bostrat.Strategy(acquisition={"path": f"{__name__}:Towards", "options": {"place": 0.9}})
    (trial,) = started(strategy, constraints=["a + b <= 1"]).ask()
    assert list(trial.params.values()) == pytest.approx([0.5, 0.5], abs=1e-2)


@pytest.mark.parametrize(
    "slots",
    [
        {"model": SingleTaskGP},
        {"acquisition": "botorch.acquisition.thompson_sampling:PathwiseThompsonSampling"},
        {"model": "botorch.models.SingleTaskVariationalGP"},
        {"acquisition": "botorch.acquisition:qLogNoisyExpectedImprovement"},
        {"acquisition": {"path": "botorch.acquisition:UpperConfidenceBound", "options": {"beta": 1}}},
    ],
)
def test_botorchs_own_classes_plug_in_as_they_are(slots):
    study = started(bostrat.Strategy(**slots))
    assert len(study.ask(2)) == 2
    assert study.fallbacks == []


@pytest.mark.parametrize(
    ("slots", "message"),
    [
        ({"model": "no_such_module:Model"}, "cannot import the plug-in"),
        ({"acquisition": "botorch.acquisition:UpperConfidenceBound"}, "missing 1 required .*'beta'"),
        ({"acquisition": "botorch.acquisition:qKnowledgeGradient"}, "one-shot"),
        ({"model": "operator:is_"}, "gave a bool, not a BoTorch Model"),
    ],
)
def test_a_bad_plugin_is_an_error_and_records_nothing(slots, message):
    study = started(bostrat.Strategy(**slots))
    with pytest.raises(bostrat.BostratError, match=message):
        study.ask()
    assert len(study.trials) == len(ROWS)


def test_a_failed_fit_falls_back_and_the_record_and_log_say_so(tmp_path, caplog):
    study = bostrat.Study(PLAIN, bostrat.Strategy(model=broken_model), seed=0, record=tmp_path / "run.jsonl")
    study.add(ROWS)
    with caplog.at_level(logging.WARNING, "bostrat"):
        (trial,) = study.ask()
    assert trial.params == started("logei").ask()[0].params
    assert "not positive definite" in caplog.text
    assert "the default GP stood in" in bostrat.Study.load(study.record).fallbacks[0][1]


def test_a_failure_of_the_default_gp_gives_space_filling_points(monkeypatch):
    def fail(*args, **kwargs):
        raise torch.linalg.LinAlgError("singular")

    monkeypatch.setattr(torch.linalg, "cholesky_ex", fail)
    study = started("auto", constraints=["a + b <= 0.5"])
    assert all(sum(trial.params.values()) <= 0.5 for trial in study.ask(3))
    assert "space-filling points stood in" in study.fallbacks[0][1]


def test_saasbo_without_its_extra_says_what_to_install_before_any_trial(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(bostrat.BostratError, match=r"needs jax and numpyro: .* \[saasbo\] extra"):
        bostrat.Study(PLAIN, "saasbo").ask()


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_a_missing_gpu_is_named():
    with pytest.raises(bostrat.BostratError, match="'cuda' is not available"):
        bostrat.Study(PLAIN, device="cuda").ask()


@pytest.mark.parametrize(
    ("recipe", "option"),
    [
        ("logei", {"gp_prior": {"outputscale": [100, 0.01]}}),
        ("logei", {"gp_prior": {"short_precision": 0, "own_variance": 9}}),
        ("tpe", {"widening": 0.1}),
        ("tpe", {"samples": 2}),
        ("mace", {"differential_weight": 0.1}),
        ("forest", {"feature_share": 1}),
        ("turbo", {"lengthscales": [1, 1]}),
        ("turbo", {"perturbed": 1}),
    ],
)
def test_a_recorded_option_steers_the_proposals(recipe, option):
    usual, changed = (started({"name": recipe, "initial": 3, **each}).ask(2) for each in ({}, option))
    assert [trial.params for trial in usual] != [trial.params for trial in changed]


def test_explain_names_the_method_that_really_runs():
    study = started("auto", outcome_constraints=["y <= 9"])
    assert study.explain().startswith("Recipe: constrained-ei with the acquisition aei\n")


def test_another_acquisition_brings_the_batch_rule_that_it_needs():
    assert bostrat.Strategy.from_recipe("turbo", acquisition="logei").batch.name == "believer"
    assert bostrat.Strategy.from_recipe("logei", acquisition="thompson").batch.name == "draws"
    assert bostrat.Strategy.from_recipe("turbo", acquisition={"perturbed": 5}).batch.name == "draws"


@pytest.mark.parametrize("slots", [{"region": "trust"}, {"model": SingleTaskGP}])
def test_a_strategy_that_has_gained_options_does_not_amend_its_record(slots, tmp_path):
    record, strategy = tmp_path / "run.jsonl", bostrat.Strategy(**slots)
    bostrat.Study(PLAIN, strategy, record=record).add(ROWS)
    header, *events = map(json.loads, record.read_text().splitlines())
    header["recipe"]["region"].pop("failures", None)
    header["recipe"]["model"] |= {"warp": True}
    record.write_text("".join(json.dumps(each) + "\n" for each in (header, *events)))
    assert bostrat.Study(PLAIN, strategy, record=record).amendments == []
    assert bostrat.Study(PLAIN, strategy.override({"warp": False}), record=record).amendments

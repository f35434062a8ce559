"""How parts from outside the package are recorded, trusted and nested."""

import importlib
import json
import sys
from textwrap import dedent

import numpy as np
import pytest
import torch

import bostrat
from bostrat import Strategy, parts
from bostrat.engine.isolation import isolated
from bostrat.strategy.acquisition import UpperConfidenceBound
from bostrat.strategy.strategy import SLOTS
from bostrat.strategy.versions import ENGINE_REVISION
from tests.engine.bench import job_of

UNIT = {"type": "real", "bounds": [0, 1]}
PROBLEM = {"parameters": {"a": UNIT, "b": UNIT}, "objectives": {"y": "minimize"}}
ROWS = [
    {"a": a, "b": b, "y": (a - 0.3) ** 2 + b} for a, b in np.random.default_rng(0).random((8, 2)).tolist()
]
SOURCE = """
from bostrat import parts

__version__ = "1.2"
CALLS = parts.State("lab.calls", int, 0)


class Towards(parts.Acquisition):
    place: float = 0.9

    def build(self, surrogate, step):
        step.state[CALLS] += 1
        return parts.Score(lambda X: -1e4 * (X[:, 0] - self.place).square().sum(-1))


class Wrapper(parts.Acquisition):
    inner: parts.Acquisition

    def build(self, surrogate, step):
        return self.inner.score(surrogate, step)


class Small(parts.Model.kinds()["gp"]):
    max_rows: int = 20
"""


class Contrary(UpperConfidenceBound):
    def build(self, surrogate, step):
        bound = super().build(surrogate, step)
        return parts.Score(lambda X: -bound.function(X))


class Stubborn(parts.Generator):
    row: list[float]

    def generate(self, step):
        while True:
            yield parts.Candidate(torch.tensor(self.row))


class Careless(parts.Generator):
    def generate(self, step):
        yield parts.Candidate(torch.rand(2))


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A module of parts, and a function that makes it impossible to import."""
    (tmp_path / "lab_parts.py").write_text(dedent(SOURCE))
    monkeypatch.syspath_prepend(tmp_path)

    def remove():
        sys.modules.pop("lab_parts", None)
        (tmp_path / "lab_parts.py").unlink(missing_ok=True)
        importlib.invalidate_caches()

    yield remove
    remove()


def started(recipe, record=None, **fields):
    study = bostrat.Study(PROBLEM | fields, recipe, seed=0, record=record)
    study.add(ROWS)
    return study


def test_a_subclass_of_a_built_in_part_runs_as_itself(tmp_path):
    strategy = Strategy(acquisition=Contrary(beta=0)).override({"beta": 0.01})
    (contrary,), (usual,) = (
        started(strategy, tmp_path / "r.jsonl").ask(),
        started({"name": "ucb", "beta": 0.01}).ask(),
    )
    assert type(strategy.acquisition) is Contrary
    assert usual.params["b"] < 0.2 < 0.8 < contrary.params["b"]
    assert bostrat.replay(tmp_path / "r.jsonl", trust=True).ok
    assert type(strategy.override({"acquisition": "ucb"}).acquisition) is UpperConfidenceBound


def test_a_record_has_a_parts_defaults_state_and_version(lab, tmp_path):
    recipe, record = (
        {"name": "logei", "acquisition": "lab_parts:Towards", "model": "lab_parts:Small"},
        tmp_path / "r.jsonl",
    )
    (trial,) = started(recipe, record).ask()
    bostrat.Study(PROBLEM, recipe, record=record).ask()
    first, second = (
        line for line in map(json.loads, record.read_text().splitlines()) if line["event"] == "ask"
    )
    assert trial.params == pytest.approx({"a": 0.9, "b": 0.9}, abs=1e-3)
    assert first["choice"]["strategy"]["acquisition"]["options"] == {"place": 0.9}
    assert first["choice"]["strategy"]["model"]["max_rows"] == 20
    assert first["environment"]["packages"]["lab_parts"] == "1.2"
    assert first["environment"]["engine"] == ENGINE_REVISION
    assert (second["choice"], second["state"]["lab.calls"]) == (None, 2)


def test_a_record_opens_where_its_part_cannot_be_imported(lab, tmp_path):
    strategy = Strategy(acquisition=importlib.import_module("lab_parts").Towards(place=0.2))
    (trial,) = started(strategy, tmp_path / "r.jsonl").ask()
    lab()
    study = bostrat.Study.load(tmp_path / "r.jsonl", trust=True)
    study.tell(trial, 1.0)
    assert len(study.to_frame()) == 9
    assert "lab_parts:Towards" in study.explain()
    with pytest.raises(bostrat.BostratError, match="cannot import the plug-in 'lab_parts:Towards'"):
        study.ask()


def test_a_nested_part_is_imported_only_on_trust(lab, tmp_path):
    inner, record = {"path": "lab_parts:Towards", "options": {"place": 0.4}}, tmp_path / "r.jsonl"
    recipe = {"name": "logei", "acquisition": {"path": "lab_parts:Wrapper", "options": {"inner": inner}}}
    assert started(recipe, record).ask()[0].params["a"] == pytest.approx(0.4, abs=1e-3)
    assert len(bostrat.Study(PROBLEM, recipe, record=record).ask()) == 1
    record.write_text(
        record.read_text().replace('"plugin", "path": "lab_parts:Towards"', '"plugin", "path": "this:s"')
    )
    for study in (bostrat.Study.load(record), bostrat.Study(PROBLEM, recipe, record=record)):
        with pytest.raises(bostrat.BostratError, match="if you trust the record"):
            study.ask()
    assert "this" not in sys.modules


def test_what_a_part_refuses_is_refused_before_any_point(lab):
    study = bostrat.Study(
        PROBLEM | {"objectives": {"y": "minimize", "z": "minimize"}},
        Strategy(acquisition="lab_parts:Towards"),
    )
    with pytest.raises(bostrat.BostratError, match=r"cannot handle several objectives.*These can"):
        study.ask()
    assert study.trials == []


@pytest.mark.parametrize("slot", sorted(SLOTS.keys() - {"acquisition"}))
def test_a_part_in_the_wrong_slot_is_named(lab, slot):
    strategy = Strategy.from_dict({"acquisition": None, slot: "lab_parts:Towards"})
    with pytest.raises(bostrat.BostratError, match=f"not a subclass of bostrat.parts.{SLOTS[slot].__name__}"):
        started(strategy).ask()


def test_a_part_that_no_path_leads_to_serves_tensors_but_no_study():
    class Local(parts.Region):
        pass

    X, strategy = torch.rand(6, 1, generator=torch.Generator().manual_seed(0)), Strategy(region=Local)
    assert strategy.propose(X, X, torch.tensor([[0.0], [1.0]]))[0] > X.max()
    with pytest.raises(bostrat.BostratError, match="defined at top level"):
        bostrat.Study(PROBLEM, strategy)


def test_an_outside_parts_points_are_made_allowed_and_new():
    study = started(Strategy(acquisition=None, schedule=Stubborn(row=[2, 2])), constraints=["a + b <= 1"])
    points = [tuple(trial.params.values()) for trial in study.ask(3)]
    assert points[0] == pytest.approx((0.5, 0.5), abs=1e-3)
    assert len(set(points)) == 3
    assert all(a + b <= 1 for a, b in points)
    with pytest.raises(bostrat.BostratError, match="not a row of 2 numbers"):
        started(Strategy(acquisition=None, schedule=Stubborn(row=[1]))).ask()


def test_a_mixture_has_the_moments_of_its_members():
    members = ["gp", {"name": "kernel", "fit": "mcmc", "chains": 2, "chain_steps": 1}]
    study = started({"name": "qlogei", "model": {"name": "mixture", "members": members}})
    with isolated(job := job_of(study)):
        step = parts.Step(job)
        mixture, X = (
            parts.Surrogate.fit(step, step.data.results).model,
            step.tensor([[0.1, 0.9], [0.95, 0.5]]),
        )
        gp, chains = (
            each.posterior(X).rsample(torch.Size([n]))
            for each, n in zip(mixture.models, (40_000, 20_000), strict=True)
        )
    draws, posterior = torch.cat([gp.view(-1, 2), chains.reshape(-1, 2)]), mixture.latent(X)
    assert posterior.mean[:, 0].tolist() == pytest.approx(draws.mean(0).tolist(), abs=0.01)
    assert posterior.covariance()[0].numpy() == pytest.approx(draws.T.cov().numpy(), rel=0.05, abs=2e-3)
    assert posterior.variance[:, 0].tolist() == pytest.approx(draws.var(0).tolist(), rel=0.05)
    assert len(study.ask(2)) == 2
    assert study.fallbacks == []


def test_a_strategy_has_the_needs_of_its_nested_parts():
    strategy = Strategy(model={"name": "mixture", "members": ["gp", "forest"]})
    assert not strategy.smooth
    assert "scikit-learn" in str(started(strategy).choice)


def test_a_part_that_draws_from_the_globals_replays(tmp_path):
    started(Strategy(acquisition=None, schedule=Careless), tmp_path / "r.jsonl").ask()
    assert bostrat.replay(tmp_path / "r.jsonl", trust=True).ok


def test_the_requirements_would_not_install_a_plugins_namesake(lab):
    study = started(Strategy(acquisition="lab_parts:Towards"))
    study.ask()
    assert "# lab_parts 1.2" in study.environment.requirements().splitlines()


def test_a_generator_refuses_a_goal_that_it_does_not_claim():
    with pytest.raises(bostrat.BostratError, match="cannot handle outcome constraints"):
        started(Strategy(acquisition=None, schedule=Careless), outcome_constraints=["y <= 1"])


def test_a_batch_rule_with_acquisitions_of_its_own_refuses_a_subclass():
    class Changed(parts.Acquisition.kinds()["logei"]):
        pass

    with pytest.raises(bostrat.BostratError, match="'mace' needs logei"):
        Strategy(acquisition=Changed, batch="mace")


def test_a_part_without_its_method_is_named():
    class Unfinished(parts.BatchRule):
        pass

    X = torch.linspace(0, 1, 6)[:, None]
    with pytest.raises(NotImplementedError, match="Unfinished must define select"):
        Strategy(batch=Unfinished).propose(X, X, X[[0, -1]])

"""Every slot takes a part that knows only public names. The contract runs those of examples/own_parts too."""

import ast
import itertools
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import own_parts
import pytest
import torch
from scipy.stats import qmc
from typer.testing import CliRunner

import bostrat
from bostrat import Strategy, parts
from bostrat.cli import app

PACKAGE = Path(own_parts.__file__).parent
MODULES = sorted(PACKAGE.glob("[a-z]*.py"))
UNIT = {"type": "real", "bounds": [0, 1]}
PROBLEM = {"parameters": {"a": UNIT, "b": UNIT}, "objectives": {"y": "maximize"}}
BOUNDS = torch.tensor([[0.0, 0.0], [1.0, 1.0]], dtype=torch.float64)
X = torch.from_numpy(qmc.Sobol(2, rng=0).random(16))
PEAK = [0.3, 0.6]


def hill(X):
    return -(X - X.new_tensor(PEAK)).square().sum(-1, keepdim=True)


def objective(params):
    return hill(torch.tensor([params["a"], params["b"]])).item()


def points(trials):
    return np.array([list(trial.params.values()) for trial in trials])


@pytest.mark.parametrize("module", MODULES, ids=lambda path: path.stem)
def test_the_example_uses_only_public_names(module):
    for node in ast.walk(ast.parse(module.read_text(encoding="utf-8"))):
        match node:
            case ast.Import(names):
                assert not any(each.name.startswith("bostrat") for each in names)
            case ast.ImportFrom(source, names) if source.startswith("bostrat"):
                public = {"bostrat": bostrat.__all__, "bostrat.parts": dir(parts)}
                assert {each.name for each in names} <= set(public.get(source, ()))
            case ast.Attribute(attr=name):
                assert not name.startswith("_")


@pytest.mark.parametrize("module", MODULES, ids=lambda path: path.stem)
def test_the_guide_shows_the_examples_code(module):
    _, code = module.read_text(encoding="utf-8").split("\n\n", 1)
    assert f"```python\n{code}```" in (PACKAGE.parents[1] / "docs/guide-parts.md").read_text(encoding="utf-8")


def test_the_examples_config_runs_and_replays_on_trust(tmp_path, monkeypatch):
    shutil.copytree(PACKAGE.parent, tmp_path / "examples", ignore=shutil.ignore_patterns("runs"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    config = Path("examples/own-parts.yaml")
    config.write_text(config.read_text().replace("budget: 15", "budget: 8"))
    result = CliRunner().invoke(app, ["run", str(config)])
    assert result.exit_code == 0, result.output

    (record,) = map(str, Path().rglob("*.jsonl"))
    asks = [line for line in map(json.loads, Path(record).read_text().splitlines()) if line["event"] == "ask"]
    assert asks[0]["choice"]["strategy"]["region"]["options"] == {"factor": 0.5, "min_side": 0.05}
    assert asks[0]["environment"]["packages"]["own_parts"] == own_parts.__version__
    assert asks[-1]["state"]["own_parts.window"]["results"] == 7
    assert bostrat.Study.load(record).fallbacks == []
    assert "--trust" in CliRunner().invoke(app, ["replay", record]).stderr
    assert CliRunner().invoke(app, ["replay", record, "--trust"]).exit_code == 0


def test_the_model_is_the_one_that_predicts():
    model = Strategy(model=own_parts.RationalQuadraticGP()).fit(X, hill(X), BOUNDS)
    mean, usual = (each.posterior(X / 2).mean for each in (model, Strategy().fit(X, hill(X), BOUNDS)))
    assert 0 < (mean - usual).abs().max() < 0.1
    assert (mean - hill(X / 2)).abs().max() < 0.1


def test_the_wrapper_adds_its_belief_to_what_it_wraps():
    weighted = own_parts.PriorWeighted(inner="logei", near={"x0": 0.9}, width=0.5, strength=4)
    plain, wrapped = (
        Strategy(acquisition=each).acquisition_function(X, hill(X), BOUNDS)(X[:, None] / 2)
        for each in ("logei", weighted)
    )
    belief = -(4 / 16) / 2 * ((X[:, 0] / 2 - 0.9) / 0.5) ** 2
    assert (wrapped - plain).tolist() == pytest.approx(belief.tolist(), abs=1e-6)
    with pytest.raises(bostrat.BostratError, match="it needs a parameter 'x0'"):
        bostrat.Study(PROBLEM, Strategy(acquisition=weighted)).ask()


def test_the_batch_rule_spreads_a_batch_by_its_radius():
    close, apart = (
        torch.pdist(
            Strategy(batch=own_parts.KeepApart(radius=each)).propose(X[:6], hill(X[:6]), BOUNDS, 3)[0]
        )
        for each in (0.003, 0.3)
    )
    assert close.max() < 0.05 < apart.min()


def test_the_region_closes_in_while_results_disappoint():
    strategy, seen, Y, state = Strategy(region=own_parts.Zoom(factor=0.5)), X, hill(X), None
    for side in (1, 0.5, 0.25, 0.125):
        proposed, state = strategy.propose(seen, Y, BOUNDS, state=state, Yvar=0 * Y)
        assert state["parts"]["own_parts.window"]["side"] == side
        assert (proposed - X[hill(X).argmax()]).abs().max() <= side / 2 + 1e-9
        seen, Y = torch.cat([seen, proposed]), torch.cat([Y, hill(proposed) - 0.1])


def test_the_generator_climbs():
    strategy = Strategy(acquisition=None, schedule=own_parts.Evolution(deviation=0.05))
    study = bostrat.optimize(objective, PROBLEM, strategy, seed=0, budget=40)
    assert np.abs(points(study.trials[-10:]) - PEAK).mean() < 0.08


class Halton(parts.Design):
    def sequence(self, step):
        position = parts.State("tests.halton", int, 1)
        engine = qmc.Halton(len(step.space.free), scramble=False).fast_forward(step.state[position])
        while True:
            step.state[position] += 1
            yield engine.random()[0]


def test_a_design_goes_on_from_ask_to_ask():
    study = bostrat.Study(PROBLEM, Strategy(design=Halton(centre=False)))
    expected = np.array([[1 / 2, 1 / 3], [1 / 4, 2 / 3], [3 / 4, 1 / 9]])
    assert points(study.ask(2) + study.ask()) == pytest.approx(expected)


class Line(parts.Domain):
    def place(self, quantiles, box):
        return super().place(np.broadcast_to(quantiles[:, :1], quantiles.shape), box)

    def perturb(self, start_points, box, *, discrete=False):
        return (start_points + self.rng.normal(0, 0.05, (len(start_points), 1))).clip(box.lower, box.upper)


class Diagonal(parts.Embedding):
    def embed(self, domain, rng):
        return Line(domain.space, domain.rng, domain.enumerate_up_to, domain.fidelities)


def test_an_embedding_holds_every_point():
    study = bostrat.optimize(objective, PROBLEM, Strategy(embedding=Diagonal()), seed=0, budget=8)
    a, b = points(study.trials).T
    assert a == pytest.approx(b)
    assert np.abs(a - np.mean(PEAK)).min() < 0.02
    assert study.fallbacks == []


class GridSearch(parts.Search):
    def optimize(self, score, box, starts, scale, step):
        quantiles = np.array(list(itertools.product(np.linspace(0, 1, 8), repeat=len(step.space.free))))
        grids = (step.domain.place(quantiles, each) for each in box.unstacked)
        fresh = (grid[step.candidates.is_new(grid)] for grid in grids)
        return [grid[score(step, grid).argmax()] for grid in fresh]


def test_a_search_chooses_the_point():
    proposed, _ = Strategy(search=GridSearch()).propose(X, hill(X), BOUNDS)
    assert proposed[0].tolist() == pytest.approx([2 / 7, 4 / 7])

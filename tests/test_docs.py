"""The manual describes this code."""

import json
import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import jsonschema
import nbclient
import nbformat
import pytest
import torch
import typer
from ruamel.yaml import YAML
from typer.testing import CliRunner

import bostrat
from bostrat.cli import app
from bostrat.run.config import Settings
from bostrat.strategy import recipes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_generated_pages_are_up_to_date():
    pages = runpy.run_path(ROOT / "docs" / "generate.py")["pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "run python docs/generate.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


SCHEMA = json.loads((ROOT / "docs" / "config.schema.json").read_text(encoding="utf-8"))
PROBLEM = {
    "parameters": {"lr": {"type": "real", "bounds": [1e-5, 1e-1], "log": True}},
    "objectives": {"loss": "minimize"},
    "budget": 6,
}


def examples(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def having(language):
    return pytest.mark.parametrize(
        "page", [each for each in PAGES if examples(each, language)], ids=lambda each: each.name
    )


def objective(params):
    return (params["lr"] - 0.01) ** 2


def hill(X):
    return -(X - 0.3).square().sum(-1, keepdim=True)


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(recipes, "_CATALOGUE", dict(recipes._CATALOGUE))


@pytest.mark.slow
@having("python")
def test_python_examples_run(page, elsewhere):
    """With the problem, objective, study, tensors and files that the pages take for granted."""
    Path("train.py").write_text("print('{\"loss\": 1}')")
    Path("earlier.csv").write_text("lr,loss\n0.001,3\n0.01,2\n0.1,4\n")
    study = bostrat.optimize(objective, PROBLEM, "sobol", seed=0)
    given = {"bostrat": bostrat, "problem": PROBLEM, "objective": objective, "study": study}
    X = torch.rand(12, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    given |= {"torch": torch, "f": hill, "X": X, "Y": hill(X), "bounds": X.new_tensor([[0, 0], [1, 1]])}
    for example in examples(page, "python"):
        exec(example, dict(given))


@having("yaml")
def test_yaml_examples_are_valid(page):
    """A fragment is completed as the block that it belongs to."""
    for example in map(YAML(typ="safe").load, examples(page, "yaml")):
        if "parameters" in example:
            example = {"problem": example}
        elif "workers" in example:
            example = {"evaluate": example}
        Settings.from_dict({"problem": PROBLEM} | example)
        jsonschema.validate({"problem": PROBLEM} | example, SCHEMA)


@having("sh")
def test_commands_in_examples_take_these_arguments(page):
    lines = [line for example in examples(page, "sh") for line in example.splitlines()]
    for _, name, *words in (
        shlex.split(line, comments=True) for line in lines if line.startswith("bostrat ")
    ):
        typer.main.get_command(app).commands[name].make_context(name, words)


@pytest.mark.slow
def test_the_readmes_first_screen_leads_to_a_report(elsewhere):
    readme = ROOT / "README.md"
    Path("tune.yaml").write_text(examples(readme, "yaml")[0].replace("budget: 30", "budget: 9"))
    Path("experiment.py").write_text(examples(readme, "python")[0])
    commands = [line for line in examples(readme, "sh")[1].splitlines() if line.startswith("bostrat ")]
    for command in commands:
        result = CliRunner().invoke(app, shlex.split(command, comments=True)[1:])
        assert result.exit_code == 0, result.output
    assert "Expected loss" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("config", sorted((ROOT / "configs").rglob("*.yaml")), ids=lambda path: path.name)
def test_the_schema_accepts_the_configs_and_not_a_typo(config):
    data = YAML(typ="safe").load(config)
    jsonschema.validate(data, SCHEMA)
    next(iter(data["problem"]["parameters"].values()))["bonds"] = [0, 1]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(data, SCHEMA)


@pytest.mark.slow
@pytest.mark.parametrize("notebook", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run_and_show_something(notebook, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    done = nbclient.execute(nbformat.read(notebook, 4), cwd=str(tmp_path), timeout=300)
    assert all(cell.outputs for cell in done.cells if cell.cell_type == "code")

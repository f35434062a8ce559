"""Imports point one way, and the slow ones wait until they are needed."""

import ast
import subprocess
import sys
from pathlib import Path

import bostrat

ROOT = Path(bostrat.__file__).parent
LAYERS = [
    {"display", "errors", "limits", "shell"},
    {"files", "spec"},
    {"problem"},
    {"strategy"},
    {"engine", "record"},
    {"study", "parts"},
    {"sheets"},
    {"run", "integrations", "reports"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}
NUMERICAL = {"torch", "botorch", "gpytorch", "linear_operator"}


def imports():
    """Each top-level part of the package, each module that it imports, and whether that is lazy."""
    for path in ROOT.rglob("*.py"):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = [node.module] if isinstance(node, ast.ImportFrom) else []
                for alias in node.names:
                    yield part, ".".join([*prefix, alias.name]).split("."), bool(node.is_lazy)


def test_only_the_engine_imports_torch():
    assert {part for part, module, lazy in imports() if module[0] in NUMERICAL and not lazy} == {"engine"}


def test_imports_point_one_way_but_for_a_parts_lazy_call_of_the_engine():
    edges = {
        (part, module[1], lazy) for part, module, lazy in imports() if module[0] == "bostrat" and module[1:]
    }
    upward = {
        each
        for each in edges
        if each[0] != each[1] and HEIGHT.get(each[1], HEIGHT["__init__"]) >= HEIGHT[each[0]]
    }
    assert upward == {("strategy", "engine", True)}


def test_other_libraries_private_names_are_imported_in_one_module():
    for path in ROOT.rglob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        names = [
            alias.name
            for node in nodes
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] in NUMERICAL
            for alias in node.names
        ]
        assert path.name == "internals.py" or not [name for name in names if name.startswith("_")], path


def test_every_recipe_is_built_and_explained_without_torch():
    script = (
        "import sys, bostrat, bostrat.parts; from bostrat.strategy import Choice;"
        "strategies = map(bostrat.Strategy.from_recipe, bostrat.list_recipes()[1:]);"
        "[str(Choice(strategy=each, reason='')) for each in strategies];"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_loading_and_telling_need_neither_torch_nor_pandas(tmp_path):
    problem = {"parameters": {"x": {"type": "real", "bounds": [0, 1]}}, "objectives": {"y": "minimize"}}
    bostrat.Study(problem, record=(path := tmp_path / "r.jsonl")).ask()
    script = (
        "import sys, bostrat; study = bostrat.Study.load(sys.argv[1]); study.tell(0, 1); study.explain();"
        "assert not {'torch', 'pandas', 'scipy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)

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
    {"study"},
    {"sheets"},
    {"run", "integrations", "reports"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}


def imports():
    """Each top-level part of the package, with each module that it imports."""
    for path in ROOT.rglob("*.py"):
        part = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = [node.module] if isinstance(node, ast.ImportFrom) else []
                yield from ((part, ".".join([*prefix, alias.name]).split(".")) for alias in node.names)


def test_only_the_engine_imports_torch():
    numerical = {"torch", "botorch", "gpytorch", "linear_operator"}
    assert {part for part, module in imports() if module[0] in numerical} == {"engine"}


def test_imports_point_one_way():
    edges = {(part, module[1]) for part, module in imports() if module[0] == "bostrat" and module[1:]}
    assert [(a, b) for a, b in edges if a != b and HEIGHT.get(b, HEIGHT["__init__"]) >= HEIGHT[a]] == []


def test_loading_and_telling_need_neither_torch_nor_pandas(tmp_path):
    problem = {"parameters": {"x": {"type": "real", "bounds": [0, 1]}}, "objectives": {"y": "minimize"}}
    bostrat.Study(problem, record=(path := tmp_path / "r.jsonl")).ask()
    script = (
        "import sys, bostrat; study = bostrat.Study.load(sys.argv[1]); study.tell(0, 1); study.explain();"
        "assert not {'torch', 'pandas', 'scipy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)

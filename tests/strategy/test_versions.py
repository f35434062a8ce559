"""A record says what computed it."""

import ast
import hashlib
import json
import re
from pathlib import Path

import bostrat
from bostrat.strategy import auto, versions

PACKAGE = Path(bostrat.__file__).parent
PROBLEM = {"parameters": {"x": {"type": "real", "bounds": [0, 1]}}, "objectives": {"y": "minimize"}}
REVISIONS = Path(__file__).with_name("engine_revisions.txt")
"""The digest of each revision's code, a line each. Add to it, and never change a line."""


def digest(sources):
    """Of the code alone, so that docstrings, comments and layout may change freely."""

    class WithoutDocstrings(ast.NodeTransformer):
        def visit_Expr(self, node):
            return None if isinstance(node.value, ast.Constant) else node

    code = (ast.unparse(WithoutDocstrings().visit(ast.parse(source))) for source in sources)
    return hashlib.sha256("".join(code).encode()).hexdigest()[:16]


def test_the_digest_sees_a_constant_but_no_comment():
    assert digest(["x = 1"]) == digest(['"""Why."""\nx = (1)  # so']) != digest(["x = 2"])


def test_the_revision_rises_with_the_engines_code():
    paths = [path for name in ("engine", "problem", "strategy") for path in (PACKAGE / name).rglob("*.py")]
    now = digest(path.read_text(encoding="utf-8") for path in sorted(paths) if path.name != "versions.py")
    known = REVISIONS.read_text().split()
    assert now == known[-1], f"raise ENGINE_REVISION, and add the line {now} to {REVISIONS.name}"
    assert len(known) == versions.ENGINE_REVISION


def test_a_replay_reports_another_revision(tmp_path, monkeypatch):
    bostrat.Study(PROBLEM, record=tmp_path / "r.jsonl").ask()
    then = versions.ENGINE_REVISION
    monkeypatch.setattr(versions, "ENGINE_REVISION", then + 1)
    assert f"the engine's revision was {then} and is now {then + 1}" in str(
        bostrat.replay(tmp_path / "r.jsonl")
    )
    assert (
        "scikit-learn"
        in json.loads((tmp_path / "r.jsonl").read_text().splitlines()[0])["environment"]["packages"]
    )


def test_the_pins_are_the_versions_that_the_tests_are_locked_to():
    locked = dict(re.findall(r"^([\w-]+)==(\S+)", (PACKAGE.parent / "requirements.lock").read_text(), re.M))
    assert versions.VALIDATED_ON.items() <= locked.items()


def test_a_recipe_shows_its_own_pins_beside_what_is_installed(monkeypatch):
    monkeypatch.setitem(versions.VALIDATED_ON, "scikit-learn", "0.1")
    assert re.search(r"scikit-learn 0\.1 \(installed: 1\.", bostrat.Study(PROBLEM, "forest").explain())
    assert "scikit-learn" not in bostrat.Study(PROBLEM, "logei").explain()


def test_a_rule_of_auto_may_look_at_the_results(monkeypatch):
    def is_flat(situation):
        return sum(trial.values == {"y": 0} for trial in situation.trials) > 2

    monkeypatch.setattr(
        auto, "RULES", (auto.Rule("sobol", is_flat, "results are flat", "it spreads"), *auto.RULES)
    )
    study = bostrat.Study(PROBLEM, seed=0)
    for _ in range(4):
        study.tell(*study.ask(), 0)
    assert "from trial 3: sobol, because results are flat" in study.explain()

"""The commands, as a user runs them."""

import json
import re
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from typer.testing import CliRunner

import bostrat
from bostrat.cli import app
from bostrat.strategy.versions import VALIDATED_ON

CONFIGS = Path(__file__).parents[2] / "configs"
RECORD = "runs/tune.jsonl"
CONFIG = """\
problem:
  parameters:
    x: {type: real, bounds: [0, 1]}
  objectives: {loss: minimize}
  noise: none
  budget: 6
recipe: sobol
seed: 0
evaluate: {function: train.py:objective}
"""
QUADRATIC = "return (params['x'] - 0.3) ** 2"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # tests rewrite train.py within a second


def write(config=CONFIG, *body):
    Path("tune.yaml").write_text(config, encoding="utf-8")
    lines = ["calls = []", "def objective(params):", "    calls.append(params)"]
    Path("train.py").write_text("\n".join(lines + [f"    {line}" for line in body or [QUADRATIC]]))


def invoke(*arguments, code=0, env=None):
    result = CliRunner().invoke(app, arguments, env=env, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def as_json(*arguments, code=0):
    return json.loads(invoke(*arguments, "--json", code=code).stdout)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def settings():
    return [trial.params for trial in bostrat.Study.load(RECORD).trials]


def recorded(rows, **problem):
    """A record of earlier results, which needs no engine."""
    defaults = {"parameters": {"x": {"type": "real", "bounds": [0, 1]}}, "objectives": {"loss": "minimize"}}
    bostrat.Study(defaults | {"noise": "none"} | problem, "sobol", 0, RECORD).add(rows)


def test_version():
    assert python("-m", "bostrat", "--version").stdout == f"bostrat {metadata.version('bostrat')}\n"


def test_run_recommends_the_best_trial_and_says_why_it_ended():
    write()
    result = invoke("run", "tune.yaml")
    x = min((params["x"] for params in settings()), key=lambda x: abs(x - 0.3))
    assert "Finished: the budget is spent" in result.stdout
    assert f"  x  {x!r}\n" in result.stdout
    assert f"trial 6/6, best loss so far {(x - 0.3) ** 2:.6g}" in result.stderr


def test_a_terminal_gets_a_bar():
    write(CONFIG.replace("loss", '"[/loss]"'))
    shown = invoke("run", "tune.yaml", env={"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "100"}).stderr
    assert "━" in shown
    assert "trial 6/6, best [/loss] so far" in shown


def test_a_finished_run_only_prints_its_summary():
    write()
    first, before = as_json("run", "tune.yaml"), Path(RECORD).read_bytes()
    assert (first["ended"], first["counts"]["completed"]) == ("budget", 6)
    assert as_json("run", "tune.yaml") == first
    assert Path(RECORD).read_bytes() == before
    assert as_json("best", RECORD) == first["best"]


def test_an_interrupted_run_resumes_to_the_same_points():
    write()
    invoke("run", "tune.yaml")
    unbroken = settings()
    shutil.rmtree("runs")
    write(CONFIG, "if len(calls) == 3: raise KeyboardInterrupt", QUADRATIC)
    assert "resume with: bostrat run tune.yaml" in invoke("run", "tune.yaml", code=130).stderr
    assert as_json("status", RECORD)["counts"].items() >= {"pending": 1, "completed": 2, "failed": 0}.items()
    write()
    invoke("run", "tune.yaml")
    assert settings() == unbroken


def test_a_small_space_ends_the_run_early():
    write(CONFIG.replace("real", "integer"))
    summary = as_json("run", "tune.yaml")
    assert (summary["ended"], summary["best"]["params"]) == ("exhausted", {"x": 0})


def test_a_run_in_which_every_trial_fails_is_a_failure():
    write(CONFIG.replace("budget: 6", "budget: 3"), r"raise ValueError('[/red] \x1b[2J')")
    result = invoke("run", "tune.yaml", code=1)
    assert "every trial failed" in result.stdout
    assert r"warning: trial 0 failed: ValueError: [/red] \x1b[2J" in result.stderr
    assert "\x1b" not in result.output


def test_an_outage_ends_the_run_with_an_error_and_costs_nothing():
    write(CONFIG.replace("budget: 6", "budget: 12"), "assert len(calls) < 4, 'no disk'", QUADRATIC)
    assert "has stopped working" in invoke("run", "tune.yaml", code=1).stderr
    assert as_json("status", RECORD)["ended"] == "outage"
    write(CONFIG.replace("budget: 6", "budget: 12"))
    result = invoke("run", "tune.yaml", "--json")
    assert json.loads(result.stdout)["counts"].items() >= {"completed": 12, "failed": 0}.items()
    assert "trial 12/12" in result.stderr


def test_the_progress_says_why_a_repeat_is_there():
    write()
    invoke("run", "tune.yaml")
    bostrat.Study.load(RECORD).repeat(2, "to see whether it was luck")
    write(CONFIG.replace("budget: 6", "budget: 7"))
    assert "trial 6 repeated trial 2: to see whether it was luck\n" in invoke("run", "tune.yaml").stderr


def test_failed_trials_are_retried_on_request():
    write(CONFIG, "assert len(calls) != 3", QUADRATIC)
    invoke("run", "tune.yaml")
    write()
    assert as_json("run", "tune.yaml")["counts"]["failed"] == 1
    summary = as_json("run", "tune.yaml", "--retry-failed")
    assert (summary["counts"]["completed"], summary["budget_used"]) == (6, 6)


def test_a_changed_command_waits_for_the_users_word():
    config = CONFIG.replace("function: train.py:objective", "command: 'echo {x}'")
    write(config)
    first = as_json("check", "tune.yaml")["first_command"]
    invoke("run", "tune.yaml")
    assert first == ["echo", repr(settings()[0]["x"])]
    write(config.replace("{x}", "1{x}").replace("budget: 6", "budget: 7"))
    before, change = Path(RECORD).read_bytes(), "evaluate: from `echo {x}` to `echo 1{x}`"
    assert f"Needs --keep-results or another record: {change}" in invoke("check", "tune.yaml").stdout
    assert change in invoke("run", "tune.yaml", code=1).stderr
    assert Path(RECORD).read_bytes() == before
    assert f"Amended before trial 6: {change}" in invoke("run", "tune.yaml", "--keep-results").stdout
    assert as_json("run", "tune.yaml")["budget_used"] == 7


@pytest.mark.parametrize(
    "evaluate",
    [
        "{command: 'echo {X}', env: {A: hunter2}}",
        "\n  command: echo {x}\n  env:\n    A: hunter2: oops",
        "\n  command: echo {x}\n  env:\n  - A=hunter2",
        '\n  command: echo {x}\n  env:\n    A: \'{"key": "hunter2"}\'',
    ],
)
def test_a_mistake_in_a_config_shows_no_env_value(evaluate):
    write(CONFIG.replace("{function: train.py:objective}", evaluate))
    shown = invoke("check", "tune.yaml", code=1).stderr
    assert shown.startswith("error: tune.yaml, line ")
    assert "hunter2" not in shown


def test_an_infeasible_point_is_not_recommended():
    write(CONFIG.replace("  noise", "  outcome_constraints: [loss <= -1]\n  noise"))
    summary = as_json("run", "tune.yaml")
    assert summary["best"] is None
    assert "loss <= -1" in summary["no_recommendation"]


@pytest.mark.slow
def test_json_stands_alone_on_standard_output():
    printing = "import os; print('from Python'); os.system('echo from a child')"
    write(CONFIG, printing, "globals().setdefault('log', open('log', 'a')).write('.')", QUADRATIC)
    result = python("-m", "bostrat", "run", "tune.yaml", "--json")
    assert Path("log").read_text() == "......"  # the exit flushes a file that was left open
    assert json.loads(result.stdout)["budget_used"] == 6
    assert (result.stderr.count("from Python"), result.stderr.count("from a child")) == (6, 6)


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_mistake_gets_a_message_and_no_record(command):
    write(CONFIG.replace(":objective", ":objectiv"))
    result = invoke(command, "tune.yaml", "--json", code=1)
    assert result.stderr.startswith("error: tune.yaml, line 9: evaluate.function: ")
    assert result.stdout == ""
    assert not Path("runs").exists()


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_config_that_contradicts_its_record_is_refused(command):
    write(CONFIG.replace("seed: 0", "seed: 1"))
    recorded({"x": 0.5, "loss": 1})
    before = Path(RECORD).read_bytes()
    assert "seed: from 0 to 1" in invoke(command, "tune.yaml", code=1).stderr
    assert Path(RECORD).read_bytes() == before


def test_check_finds_a_typo_in_a_placeholder():
    write(CONFIG.replace("{function: train.py:objective}", "\n  command: echo {X}"))
    shown = invoke("check", "tune.yaml", code=1).stderr
    assert "line 10: evaluate.command: {X} is not a placeholder (did you mean 'x'?)" in shown


def test_check_foretells_an_amendment_and_status_lists_it():
    write()
    recorded({"x": 0.5, "loss": 1}, budget=2)
    (change,) = as_json("check", "tune.yaml")["amendments"]
    invoke("run", "tune.yaml")
    assert "budget" in change
    assert f"Amended before trial 1: {change}" in invoke("status", RECORD).stdout


def test_check_explains_the_recipe_and_writes_nothing():
    write(CONFIG.replace("sobol", "auto").replace("  budget: 6\n", ""))
    shown = invoke("check", "tune.yaml").stdout
    assert "valid, but `run` needs problem.budget" in shown
    assert "Recipe: aei\nWhy: there is one objective" in shown
    assert as_json("check", "tune.yaml")["strategy"]["acquisition"]["name"] == "aei"
    assert not Path("runs").exists()


@pytest.mark.parametrize("arguments", [["status", RECORD], ["check", "tune.yaml"], ["env", RECORD]])
def test_light_commands_load_neither_torch_nor_pandas(arguments):
    write()
    recorded({"x": 0.5, "loss": 1})
    imports = python("-X", "importtime", "-m", "bostrat", *arguments).stderr
    assert set(re.findall(r"\| +(numpy|torch|pandas)$", imports, re.MULTILINE)) == {"numpy"}


def test_status_counts_trials_and_labels_the_best_as_observed():
    recorded([{"x": 0.1, "loss": 3}, {"x": 0.2, "loss": 2}, {"x": 0.3, "loss": None}], budget=5)
    shown = invoke("status", RECORD).stdout
    assert "Trials: 2 completed, 1 failed\nBudget: 0 of 5 used" in shown
    assert "Best observed" in shown
    observed = as_json("status", RECORD)["best_observed"]
    assert observed == [{"id": 1, "params": {"x": 0.2}, "values": {"loss": 2}}]


@pytest.mark.parametrize("command", ["status", "best"])
def test_users_text_is_shown_whole_and_inert(command):
    name, value = "[bold]:smile: 温度", "[/x]\x1b[31m" + "long" * 100
    recorded({name: value, "loss": 1}, parameters={name: {"type": "categorical", "values": [value, "b"]}})
    shown = invoke(command, RECORD, env={"COLUMNS": "40"}).stdout
    assert name in shown
    assert value.replace("\x1b", r"\x1b") in shown


def test_best_shows_the_front_of_several_objectives():
    rows = [{"x": 0.1, "a": 2, "b": 1}, {"x": 0.2, "a": 3, "b": 3}, {"x": 0.3, "a": 1, "b": 2}]
    recorded(rows, objectives={"a": "minimize", "b": "minimize"})
    assert [point["id"] for point in as_json("best", RECORD)] == [2, 0]
    assert invoke("best", RECORD).stdout.endswith("  id  a  b  x\n  2   1  2  0.3\n  0   2  1  0.1\n")
    assert "drop --optimum" in invoke("best", RECORD, "--optimum", code=1).stderr


def test_the_models_optimum_lies_between_the_results():
    recorded([{"x": x, "loss": (x - 0.3) ** 2} for x in (0, 0.1, 0.22, 0.35, 0.5, 0.7, 1)])
    optimum = as_json("best", RECORD, "--optimum")
    assert optimum["params"]["x"] == pytest.approx(0.3, abs=0.04)
    assert optimum["observed"] is None


def test_replay_fails_on_a_changed_suggestion():
    write()
    invoke("run", "tune.yaml")
    assert "All 6 asks replay exactly" in invoke("replay", RECORD, "--device", "cpu").stdout
    path = Path(RECORD)
    path.write_text(path.read_text().replace(repr(settings()[2]["x"]), "0.125"))
    result = as_json("replay", RECORD, code=1)
    assert (result["ok"], [difference["ask"] for difference in result["differences"]]) == (False, [2])


def test_plugins_come_from_the_configs_folder_and_later_need_trust():
    write(CONFIG.replace("sobol", "{name: logei, model: cli_plugin:Model}"))
    Path("cli_plugin.py").write_text("from botorch.models import SingleTaskGP as Model\n")
    path = list(sys.path)
    invoke("run", "tune.yaml")
    sys.path[:] = path
    del sys.modules["cli_plugin"]
    assert "--trust" in invoke("replay", RECORD, code=1).stderr
    assert "cli_plugin" not in sys.modules
    assert as_json("replay", RECORD, "--trust")["ok"]


def test_env_prints_requirements():
    recorded([])
    assert f"botorch=={VALIDATED_ON['botorch']}" in invoke("env", RECORD).stdout.splitlines()
    assert as_json("env", RECORD)["packages"]["gpytorch"] == VALIDATED_ON["gpytorch"]


@pytest.mark.parametrize("command", ["status", "best", "replay", "env"])
def test_a_missing_record_is_named_and_not_created(command):
    assert "absent.jsonl" in invoke(command, "absent.jsonl", code=1).stderr
    assert list(Path().iterdir()) == []


def test_recipes_are_listed_and_shown():
    assert [recipe["name"] for recipe in as_json("recipes")] == bostrat.list_recipes()
    assert as_json("recipes", "turbo")["strategy"]["region"]["length"] == 0.8
    assert "min_length=0.0078125" in invoke("recipes", "turbo").stdout
    assert "if there are several objectives" in invoke("recipes", "auto").stdout
    assert "did you mean 'turbo'?" in invoke("recipes", "trubo", code=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.name for path in CONFIGS.glob("*.yaml")))
def test_every_example_runs(name):
    path = shutil.copytree(CONFIGS, Path("configs"), ignore=shutil.ignore_patterns("runs")) / name
    budget = 10 if name == "batch.yaml" else 7  # just past the initial design
    text = re.sub(r"  budget: \d+\n", "", path.read_text(encoding="utf-8"))
    path.write_text(text.replace("problem:\n", f"problem:\n  budget: {budget}\n"), encoding="utf-8")
    summary = as_json("run", str(path))
    assert (summary["counts"]["completed"] + summary["counts"]["stopped"], summary["fallbacks"]) == (
        budget,
        [],
    )
    assert summary.get("best") or summary.get("front")

"""The lab's commands, from `init` to `best`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bostrat import Study, replay, shell
from bostrat.cli import app, lab
from bostrat.problem.trials import CONFIRMING
from bostrat.run.config import Config
from tests.sheets.helpers import fill, load, save

EXAMPLE = Path(__file__).parents[2] / "configs" / "lab"
PLATE = Path("plate.xlsx")
DATA = [
    ["ID", "Temp: °C", "dose", "hours", "additive", "lot", "stir", "site", "Yield", "notes"],
    *(
        [f"E{n}", 20.5 + n % 7, 10.0 ** -(n % 8), 1 + n % 4 // 2, additive, f"00{n % 2}", n < 6, "lab", n, ""]
        for n, additive in enumerate(["None", "null", "a: #b, [c]", "1e3", "THF", " thf"] * 2)
    ),
]


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def bostrat(*arguments, code=0, **options):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


def as_json(*arguments):
    return json.loads(bostrat(*arguments, "--json").stdout)


def edit(path, old, new):
    text = Path(path).read_text(encoding="utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new), encoding="utf-8")


def test_the_starter_works_and_is_never_overwritten():
    bostrat("init")
    edit("campaign.yaml", "batch_size: 8", "batch_size: 3")
    assert "exists" in bostrat("init", code=1).stderr
    assert as_json("suggest", "campaign.yaml", "--out", PLATE)["new"] == [0, 1, 2]
    bostrat("cancel", "campaign.yaml", 0, 7, code=1)
    assert as_json("cancel", "campaign.yaml", 1, 2)["waiting"] == [0]


def test_a_draft_follows_the_data_and_can_be_told_it():
    output = bostrat("init", "--from", save(Path("old.xlsx"), DATA), "--minimize", "yield").stdout
    problem = Config("campaign.yaml").problem.model_dump(exclude_defaults=True)
    assert problem["objectives"] == {"Yield": {"goal": "minimize"}}
    assert problem["parameters"] == {
        "Temp: °C": {"bounds": (20.5, 26.5), "step": 0.5},
        "dose": {"bounds": (1e-7, 1), "log": True, "step": 1e-7},
        "hours": {"values": (1, 2)},
        "additive": {"values": ("1e3", "a: #b, [c]", "None", "null", "THF")},
        "lot": {"values": ("000", "001")},
        "stir": {"values": (False, True)},
        "site": {"value": "lab"},
    }
    assert "'THF' and 'thf'" in output
    assert as_json(*output.rpartition("bostrat ")[2].split())["added"] == 12


def test_descriptors_labels_and_unmeasured_rows_are_understood():
    rows = [[n, "AB"[n % 2], 100 + n % 2, n % 3, 1.3 + n / 100, "PENDING" if n else 5] for n in range(30)]
    data = save(Path("old.csv"), [["entry", "ligand", "angle", "heat", "refractive index", "y"], *rows])
    draft = as_json("init", "--from", data, "--maximize", "y")
    assert (list(draft["parameters"]), list(draft["left_out"])) == (
        ["ligand", "heat", "refractive index"],
        ["entry", "angle"],
    )
    chosen = as_json("init", "b.yaml", "--from", data, "--maximize", "y", "--parameter", "angle")
    assert list(chosen["parameters"]) == ["angle"]


def test_columns_that_may_be_results_are_asked_about(monkeypatch):
    titles = ["base", "heat", "hours", "dose", "voltage", "y", "cost", "ee"]
    rows = [
        ["AB"[n % 2], n % 3, n % 5, n * 17 % 40 / 7, 1 + (n / 40) ** 6, n, n * 1.5, n % 4] for n in range(40)
    ]
    planned = [[*row[:5], "PENDING", row[6], "PENDING"] for row in rows[:3]]
    draft = as_json("init", "--from", save(Path("old.csv"), [titles, *rows, *planned]), "--maximize", "y")
    assert (list(draft["parameters"]), draft["in_doubt"]) == (titles[:3], ["dose", "voltage", "cost", "ee"])
    edit("campaign.yaml", "# cost:", "cost:")
    assert "cost" in Config("campaign.yaml").problem.parameters
    monkeypatch.setattr(lab, "_has_terminal", lambda: True)
    bostrat("init", "asked.yaml", "--from", "old.csv", "--maximize", "y", input="1\n")
    assert list(Config("asked.yaml").problem.parameters) == titles[:4]


def test_what_was_taken_for_settings_is_said_with_the_way_to_change_it():
    rows = [["heat", "haze", "y"], [35, 4.1, 1], [80, 0.7, 2], [55, 9.3, 3]]
    options = ["--from", save(Path("old.csv"), rows), "--maximize", "y"]
    output = bostrat("init", *options).stdout
    for text in (output, Path("campaign.yaml").read_text(encoding="utf-8")):
        assert "Taken as settings: heat, haze." in text
        assert "--ignore COLUMN" in text
    assert list(as_json("init", "b.yaml", *options, "--ignore", "haze")["parameters"]) == ["heat"]


def test_shares_that_always_add_up_are_drafted_as_a_mixture():
    rows = [[100, 0.1 * n, a, b, 100 - a - b, n] for n, (a, b) in enumerate([(10, 0), (33, 33), (0, 80)] * 3)]
    data = save(Path("old.csv"), [["heat", "dose", "Cs (%)", "FA", "MA", "y"], *rows])
    bostrat("init", "--from", data, "--maximize", "y")
    for row in as_json("suggest", "campaign.yaml", "--out", PLATE)["trials"]:
        assert sum(row["params"][name] for name in ("Cs (%)", "FA", "MA")) == pytest.approx(100)


def test_a_doubtful_number_does_not_make_its_column_categorical():
    data = save(Path("old.csv"), [["heat", "y"], [1, 1], [2, 1], [">200", 1]])
    assert "row 4, column 'heat'" in bostrat("init", "--from", data, "--maximize", "y", code=1).stderr
    assert not Path("campaign.yaml").exists()


def test_the_objective_is_asked_for_and_never_guessed(monkeypatch):
    data = save(Path("old.csv"), DATA)
    message = bostrat("init", "--from", data, code=1).stderr
    assert "--maximize COLUMN" in message
    assert "Yield" in message
    monkeypatch.setattr(lab, "_has_terminal", lambda: True)
    bostrat("init", "--from", data, input="Yield\n9\n\n3, 4\n")
    problem = Config("campaign.yaml").problem
    assert problem.objectives["Yield"].goal == "maximize"
    assert not {"dose", "hours"} & problem.parameters.keys()


def test_the_example_runs_through_amendments_to_a_recommendation():
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("runs"))
    config, record = "coupling.yaml", "runs/coupling.jsonl"
    edit(config, "problem:", "seed: 0\nproblem:")
    assert as_json("tell", config, "earlier.csv")["added"] == 4
    bostrat("suggest", config, "--out", PLATE)
    amendments = {
        "budget: 40": "budget: 60",
        "[40, 120]": "[60, 140]",
        "{type: real, bounds: [0.5, 10], step: 0.5}": "{type: fixed, value: 5}",
        "[toluene, dioxane, DMF]": "[toluene, dioxane, THF]",
        "constraints: [": "constraints: [\"Additive != 'water'\", ",
        "seed: 0": "seed: 0\nrecipe: sobol",
    }
    for old, new in amendments.items():
        edit(config, old, new)
    assert as_json("tell", config, fill(PLATE, "Yield (%)", range(20, 26)))["completed"] == 6
    assert as_json("tell", config, "earlier.csv")["unchanged"] == 4
    bostrat("suggest", config, "--out", PLATE)
    assert {row["Catalyst (mol%)"] for row in load(PLATE)} == {5}
    assert not {"DMF", "water"} & {cell for row in load(PLATE) for cell in row.values()}
    bostrat("tell", config, fill(PLATE, "Yield (%)", range(70, 76)))
    assert as_json("best", record)["observed"] >= 70
    assert as_json("export", record, "--out", "all.csv")["trials"] == 16
    assert as_json("tell", config, "all.csv")["unchanged"] == 16
    assert len(Study.load(record).amendments) >= len(amendments)
    assert replay(record).ok
    edit(config, "Yield (%): maximize", "Purity: maximize")
    edit(config, "    Additive: {type: categorical, values: [None, LiCl, water]}\n", "")
    edit(config, "\"Additive != 'water'\", ", "")
    assert "Additive" in bostrat("suggest", config, "--out", "other.csv", code=1).stderr


def line(**more):
    problem = {"parameters": {"x": {"type": "real", "bounds": [0, 1]}}, "objectives": {"y": "minimize"}}
    Path("line.yaml").write_text(json.dumps({"problem": problem | more, "recipe": "sobol", "seed": 0}))
    return "line.yaml"


def test_a_spent_budget_is_reported_without_any_stopping_rule():
    config = line(budget=2)
    assert as_json("suggest", config, "--out", PLATE)["should_stop"] is None
    assert as_json("suggest", config, "--out", PLATE)["should_stop"] == "budget"
    assert as_json("tell", config, fill(PLATE, "y", [1, 2]))["should_stop"] == "budget"


def test_suggest_says_why_it_repeats_and_confirms_beside_other_repeats():
    study = Config(config := line(noise=0.1)).open()
    study.add([{"x": x, "y": x} for x in (0.1, 0.5, 0.9)])
    study.repeat(2, "to see whether it drifts")
    said = bostrat("suggest", config, "--out", PLATE, "--pending").stdout
    assert "trial 3 repeats trial 2 (to see whether it drifts)" in said
    first, again = (as_json("suggest", config, "--out", PLATE, "--confirm")["trials"] for _ in range(2))
    assert (first[0]["repeat_of"], first[0]["why"]) == (2, "to see whether it drifts")
    assert {trial["why"] for trial in first[1:]} == {CONFIRMING}
    assert again == first


def test_the_ways_past_a_question_are_options():
    config, data = line(), save(Path("a.csv"), [["x", "y"], [0.1, 1], [50, 2]])
    assert "--overrule records it" in bostrat("tell", config, data, code=1).stderr
    assert as_json("tell", config, data, "--overrule")["added"] == 2
    assert as_json("tell", config, save(Path("b.csv"), [["x", "y"], [0.1, 1]]), "--replicates")["added"] == 1


@pytest.mark.parametrize(
    ("platform", "expected"),
    [
        ("linux", r"bostrat tell 'C:\lab\a.yaml' 'R&D.csv' 'day 1\' " + """'a"b'"""),
        ("win32", r'bostrat tell C:\lab\a.yaml "R&D.csv" "day 1\\" "a""b"'),
    ],
)
def test_printed_commands_suit_the_platforms_shell(monkeypatch, platform, expected):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        printed = shell.command("tell", r"C:\lab\a.yaml", "R&D.csv", "day 1\\", 'a"b')
    assert printed == expected


def test_telling_loads_neither_torch_nor_pandas():
    script = (
        "import sys; from bostrat.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "assert not {'torch', 'pandas'} & sys.modules.keys()"
    )
    shutil.copy(EXAMPLE / "coupling.yaml", ".")
    subprocess.run(
        [sys.executable, "-c", script, "tell", "coupling.yaml", EXAMPLE / "earlier.csv"], check=True
    )
    assert len(Study.load("runs/coupling.jsonl").trials) == 4

"""The record holds the evaluator, and results of two are pooled only on the user's word."""

import json
import shutil
import sys
from functools import partial

import pytest

from bostrat import RecordError, Study, optimize
from tests.run.helpers import LINE

OPTIONS = {"patterns": {"y": r"a=(\S+)"}, "env": {"EPOCHS": "epochs-5", "API_TOKEN": "first-token"}}


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "train.py").write_text("import sys; print('a=' + sys.argv[1], 'b=2')")
    return folder


def run(project, budget, arguments=("{x}",), **options):
    command = [sys.executable, "-S", project / "train.py", *arguments]
    options = OPTIONS | options
    options["env"] = options["env"] | {"DATA": str(project / "data")}
    return optimize(command, LINE, "sobol", 0, project / "runs/r.jsonl", budget=budget, **options)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"arguments": ["{x}", "--epochs=50"]}, "--epochs=50"),
        ({"patterns": {"y": r"b=(\S+)"}}, "evaluate.patterns.y"),
        ({"env": OPTIONS["env"] | {"EPOCHS": "epochs-50"}}, "evaluate.env.EPOCHS: changed"),
    ],
)
def test_a_change_stops_the_run_until_the_results_are_kept(project, change, named):
    record = run(project, 1).record
    before = record.read_text()
    with pytest.raises(RecordError, match=f"(?s){named}.*keep_results"):
        run(project, 2, **change)
    assert record.read_text() == before
    assert any(named in each for _, each in run(project, 2, keep_results=True, **change).amendments)
    assert run(project, 3, **change).budget_used == 3
    assert not any(value in record.read_text() for value in OPTIONS["env"].values())


def test_moving_the_project_or_changing_how_it_runs_is_no_change(project):
    run(project, 1)
    moved = project.parent / "elsewhere/renamed"
    shutil.move(project, moved)
    env = OPTIONS["env"] | {"API_TOKEN": "second-token", "GPU": "{worker}", "OMP_NUM_THREADS": "2"}
    study = run(moved, 2, workers=2, timeout=100, retries=0, env=env)
    assert [change for _, change in study.amendments] == ["budget: from 1 to 2"]


def test_an_edited_script_is_named_once_and_listed_among_the_amendments(project, caplog):
    (log := project / "log.txt").write_text("first")
    run(project, 1, arguments=["{x}", log])
    log.write_text("second")
    (project / "train.py").write_text("print('a=7')")
    for budget in 2, 3:
        study = run(project, budget, arguments=["{x}", log])
    edits = [each for each in study.amendments if "edited" in each[1]]
    assert edits == [(1, "evaluate: train.py was edited after the earlier results")]
    assert caplog.text.count("was edited") == 1


def test_a_command_that_gave_no_result_can_be_mended_freely(project):
    assert run(project, 1, arguments=[]).trial(0).label == "mishap"
    assert run(project, 1, retry_failed=True).trial(0).status == "completed"


def test_a_record_without_an_evaluator_adopts_one(project):
    record = run(project, 1).record
    events = [json.loads(line) for line in record.read_text().splitlines()]
    kept = [event | ({"seen": 1} if event["event"] == "ask" else {}) for event in events]
    record.write_text("".join(json.dumps(event) + "\n" for event in kept if event["event"] != "evaluate"))
    assert Study.load(record).evaluation is None
    assert run(project, 2, arguments=["{x}", "new"]).evaluation.command[-1] == "new"


def test_a_function_is_known_by_its_name(tmp_path):
    def small(params):
        return 1

    def large(params):
        return 2

    optimize(small, LINE, "sobol", 0, record := tmp_path / "r.jsonl", budget=1)
    for other in (large, "echo {x}"):
        with pytest.raises(RecordError, match="evaluate: from `small` to"):
            optimize(other, LINE, "sobol", 0, record, budget=2)


def test_the_numbers_that_a_partial_binds_count(tmp_path):
    def train(params, rate, folder):
        return rate

    record = tmp_path / "r.jsonl"
    for budget, folder in enumerate("ab", 1):
        optimize(partial(train, rate=0.5, folder=folder), LINE, "sobol", 0, record, budget=budget)
    with pytest.raises(RecordError, match=r"from `train\(rate=0.5\)` to `train\(rate=1.5\)`"):
        optimize(partial(train, rate=1.5, folder="a"), LINE, "sobol", 0, record, budget=3)

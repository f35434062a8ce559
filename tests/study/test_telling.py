"""What really happened to a trial can be told: other settings, missing outcomes, mishaps and early stops."""

import errno
import math
import os

import numpy as np
import pandas as pd
import pytest

from bostrat import BostratError, RecordError, Study, optimize, replay
from bostrat.problem import Execution

PROBLEM = {
    "parameters": {name: {"type": "real", "bounds": [0, 1]} for name in "ab"},
    "objectives": {"y": "minimize"},
    "outcome_constraints": ["load <= 1"],
    "noise": "none",
}
WHOLE = {"y": 2.0, "load": 0.0}


@pytest.fixture(params=["on disk", "in memory"])
def study(request, tmp_path):
    study = Study(PROBLEM, "sobol", 0, tmp_path / "r.jsonl" if request.param == "on disk" else None)
    study.ask(5)
    yield study
    if study.record:
        assert repr(Study.load(study.record).trials) == repr(study.trials)
        assert replay(study.record).ok


def test_the_settings_used_replace_the_suggestion(study):
    first, second, *_ = study.trials
    for _ in range(2):
        study.tell(first, WHOLE, params={"a": 0.5})
    study.tell(second, {"y": 0, "load": 0}, params={"a": 7})
    assert (study.trial(0).params, study.trial(0).suggested) == (first.params | {"a": 0.5}, first.params)
    assert study.best().params["a"] == 0.5  # the better one is out of bounds
    with pytest.raises(BostratError, match="correction=True"):
        study.tell(first, WHOLE, params={"a": 0.6})
    with pytest.raises(BostratError, match="params: 'aa' is not a parameter; did you mean 'a'"):
        study.tell(2, WHOLE, params={"aa": 0})
    study.tell(first, WHOLE, params=first.params, correction=True)
    assert (study.trial(0).params, study.trial(0).suggested) == (first.params, None)


def test_a_partial_result_is_recommended_once_it_is_whole(study):
    for result, partial in (({"y": 1}, False), ({"other": 1}, True)):
        with pytest.raises(BostratError, match="the result has no"):
            study.tell(0, result, partial=partial)
    study.tell(0, {"y": 1}, partial=True)
    with pytest.raises(BostratError, match="trial 0 lacks 'load'"):
        study.best()
    assert math.isnan(study.predict({"a": 0, "b": 0})["load"][0])
    study.tell(1, WHOLE)
    assert study.best().id == 1
    with pytest.raises(BostratError, match="correction=True"):
        study.tell(0, {"y": 0, "load": 0})
    study.tell(0, {"load": 0})
    study.tell(0, {"y": 1}, partial=True)
    assert (study.best().id, study.trial(0).values) == (0, {"y": 1, "load": 0})
    study.tell(0, {"y": 3}, partial=True, correction=True)
    assert study.trial(0).values == {"y": 3, "load": 0}


def test_stopped_and_failed_trials_are_charged_their_wall_time(study):
    study.amend(PROBLEM | {"cost": "seconds"})
    execution = Execution(worker=3, started=1e9, seconds=2, curve=[(1, -5.0)])
    for _ in range(2):
        study.stop(0, execution)
    study.fail(1, execution=Execution(seconds=4))
    study.tell(2, WHOLE | {"seconds": 9})
    study.cancel(3)
    assert (study.trial(0).status, study.trial(0).execution) == ("stopped", execution)
    assert (study.budget_used, study.cost_used, study.best().id) == (4, 2 + 4 + 9 + 5, 2)
    with pytest.raises(BostratError, match="already has the result stopped"):
        study.tell(0, WHOLE | {"seconds": 9})


def test_every_status_survives_a_frame(study):
    study.tell(0, {"load": 0.5}, partial=True)
    study.stop(1, Execution(curve=[(1, 1)]))
    study.fail(2, learn=False)
    study.fail(3)
    frame, other = study.to_frame(), Study(PROBLEM)
    assert list(frame["status"]) == ["completed", "stopped", "mishap", "failed", "pending"]
    assert [trial.learn for trial in other.add(frame)] == [True, True, False, True]
    pd.testing.assert_frame_equal(other.to_frame(), frame[:4])


def test_a_blank_cell_is_a_failure_unless_the_rows_are_partial(study):
    rows = pd.DataFrame({"a": 0.0, "b": 0.0, "y": [1, None], "load": None})
    assert [trial.status for trial in study.add(rows)] == ["failed", "failed"]
    assert [trial.values for trial in study.add(rows, partial=True)] == [{"y": 1}]
    with pytest.raises(BostratError, match="the result has no 'y'"):
        study.add({"a": 0, "b": 0, "Y": 1}, partial=True)


def make_changes(study):
    study.tell(0, WHOLE)
    study.cancel(1)
    study.amend(PROBLEM | {"constraints": ["a <= 0.5"]})
    study.add({"a": 0, "b": 0, "y": 1, "load": 0})
    assert (study.best().id, study.budget_used) == (5, 4)


def test_a_transaction_is_one_line(study):
    with study.transaction():
        make_changes(study)
    assert study.ask()[0].id == 6
    assert not study.record or len(study.record.read_text().splitlines()) == 4


@pytest.mark.parametrize("error", [BostratError, KeyboardInterrupt])
def test_a_transaction_that_raises_leaves_nothing(study, error):
    before = study.trials, study.pending, study.problem, study.budget_used, study.explain()
    with pytest.raises(error), study.transaction():
        make_changes(study)
        raise error
    assert (study.trials, study.pending, study.problem, study.budget_used, study.explain()) == before
    study.ask()


def test_an_error_caught_inside_a_transaction_undoes_only_its_own_part(study):
    with study.transaction():
        study.tell(0, WHOLE)
        with pytest.raises(BostratError, match="only a pending trial"), study.transaction():
            study.fail(1)
            study.cancel(0)
        with pytest.raises(BostratError, match="cannot be part of a transaction"):
            study.ask()
        with study.transaction():
            study.fail(2)
    assert [trial.status for trial in study.trials[:3]] == ["completed", "pending", "failed"]


@pytest.mark.parametrize("study", ["on disk"], indirect=True)
def test_a_transaction_is_unseen_until_it_ends_and_a_full_disk_undoes_it(study, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = study.trials
    with monkeypatch.context() as patch, pytest.raises(RecordError, match="No space"), study.transaction():
        make_changes(study)
        assert Study.load(study.record).trials == before
        patch.setattr(os, "fsync", full)
    assert study.trials == before


def test_a_device_that_never_worked_does_not_stick_to_the_record(tmp_path):
    with pytest.raises(BostratError, match="not available"):
        Study(PROBLEM, "sobol", 0, path := tmp_path / "r.jsonl", device="cuda:99").ask()
    assert Study(PROBLEM, "sobol", 0, path).ask() == Study(PROBLEM, "sobol", 0).ask()
    assert replay(path).ok


@pytest.mark.parametrize("missing", [np.ma.masked, np.ma.masked_invalid([np.nan]), {"y": np.ma.masked}])
def test_a_masked_value_is_missing(missing):
    problem = {"parameters": {"x": {"type": "real", "bounds": [0, 1]}}, "objectives": {"y": "minimize"}}
    study = optimize(lambda _: missing, problem, "sobol", budget=1)
    study.tell(study.ask()[0], missing)
    study.add({"x": 0.5, "y": np.ma.masked})
    assert [(trial.status, trial.values) for trial in study.trials] == [("failed", {})] * 3

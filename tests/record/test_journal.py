"""The record holds exactly what was acknowledged, whatever happens to the file."""

import contextlib
import errno
import json
import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bostrat import BostratError, RecordError, Strategy, Study, replay
from bostrat.record.journal import Journal
from bostrat.record.state import StudyState

LINE = {"parameters": {"µ": {"type": "real", "bounds": [0, 1]}}, "objectives": {"y": "minimize"}}
ACTIONS = {
    "ask": lambda study, at, value: study.ask(at % 2 + 1),
    "tell": lambda study, at, value: study.tell(at, value),
    "correct": lambda study, at, value: study.tell(at, value, correction=True),
    "fail": lambda study, at, value: study.fail(at, "a\nb\u2028é", learn=value > 0),
    "cancel": lambda study, at, value: study.cancel(at),
    "stop": lambda study, at, value: study.stop(at, {"curve": [(1, value)]}),
    "use": lambda study, at, value: study.tell(at, 0, params={"µ": value}),
    "amend": lambda study, at, value: study.amend(LINE | {"constraints": [f"µ >= {at / 8}"]}),
    "add": lambda study, at, value: study.add({"µ": at / 3, "y": value}),
}
STEPS = st.lists(st.tuples(st.sampled_from(list(ACTIONS)), st.integers(0, 4), st.floats()), max_size=15)


@pytest.fixture
def study(tmp_path):
    study = Study(LINE, "sobol", 0, tmp_path / "new" / "r.jsonl")
    study.ask(3)
    study.tell(0, 0.5)
    study.tell(1, 0.25)
    return study


@settings(max_examples=40)
@given(STEPS, st.floats(0, 1))
def test_a_reload_equals_memory_and_any_cut_keeps_the_whole_lines(steps, share):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "r.jsonl")
        study, memory = Study(LINE, "sobol", 0, path), Study(LINE, "sobol", 0)
        states = {path.stat().st_size: []}
        for action, at, value in [("ask", 1, 0), *steps]:
            for each in (study, memory):
                with contextlib.suppress(BostratError):
                    ACTIONS[action](each, at, value)
            states[path.stat().st_size] = study.trials
        loaded = Study.load(path)
        assert loaded.trials == study.trials == memory.trials
        assert loaded.pending == [trial for trial in memory.trials if trial.status == "pending"]
        assert loaded.budget_used == sum(not t.added and t.status != "cancelled" for t in memory.trials)
        os.truncate(path, cut := int(min(states) + share * (max(states) - min(states))))
        kept = states[max(size for size in states if size - 1 <= cut)]
        added = Study.load(path).add({"µ": 0, "y": 0})
        assert Study.load(path).trials == kept + added


def test_a_cut_at_every_byte_of_the_last_line_is_repaired_by_the_next_write(study):
    whole = study.record.read_bytes()
    for cut in range(whole.rindex(b"\n", 0, -1) + 1, len(whole) - 1):
        study.record.write_bytes(whole[:cut])
        resumed = Study.load(study.record)
        assert study.record.read_bytes() == whole[:cut]
        resumed.tell(1, 7)
        assert json.loads(study.record.read_bytes().splitlines()[3])["result"]["values"] == {"y": 7}


@pytest.mark.parametrize("cut", [0, 1, 20, 300])
def test_a_torn_header_starts_afresh(study, cut):
    os.truncate(study.record, cut)
    assert Study(LINE, "sobol", 0, study.record).trials == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"id": 0', b'"id": ', "line 3: damaged .not valid JSON"),
        (b'"id": 1', b'"id": \xff', "line 4: damaged"),
        (b'"id": 0', b'"id": 9', "line 3: damaged .there is no trial 9"),
        (b'"id": 1', b'"id": 0', "line 4: damaged .trial 0 already has a result"),
        (b'"y": 0.5', b'"y": NaN', "line 3: damaged"),
        (b'"event": "ask"', b'"event": "what"', "line 2: damaged"),
        (b'"format": 2', b'"format": 3', "newer bostrat"),
    ],
)
def test_damage_is_named_by_line_and_left_alone(study, old, new, message):
    study.record.write_bytes(damaged := study.record.read_bytes().replace(old, new))
    with pytest.raises(RecordError, match=message):
        Study(LINE, "sobol", 0, study.record)
    assert study.record.read_bytes() == damaged


@pytest.mark.parametrize("content", [b"x,y\n1,2\n", b"notes", b'{"event": "study"}\n', b"[1]", b"\x89PNG\0"])
def test_a_foreign_file_is_never_overwritten(tmp_path, content):
    (path := tmp_path / "data").write_bytes(content)
    with pytest.raises(RecordError, match="not a bostrat record"):
        Study(LINE, record=path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (content, [path])


def test_another_study_is_refused_with_the_difference(study):
    with pytest.raises(RecordError, match=r"(?s)y.goal: from 'minimize' to 'maximize'.*seed: from 0 to 1"):
        Study(LINE | {"objectives": {"y": "maximize"}}, "sobol", 1, study.record)


def test_a_swapped_file_is_noticed(study):
    study.record.unlink()
    Study(LINE, "sobol", 1, study.record)
    with pytest.raises(RecordError, match="replaced or edited"):
        study.tell(2, 1)


def test_windows_line_ends_and_a_byte_order_mark(study):
    study.record.write_bytes(b"\xef\xbb\xbf" + study.record.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    Study.load(study.record).tell(2, 1)
    assert [trial.values["y"] for trial in Study.load(study.record).trials] == [0.5, 0.25, 1]


def test_a_read_only_record_opens(study, monkeypatch):
    def refuse(*_, **__):  # file modes would not stop a test that runs as root
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    for opened in (Study.load(study.record), Study(LINE, "sobol", 0, study.record)):
        assert opened.best().id == 1
        with pytest.raises(RecordError, match="Permission denied"):
            opened.tell(2, 1)
    assert replay(study.record).ok


def test_a_full_disk_loses_nothing_and_the_tell_can_be_repeated(study, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = study.record.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(RecordError, match="No space left"):
            study.tell(2, 1)
    assert (study.record.read_bytes(), study.trial(2).status) == (before, "pending")
    study.tell(2, 3)
    assert Study.load(study.record).trial(2).values == {"y": 3}


def test_ctrl_c_while_catching_up_does_not_spoil_the_study(study, monkeypatch):
    def interrupted(state, event, apply=StudyState.apply):
        apply(state, event)
        raise KeyboardInterrupt

    Study.load(study.record).tell(2, 1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(StudyState, "apply", interrupted)
        study.trial(2)
    assert study.trial(2).values == {"y": 1}


def test_plug_ins_are_imported_only_on_trust(tmp_path, monkeypatch):
    (tmp_path / "own_score.py").write_text("from botorch.acquisition import PosteriorMean as Score\n")
    monkeypatch.syspath_prepend(tmp_path)
    Study(LINE, Strategy(acquisition="own_score:Score"), 0, path := tmp_path / "r.jsonl").ask()
    del sys.modules["own_score"]
    for use in (Study.load(path).ask, lambda: replay(path)):
        with pytest.raises(BostratError, match="trust=True"):
            use()
    assert "own_score" not in sys.modules
    assert Study.load(path, trust=True).ask()[0].id == 1


def test_a_slow_ask_blocks_neither_tell_nor_readers(study, slow_ask):
    finish = slow_ask(study)
    study.tell(2, 1)
    Study.load(study.record).add({"µ": 0, "y": 0})
    assert len(study.trials) == 4
    assert finish()[0].id == 4
    assert replay(study.record).ok


def test_tell_reads_only_the_new_lines(study, monkeypatch):
    parsed, parse = [], Journal._parse
    Study.load(study.record).add({"µ": 0, "y": 0})
    monkeypatch.setattr(Journal, "_parse", lambda journal, line: parsed.append(line) or parse(journal, line))
    study.tell(2, 1)
    assert [json.loads(line)["event"] for line in parsed] == ["add"]


def test_a_second_run_is_refused(study):
    with study.running(), pytest.raises(RecordError, match="another run"), Study.load(study.record).running():
        pass

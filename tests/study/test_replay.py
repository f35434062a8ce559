"""Replay recomputes every ask, and says what differs."""

import json

import pytest

from bostrat import Study, replay

LINE = {"parameters": {"x": {"type": "real", "bounds": [0, 10]}}, "objectives": {"y": "minimize"}}


@pytest.fixture
def record(tmp_path):
    study = Study(LINE, seed=0, record=tmp_path / "r.jsonl")
    for trial in study.ask(5):
        study.tell(trial, (trial.params["x"] - 3) ** 2)
    failed, cancelled = study.ask(2)
    study.fail(failed)
    study.cancel(cancelled)
    study.ask()
    study.add({"x": 11, "y": 64})
    study.tell(0, 1, noise=0.5, correction=True)
    Study(LINE | {"budget": 20}, record=study.record).ask()
    return study.record


def test_every_kind_of_event_replays_and_the_file_is_untouched(record):
    before = record.read_bytes()
    result = replay(record)
    assert (result.ok, result.asks, result.changed) == (True, 4, {})
    assert record.read_bytes() == before


def test_the_first_difference_and_changed_versions_are_named(record):
    events = [json.loads(line) for line in record.read_text().splitlines()]
    events[0]["environment"]["packages"]["botorch"] = "0.1"
    [event for event in events if event["event"] == "ask"][2]["points"][0]["x"] += 1
    record.write_text("".join(json.dumps(event) + "\n" for event in events))
    result = replay(record)
    assert not result.ok
    assert "The first: ask 2 (trial 7) differs by 0.1 of the range of x" in str(result)
    assert "botorch was 0.1 and is now" in str(result)


def test_the_recorded_thread_count_is_used(tmp_path, monkeypatch):
    import torch

    Study(LINE, seed=0, record=(path := tmp_path / "r.jsonl"), threads=7).ask()
    counts = []
    monkeypatch.setattr(torch, "set_num_threads", counts.append)
    assert replay(path).ok
    assert counts[0] == 7

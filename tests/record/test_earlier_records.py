"""The records that each release wrote, with released/write.py, open whole and continue."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from bostrat import Study, sheets
from tests.record.released.write import STUDIES, described, measure

RECORDS = Path(__file__).parent / "released"
every_record = pytest.mark.parametrize(
    "original", sorted(RECORDS.glob("*/*.jsonl")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)


def events(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def opened(original, folder):
    return Study.load(shutil.copy(original, folder))


def includes(new, old):
    """Whether all that `old` says still holds, though later releases may say more."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and includes(new[key], old[key]) for key in old)
    return new == old


def test_the_first_releases_records_hold_each_of_its_events():
    seen = {event["event"] for path in RECORDS.glob("0.1.0/*.jsonl") for event in events(path)}
    assert seen == {
        *("study", "ask", "tell", "cancel", "add", "amend"),
        *("repeat", "compare", "borrow", "end", "transaction"),
    }


@every_record
def test_it_opens_with_the_same_trials(original, tmp_path):
    study = opened(original, tmp_path)
    assert [described(trial) for trial in study.trials] == events(original.with_suffix(".expected"))


@pytest.mark.parametrize("original", sorted(RECORDS.glob("*/options.jsonl")))
def test_the_program_that_wrote_it_resumes_it_under_the_recorded_options(original, tmp_path):
    header, record = events(original)[0], shutil.copy(original, tmp_path)
    study = Study(*STUDIES["options"], record=record)
    study.ask()
    assert study.amendments == []
    assert includes(study.choice.strategy.to_dict(), header["choice"]["strategy"])


@every_record
def test_it_takes_its_pending_results_and_goes_on(original, tmp_path):
    def finish(trials):
        for trial in trials:
            if study.problem.compared:
                study.compare(trial, 0)
            else:
                study.tell(trial, measure(trial.params))

    study = opened(original, tmp_path)
    before, recipe = len(study.trials), study.choice.strategy.name
    assert study.pending
    finish(study.pending)
    for _ in range(2):
        finish(study.ask())
    assert (len(study.trials), study.pending, study.fallbacks) == (before + 2, [], [])
    assert study.choice.strategy.name == recipe or events(original)[0]["recipe"]["name"] == "auto"
    assert study.record.read_bytes().startswith(original.read_bytes())
    assert Study.load(study.record).trials == study.trials


@pytest.mark.parametrize("sheet", sorted(RECORDS.glob("*/plate.csv")), ids=lambda path: path.parent.name)
def test_a_sheet_that_was_out_in_the_lab_comes_back(sheet, tmp_path):
    study = opened(sheet.with_suffix(".jsonl"), tmp_path)
    expected = {trial.id: (trial.params, measure(trial.params)) for trial in study.pending}
    rows = list(csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines()))
    with (tmp_path / "plate.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | expected[int(row["id"])][1] for row in rows)
    sheets.tell(study, tmp_path / "plate.csv")
    assert {trial.id: (trial.params, trial.values) for trial in study.trials[-3:]} == expected

"""A wrong argument to a public function is a `BostratError`, and changes nothing."""

import copy
import pickle

import pytest

from bostrat import BostratError, OutageError, Study, optimize, plots, report, sheets
from tests.run.helpers import LINE


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Study(LINE, "random", 0, "r.jsonl")


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.deepcopy])
def test_a_study_is_shared_through_its_record_and_not_copied(study, duplicate):
    with pytest.raises(BostratError, match=r"Study\.load"):
        duplicate(study)


def test_the_error_of_an_outage_can_leave_its_process():
    with pytest.raises(OutageError) as caught:
        optimize(lambda _: 1 / 0, LINE, "random", budget=9)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    "call",
    [
        *(getattr(plots, name) for name in plots.__all__ if name != "compare"),
        lambda path: plots.compare({"auto": path}),
        lambda path: plots.compare({"auto": [path]}),
        lambda path: sheets.export(study=path, path="a.csv"),
        lambda path: sheets.suggest(path, "a.csv"),
        lambda path: sheets.tell(path, "a.csv"),
    ],
)
def test_a_path_in_the_place_of_a_study_is_named(call):
    with pytest.raises(BostratError, match=r"expected a Study, got 'r\.jsonl'"):
        call("r.jsonl")


@pytest.mark.parametrize("wrong", [None, 3, "a\0.csv"])
@pytest.mark.parametrize("function", [sheets.suggest, sheets.export, sheets.tell, report])
def test_what_cannot_name_a_file_is_refused(study, function, wrong):
    with pytest.raises(BostratError):
        function(study, wrong)
    assert study.trials == []


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda study: plots.progress(study, ["y"]), "not an objective"),
        (lambda study: plots.parallel(study, parameters=3), "not a parameter"),
        (lambda study: study.borrow([{"x": 0, "y": 1}], ["a"]), "must be text"),
        (lambda study: study.retry_failed(0), "only a failed suggestion"),
    ],
)
def test_a_name_or_id_of_the_wrong_type_is_refused(study, call, expected):
    study.add({"x": 0.5, "y": 1})
    with pytest.raises(BostratError, match=expected):
        call(study)


def test_text_that_is_not_unicode_is_recorded_as_it_is(study):
    study.end("caf\udce9.csv is full")
    assert Study.load(study.record).ending.reason == "caf\udce9.csv is full"

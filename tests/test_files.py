"""A write that fails leaves the old file, and one that returns has reached the drive."""

import errno
import fcntl
import os
import resource
import sys

import pytest

from bostrat import BostratError, Study, report
from tests.run.helpers import LINE


def test_a_report_that_does_not_fit_leaves_the_earlier_one(tmp_path):
    study, path = Study(LINE), tmp_path / "report.html"
    report(study, path)
    earlier, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(BostratError, match=r"cannot write .*too large"):
            report(study, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (earlier, [path])


def test_a_new_report_keeps_the_link_and_the_permissions_of_the_earlier_one(tmp_path):
    (target := tmp_path / "published.html").touch(0o600)
    (link := tmp_path / "report.html").symlink_to(target)
    report(Study(LINE), link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert target.read_text().startswith("<!DOCTYPE html>")


def test_a_report_never_takes_the_place_of_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "report.html")
    with pytest.raises(BostratError, match="not a report"):
        report(Study(LINE), pipe)
    assert pipe.is_fifo()


@pytest.mark.parametrize("path", [None, 3, "a\0.html", "\ud800.html", "a" * 5000], ids=range(5))
def test_what_cannot_be_a_path_is_refused(path):
    with pytest.raises(BostratError, match="cannot be the path"):
        report(Study(LINE), path)


@pytest.mark.parametrize(("supported", "expected"), [(True, ["drive"]), (False, ["drive", "fsync"])])
def test_on_macos_the_drive_itself_is_flushed(tmp_path, monkeypatch, supported, expected):
    def control(_, request):
        calls.append(request)
        if not supported:
            raise OSError(errno.ENOTSUP, "Operation not supported")

    study, calls = Study(LINE, record=tmp_path / "r.jsonl"), []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", "drive", raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    study.add({"x": 0, "y": 0})
    assert calls == expected

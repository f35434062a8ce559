"""Figures, notebook displays and the report."""

import html
import json
import math
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from typer.testing import CliRunner

import bostrat
from bostrat import Execution, plots
from bostrat.cli import app

UNIT = {"type": "real", "bounds": [0, 1]}
MIXED = {
    "rate": {"type": "real", "bounds": [1e-4, 1], "log": True},
    "solver": {"type": "categorical", "values": ["adam", "2024-01-02"]},
    "momentum": UNIT | {"when": {"solver": "adam"}},
    "layers": {"type": "integer", "bounds": [1, 4]},
}
PLAIN = {"parameters": {"a": UNIT, "b": UNIT}, "objectives": {"y": "minimize"}}
BELIEF = {"deviation": 1, "lengthscale": 2, "mean": 0}
NASTY = "</script><img src=x onerror=document.title='run'><a href='x:y'>$x$ %{y} {{7*7}}"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


def measure(params):
    a, b = params.get("a", math.log10(params.get("rate", 1)) / -4), params.get("b", params.get("momentum", 1))
    return {"y": 7 + (a - 0.3) ** 2 + (b - 0.6) ** 2, "z": 1 - a, "c": a + b}


def ran(recipe="sobol", budget=12, seed=0, **fields):
    return bostrat.optimize(measure, PLAIN | fields, recipe, seed=seed, budget=budget)


def judged(study):
    for _ in range(3):
        study.compare(*study.pair())
    return study


def unfinished(results):
    study = bostrat.Study(PLAIN, seed=0)
    for trial in study.ask(4)[:results]:
        study.tell(trial, measure(trial.params))
    study.fail(3, "out of memory")
    return study


def titles(study, tmp_path):
    """Of the report's figures, after its text."""
    bostrat.report(study, path := tmp_path / "report.html")
    page = path.read_text(encoding="utf-8")
    figures = re.findall(r'<script type="application/json">(.*?)</script>', page)
    return page.partition("<script>")[0], [
        json.loads(each)["layout"]["title"]["text"].split()[0] for each in figures
    ]


WITH_MODEL = ["Progress", "Predicted", "Predicted", "What", "Each", "Settings"]
SEVERAL = {"objectives": {"y": "minimize", "z": "minimize"}}
PER_OBJECTIVE = ["Predicted", "What", "Each"]
REGIMES = {
    "mixed": (lambda: ran(parameters=MIXED, constraints=["layers * rate <= 2"]), "Expected y", WITH_MODEL),
    "one input": (
        lambda: ran(parameters={"a": UNIT}),
        "Expected y",
        ["Progress", *PER_OBJECTIVE, "Settings"],
    ),
    "mixture": (lambda: ran(constraints=["a + b == 1"]), "Expected y", WITH_MODEL),
    "table": (
        lambda: ran(candidates=[{"a": i / 20, "b": i * 7 % 20 / 20} for i in range(20)]),
        "Expected",
        WITH_MODEL,
    ),
    "constrained": (
        lambda: ran(outcome_constraints=["c <= 1"]),
        "meet the outcome constraints is",
        WITH_MODEL,
    ),
    "nothing feasible": (
        lambda: ran(outcome_constraints=["c <= -1"]),
        "no result is known to be feasible",
        ["Progress", "What", "Each", "Settings"],
    ),
    "fidelity": (
        lambda: ran("hyperband", 20, parameters={"a": UNIT, "b": UNIT | {"fidelity": 1}}),
        "Expected y",
        WITH_MODEL,
    ),
    "trust region": (lambda: ran("turbo"), "Expected y", [*WITH_MODEL, "Trust"]),
    "safe": (
        lambda: ran(
            "auto",
            outcome_constraints=["c <= 9"],
            noise="none",
            safety={"start": [], "prior": dict.fromkeys("yc", BELIEF)},
        ),
        "Expected y",
        WITH_MODEL,
    ),
    "several": (
        lambda: judged(ran(**SEVERAL)),
        "comparisons favour trial",
        ["The", *PER_OBJECTIVE * 2, "Settings"],
    ),
    "compared": (
        lambda: judged(bostrat.Study(PLAIN | {"objectives": {"y": "compare"}}, seed=0)),
        "Liking for y",
        ["Predicted", "Predicted"],
    ),
    "in progress": (
        lambda: unfinished(2),
        "The answer so far",
        ["Progress", "Predicted", "Predicted", "Settings"],
    ),
    "only a failure": (lambda: unfinished(0), "1 failed, the last with: out of memory", []),
    "empty": (lambda: bostrat.Study(PLAIN), "there are no results yet", []),
}


@pytest.mark.slow
@pytest.mark.parametrize("regime", REGIMES)
def test_the_report_suits_the_regime(regime, tmp_path):
    make, answer, expected = REGIMES[regime]
    text, found = titles(make(), tmp_path)
    assert found == expected
    order = [answer, "Can the model be trusted", "Recipe:", "<h2>Trials", "Reproducing this run"]
    assert sorted(order, key=text.index) == order


def test_progress_counts_only_what_could_be_the_answer():
    study = bostrat.Study(PLAIN | {"outcome_constraints": ["c <= 1"], "objectives": {"y": "maximize"}})
    results = [(9, 2), (3, 0), (math.nan, 0), (2, 0), (5, 0)]
    study.add({"a": i / 9, "b": 0, "y": y, "c": c} for i, (y, c) in enumerate(results))
    traces = {trace.name: trace for trace in plots.progress(study).data}
    np.testing.assert_equal(traces["best so far"].y, [np.nan, 3, 3, 3, 5])
    assert [traces[name].x for name in ("results", "cannot be recommended", "failed")] == [
        (1, 3, 4),
        (0,),
        (2,),
    ]


def test_slices_and_contours_are_predictions_in_the_users_units():
    study = ran(parameters=MIXED, budget=20)
    best, figure = study.best().params, plots.slices(study, parameters=["rate"])
    line = figure.data[1]
    assert (line.x[0], line.x[-1], figure.layout.xaxis.type) == (1e-4, 1, "log")
    assert line.y == pytest.approx(study.predict([best | {"rate": x} for x in line.x])["y"].to_numpy())
    surface = plots.contour(study, parameters=["rate", "layers"]).data[0]
    point = best | {"rate": surface.x[7], "layers": surface.y[2]}
    assert surface.z[2][7] == pytest.approx(study.predict(point)["y"].item())


def test_the_hypervolume_ends_at_the_studys():
    study = ran(noise="none", **SEVERAL)
    *_, leading, volume = plots.front(study).data
    assert sorted(leading.x) == sorted(point.observed["y"] for point in study.pareto())
    assert volume.y[-1] == pytest.approx(study.hypervolume())
    assert (np.diff(volume.y) >= 0).all()


def test_studies_are_compared_by_median_and_quartiles():
    studies = [ran(seed=seed, budget=5 + seed) for seed in range(3)]
    band, line, *_ = plots.compare({"three": studies, "one": studies[0]}).data
    low, middle, high = np.quantile([study.to_frame()["y"].min() for study in studies], [0.25, 0.5, 0.75])
    assert (line.name, line.x[-1], line.y[-1]) == ("three", 7, middle)
    assert band.y[6:8] == pytest.approx((low, high))


def test_the_timeline_and_the_trust_regions():
    study = bostrat.Study(PLAIN, "sobol")
    for trial, (worker, started) in zip(study.ask(2), [(0, 100), (1, 102)], strict=True):
        study.tell(trial, 1, execution=Execution(worker=worker, started=started, seconds=5))
    (bars,) = plots.timeline(study).data
    assert (list(bars.y), list(bars.base), list(bars.x)) == ([0, 1], [0, 2], [5, 5])
    flat = bostrat.optimize(
        lambda p: max(p["a"], 0.9),
        PLAIN | {"noise": "none"},
        {"name": "turbo", "candidates": 8},
        0,
        budget=20,
    )
    assert sorted(set(plots.trust_regions(flat).data[0].y)) == [0.2, 0.4, 0.8]


def test_a_figure_says_why_it_cannot_be_drawn():
    for draw, message in [
        (plots.front, "needs several objectives"),
        (plots.trust_regions, "no trust region"),
        (lambda study: plots.slices(study, "Y"), "did you mean 'y'"),
        (lambda study: plots.contour(study, parameters=["a", "B"]), "did you mean 'b'"),
        (plots.leave_one_out, "too few results"),
    ]:
        with pytest.raises(bostrat.BostratError, match=message):
            draw(unfinished(2))


def test_the_command_replaces_a_report_and_nothing_else(tmp_path):
    record, page = tmp_path / "run.jsonl", tmp_path / "out" / "page.html"
    bostrat.Study(PLAIN, record=record)
    before = record.read_bytes()
    for out, code in [(page, 0), (page, 0), (record, 1), (tmp_path, 1)]:
        result = CliRunner().invoke(app, ["report", str(record), "--out", str(out)])
        assert result.exit_code == code
        assert str(out) in result.output
    assert record.read_bytes() == before
    assert "bostrat replay run.jsonl" in page.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def nasty():
    kinds = {"type": "categorical", "values": ["<b>plain</b>", NASTY]}
    problem = {"parameters": {f"p{NASTY}": UNIT, f"k{NASTY}": kinds}, "objectives": {f"y{NASTY}": "minimize"}}
    study = bostrat.Study(problem, bostrat.Strategy(name=NASTY, acquisition=None), seed=0)
    for trial in study.ask(12):
        study.tell(trial, trial.params[f"p{NASTY}"] + (trial.params[f"k{NASTY}"] == NASTY))
    study.fail(study.ask()[0], NASTY)
    return study


def test_users_text_stays_text_in_a_notebook(nasty):
    for each in (nasty, nasty.problem, nasty.explain(), nasty.diagnose()):
        assert html.escape(NASTY) in each._repr_html_()
        assert "<img" not in each._repr_html_()


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_a_browser_draws_every_plot_offline_and_users_text_stays_text(nasty, tmp_path):
    _, figures = titles(nasty, tmp_path)
    flags = ["--headless", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
    flags += ["--disable-sync", "--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    flags += [
        f"--user-data-dir={tmp_path / 'profile'}",
        "--enable-logging=stderr",
        "--virtual-time-budget=5000",
    ]
    done = subprocess.run(
        [CHROMIUM, *flags, "--dump-dom", (tmp_path / "report.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    page = re.sub(r'<script>.*?</script>|="[^"]*"', "", done.stdout, flags=re.DOTALL)
    assert done.stdout.count('class="gtitle"') == len(figures) == 6
    assert "<title>Study · bostrat</title>" in page
    assert not re.search(r"<(img|a)\b", page)
    assert f">Progress of y{html.escape(NASTY, quote=False)}<" in page
    assert not re.search("Uncaught|Content Security Policy", done.stderr)


def test_the_answer_keeps_the_digits_that_matter(tmp_path):
    parameters = {
        "hertz": {"type": "real", "bounds": [9192631000, 9192632000]},
        "n": {"type": "ordinal", "values": [10, 40]},
    }
    study = bostrat.Study(
        {"parameters": parameters, "objectives": {"y": "minimize", "y_low": "minimize"}, "noise": 0.1}
    )
    study.add(
        {"hertz": 9192631000.5 + 99 * i, "n": 30 if i else 10, "y": 1e6 + i, "y_low": i} for i in range(9)
    )
    text, _ = titles(study, tmp_path)
    assert "9192631000.5" in text.partition("Can the model")[0]
    assert "1e+06" not in text.partition("Can the model")[0]
    assert "off" not in plots.parallel(study, parameters="n").data[0].dimensions[0].ticktext

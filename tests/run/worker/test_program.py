"""Any program as the objective."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from bostrat import BostratError, Problem, Study, limits, optimize
from tests.run.helpers import LINE, UNIT, alive, python

NETWORK = Problem.from_dict(
    LINE
    | {
        "parameters": {
            "Temp (°C)'s": UNIT,
            "kind": {"type": "categorical", "values": ["a; rm x", "sgd", True, None]},
            "momentum": UNIT | {"when": {"kind": "sgd"}},
        }
    }
)


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def one_trial(command, problem=LINE, **options):
    study = optimize(command, problem, "sobol", 0, "r.jsonl", budget=1, patience=0, **options)
    return study.trials[0]


def folder(trial_id):
    (found,) = Path("r.trials").glob(f"*/{trial_id}")
    return found


@pytest.mark.parametrize(
    ("command", "options", "expected"),
    [
        ("echo {knid}", {}, "did you mean 'kind'?"),
        ("""echo '{"a": {kind}}'""", {}, "write a literal brace twice"),
        ("echo 'a {kind}", {}, "no closing quotation"),
        ("echo {kind} > out", {}, "no shell runs the command"),
        ("env bash -o pipefail -ec 'echo {kind}'", {}, "a shell would run {kind} as code"),
        ("echo {kind},{momentum}", {}, "cannot share an argument"),
        ("", {}, "name the program"),
        (["echo", {"kind": None}], {}, "put a placeholder in quotes"),
        ("no-such-program {kind}", {}, "there is no program 'no-such-program'"),
        ("GPU=0 echo", {}, "set variables under `env`"),
        ("echo", {"env": {"GPU": "{wroker}"}}, "env.GPU: {wroker} is not a placeholder"),
        ("echo", {"patterns": {"y": "y=(1"}}, "patterns.y: not a regular expression"),
        ("echo", {"patterns": {"y": "y=.*"}}, "put one group around the number"),
        ("echo", {"patterns": {"Y": "(.*)"}}, "did you mean 'y'?"),
        ("echo", {"progress": "(.*)"}, "name the groups"),
        ("echo", {"result_file": "out.json", "workers": 2}, "would overwrite each other's"),
        ("echo", {"workers": limits.MAX_WORKERS + 1}, "less than or equal to 2000"),
        ("echo", {"wrokers": 2}, "did you mean 'workers'?"),
        ("echo", {"executor": {"dask": "a", "slurm": {}}}, "give either"),
        ("echo", {"executor": SimpleNamespace(get_executor=None)}, "client.scheduler.address"),
        ("echo", {"stop": "meidan"}, "did you mean 'median'?"),
        (print, {"patterns": {"y": "(.*)"}}, "only a command has this"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(command, options, expected):
    with pytest.raises(BostratError) as caught:
        one_trial(command, NETWORK, **options)
    assert expected in str(caught.value)
    assert list(Path().iterdir()) == []


def test_values_reach_the_program_as_one_argument_each():
    values = ["a; touch hit", "$(touch hit) `touch hit`", "'\" \\", "温度 {x}", "", "two\nlines", "*"]
    problem = LINE | {"parameters": {"x": {"type": "categorical", "values": values}}}
    source = "import json, os, sys; print(json.dumps([*sys.argv[1:], os.environ['X']])); print(1)"
    study = optimize(
        python(source, "{x}", "{id}"), problem, "sobol", 0, "r.jsonl", budget=7, env={"X": "{x}"}
    )
    for trial in study.trials:
        seen = json.loads((folder(trial.id) / "stdout.log").read_text().splitlines()[0])
        assert seen == [trial.params["x"], str(trial.id), trial.params["x"]]
        assert json.loads((folder(trial.id) / "settings.json").read_bytes()) == trial.params
    assert len(study.trials) == len(values)
    assert not Path("hit").exists()


@pytest.mark.parametrize(
    ("source", "arguments", "options"),
    [
        ("""print('{"y": 9}\\n{"y": 2}\\n{"event": "done"}\\n{broken}\\nbye')""", [], {}),
        ("print('warming up'); print(' 2e0 ')", [], {}),
        (r"""import os; os.write(1, b'\xff\xfe\x00\n 50%\r\x1b[32m{"y": 2}\x1b[0m')""", [], {}),
        ("print('y: 9, y: 2.0.')", [], {"patterns": {"y": r"y: (\d+(?:\.\d+)?)"}}),
        ("import sys; print('y=2', file=sys.stderr)", [], {"patterns": {"y": r"y=(\S+)"}}),
        (
            "import json, sys; json.dump({'y': 2}, open(sys.argv[1], 'w'), indent=2); print(9)",
            ["{result}"],
            {},
        ),
        (
            "open('out.txt', 'w').write('y is 2')",
            [],
            {"result_file": "out.txt", "patterns": {"y": "is (.*)"}},
        ),
    ],
)
def test_a_result_is_found(source, arguments, options):
    assert one_trial(python(source, *arguments), **options).values == {"y": 2}


@pytest.mark.parametrize(
    ("source", "options", "expected"),
    [
        ("""print('{"y": NaN}')""", {}, "y was nan"),
        ("""print('{"y": "high"}')""", {}, "'y' must be a number"),
        ("""print('{"loss": 1}')""", {}, """no JSON line with 'y'; it ends with '{"loss": 1}'"""),
        ("print(1); raise MemoryError('no room')", {}, "exited with code 1: MemoryError: no room"),
        ("print(1)", {"patterns": {"y": "y=(.*)"}}, "no pattern matched"),
        ("pass", {"result_file": "stale.json"}, "did not write"),
    ],
)
def test_a_trial_without_a_usable_result_fails(source, options, expected):
    Path("stale.json").write_text('{"y": 1}')
    trial = one_trial(python(source), **options)
    assert (trial.status, trial.learn) == ("failed", True)
    assert expected in trial.reason


PROGRESS = '{"step": 1, "y": 9.0}\n{"step": 2, "y": 5.04}\n'


def printing(text, **options):
    Path("output").write_text(text)
    return one_trial("sh -c 'cat output' {x}", **options)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (PROGRESS + "0.25", 0.25),
        (PROGRESS + '{"y": 0.25}\nbest so far {"y": 0.1}\n17', 0.25),
        (PROGRESS + '{\n  "y": 0.25,\n  "folds": {"y": 3}\n}\nbye', 0.25),
        ('{"epoch": 1, "y": 9}\n0.25', 0.25),
        ('{"y": 9, "t": 1}\n{"y": 5, "t": 2}\n0.25', 0.25),
        ('{\n  "y": "minimize"\n}\n0.25', 0.25),
        (PROGRESS + "saved to results/3 in 12 s\nelapsed: 12.5", 5.04),
        (PROGRESS + "final y: 5.0", 5.04),
        (PROGRESS + "[3/3] done\n[########] 100%\ntensor(5.04)\n2027-01-08 12:00:00", 5.04),
        ('{"step": 2, "y": 0.254}\n25.4%', 0.254),
        (PROGRESS + "model,epochs,y\nresnet,5,5.04\nsaved in 12 s", 5.04),
        (PROGRESS + "plotting y curve\ndone in 12 s", 5.04),
        (PROGRESS + "Final model saved to: 2027-01-08.pt", 5.04),
    ],
)
def test_a_progress_line_is_the_result_only_if_no_other_follows(output, expected):
    assert printing(output).values["y"] == expected


@pytest.mark.parametrize(
    "output",
    [
        *(
            PROGRESS + final
            for final in (
                "{'y': 0.25}",
                '{"y": .25}',
                '{"y": nan}',
                '{"y": 0.2',
                'done {"y": 0.25}',
                '{"metrics": {"y": 0.25}}',
                '{\n  "y": 0.25,\n}',
                "Final score: 0.25",
                "y = tensor(0.25)",
                "y -> 0.25",
                "final y: None",
                "tensor(0.25, device='cuda:0')",
                "[1] 0.25",
                "0.25 0.9",
                "0.25\nbye",
                "25%",
                "25 %\nbye",
                "0.25 ± 0.01",
                "0.25dB",
                "| 0.25 | 1e-3 |",
                "model,y\nResNet 50,0.25",
                '"epochs";"Y";"note"\n5;"0.25";ok',
                "epochs,y\n2,5.04\n3,0.25",
                "| model | y |\n|---|---|\n| resnet | 0.25 |",
                "    model     y\n0  resnet  0.25",
                "model y\nresnet 0.25",
            )
        ),
        '{"y": 9}\n{"y": 0.25,}',
    ],
)
def test_a_result_that_cannot_be_read_fails_the_trial(output):
    trial = printing(output)
    assert (trial.status, trial.values) == ("failed", {})
    assert "cannot read the result" in trial.reason


@pytest.mark.parametrize(
    "output",
    [
        "final y: 0.25\n17",
        "final y: 0.25\n0",
        "y = 0.25\nelapsed:\n17",
        "{'y': 0.25}\n17",
        "y: 0.9\ny: 0.5\nINFO Final validation y: 0.25\nFinal validation y: 0.25\n17",
        PROGRESS + "final y: 0.25\n17",
    ],
)
def test_a_bare_number_fails_if_a_line_gives_the_outcome_another_value(output):
    trial = printing(output)
    assert (trial.status, trial.values) == ("failed", {})
    assert "0.25" in trial.reason
    assert "disagrees" in trial.reason


@pytest.mark.parametrize(
    "output",
    [
        "final y: 0.25",
        "final y: 0.25412",
        "final y: 25.4%",
        "y: 0.9\ny: 0.5\ny: 0.3",
        "epoch 1, y: 0.9",
        "initial y: 9\nfinal train y: 0.1\nfinal accuracy: 0.9\nseconds: 12",
        "fold 1 final y: 0.2\nfold 2 final y: 0.308",
        "final validation y: 0.254\nfinal test y: 0.3",
    ],
)
def test_a_bare_number_stands_after_progress_and_other_measurements(output):
    assert printing(output + "\n0.254", problem=LINE | {"cost": "seconds"}).values["y"] == 0.254


@pytest.mark.parametrize("output", ["17", PROGRESS])
def test_a_final_value_on_standard_error_is_not_passed_over(output):
    trial = one_trial(python(f"import sys; print({output!r}); print('final y: 0.25', file=sys.stderr)"))
    assert "'final y: 0.25' disagrees" in trial.reason


@pytest.mark.parametrize(
    "script",
    [
        "echo y=9; sleep 0.6; echo y=0.254 >&2",
        "echo y=9 >&2; sleep 0.6; echo y=0.254",
        "echo y=9 >&2; echo y=5 >&2; echo y=0.254",
        "echo y=0.254; echo y=0.25 >&2",
    ],
)
def test_the_last_match_wins_on_either_stream(script):
    assert one_trial(["sh", "-c", script], patterns={"y": r"y=(\S+)"}).values == {"y": 0.254}


def test_matches_in_no_known_order_fail_the_trial(monkeypatch):
    monkeypatch.setattr("bostrat.run.worker.program._SIMULTANEOUS_SECONDS", 100)
    command = ["sh", "-c", "echo y=9; echo y=2 >&2"]
    trial = one_trial(command, patterns={"y": r"y=(\S+)"}, executor=ThreadPoolExecutor(1))
    assert "matched '9' in standard output and '2' in standard error" in trial.reason


def test_a_progress_line_does_not_stand_in_for_a_pattern():
    assert "no pattern matched" in printing(PROGRESS, patterns={"y": r"score (\S+)"}).reason


def test_a_child_that_left_the_group_ends_with_its_trial():
    source = (
        "import subprocess as s\n"
        "print(s.Popen(['sleep', '100'], start_new_session=True, stdout=s.DEVNULL, stderr=s.DEVNULL).pid)"
    )
    assert not alive(int(one_trial(python(source, "{x}"), executor=ThreadPoolExecutor(1)).values["y"]))


@pytest.mark.parametrize("code", [129, 130, 137, 143])
def test_a_shells_code_for_a_kill_counts_as_the_signal(code):
    source = (
        "import pathlib, sys; marks = pathlib.Path('marks' + sys.argv[1]); marks.open('a').write('.')\n"
        f"sys.exit({code}) if sys.argv[1] == '1' or marks.read_text() == '.' else print(1)"
    )
    once, always = optimize(python(source, "{id}", "{x}"), LINE, "sobol", budget=2).trials
    assert (once.label, always.label, Path("marks1").read_text()) == ("completed", "failed", "...")
    assert one_trial(python(f"raise SystemExit({code})", "{x}"), retries=0).label == "mishap"


def test_a_short_password_in_a_url_is_hidden_on_its_own():
    source = "import os, sys, urllib.parse as u; sys.exit(u.unquote(u.urlsplit(os.environ['DB']).password))"
    trial = one_trial(python(source, "{x}"), env={"DB": "postgres://user:ab%40cd@db/runs"})
    assert trial.reason.endswith("code 1: ***")


SECRET = "k3y/with spaces+and\nanother-line-0123456789"


@pytest.mark.parametrize(
    "leak",
    [
        "sys.exit('401 for ' + secret)",
        "sys.exit('.' * 480 + secret.replace('\\n', ''))",
        "sys.exit(urllib.parse.quote(secret, ''))",
        "print(repr(secret))",
        "print(json.dumps(dict(y=secret)))",
    ],
)
def test_an_env_value_reaches_neither_the_record_nor_a_message(leak, caplog):
    source = f"import json, os, sys, urllib.parse; secret = os.environ['LOGIN']; {leak}"
    with pytest.raises(BostratError, match="failed in the same way") as caught:
        optimize(
            python(source, "{x}"), LINE, "sobol", 0, "r.jsonl", budget=2, patience=2, env={"LOGIN": SECRET}
        )
    shown = Path("r.jsonl").read_text() + str(caught.value) + caplog.text
    assert "***" in str(caught.value)
    assert [part for part in ("k3y", "spaces", "another", "01234") if part in shown] == []


@pytest.mark.parametrize(
    "changed",
    [
        "secret.upper()",
        "secret.title().replace('-', '_')",
        "secret.encode().hex()",
        *(f"base64.b64encode(b'{user}:' + secret.encode()).decode()[8:-4]" for user in ("a", "ab", "abc")),
    ],
)
def test_an_env_value_is_hidden_in_another_case_or_encoding(changed):
    source = f"import base64, os, sys; secret = os.environ['WHO']; sys.exit({changed})"
    assert one_trial(python(source), env={"WHO": "dummy-s3cr3t-wxyz"}).reason.endswith("code 1: ***")


def test_only_a_credential_is_hidden_in_the_recorded_command():
    plain = {
        "N": "1",
        "MODE": "train",
        "NET": "resnet50",
        "DATA": "/projects/2027/data",
        "RUN": "experiment-12",
    }
    hidden = {"API_KEY": "sesame", "WHO": "dummy-s3cr3t", "DB": "postgres://user:hunter@db"}
    words = ["true", "train.py", "1", "resnet50", "/projects/2027/data/a", "experiment.yaml"]
    one_trial([*words, "--key=sesame", "dummy-s3cr3t", "-phunter"], env=plain | hidden)
    assert Study.load("r.jsonl").evaluation.command == [*words, "--key=***", "***", "-p***"]


def test_huge_output_is_capped_and_its_result_still_read():
    source = f"""print('x' * {3 * limits.MAX_LOG_BYTES}); print('{{"y": 2}}')"""
    assert one_trial(python(source)).values == {"y": 2}
    sizes = [log.stat().st_size for log in folder(0).glob("stdout.log*")]
    assert max(sizes) == limits.MAX_LOG_BYTES
    assert len(sizes) == 2


def test_a_time_out_ends_children_and_even_those_that_left_the_group():
    source = (
        "import subprocess, time\n"
        "for options in {'env': {}}, {'start_new_session': True}:\n"
        "    print(subprocess.Popen(['sleep', '100'], **options).pid)\n"
        "time.sleep(100)"
    )
    trial = one_trial(python(source), timeout=1)
    assert (trial.status, trial.reason, trial.learn) == ("failed", "timed out after 1 s", True)
    children = (folder(0) / "stdout.log").read_text().split()
    assert [alive(int(pid)) for pid in children] == [False, False]


def test_output_that_follows_the_exit_is_read_and_the_wait_is_not_timed():
    late = "exec > >(sleep 0.2; cat); sleep 100 & echo $! >pid; echo 2 {x} | cut -c1"
    trial = one_trial(["bash", "-c", late])
    assert trial.values == {"y": 2}
    assert not alive(int(Path("pid").read_text()))
    assert trial.execution.started + trial.execution.seconds < time.time() - 0.9


def test_wall_time_is_recorded_and_serves_as_the_cost():
    trial = one_trial(["sh", "-c", "sleep 0.1; echo {x}"], LINE | {"cost": "seconds"})
    assert trial.values == {"y": trial.params["x"], "seconds": trial.execution.seconds}
    assert trial.execution.seconds >= 0.1


def test_wall_time_can_be_the_objective_unless_the_result_gives_its_own():
    problem = LINE | {"objectives": {"seconds": "minimize"}}
    assert one_trial("sleep 0.1", problem).values["seconds"] >= 0.1
    assert optimize(lambda _: 700, problem, "sobol", budget=1).trials[0].values == {"seconds": 700}


def test_a_higher_fidelity_continues_from_a_copy_of_the_nearest_lower_one():
    source = (
        "import pathlib, sys; saved = pathlib.Path(sys.argv[1], 'epochs')\n"
        "with saved.open('a') as file: file.write(sys.argv[2] + ' ')\n"
        "print(sys.argv[3])"
    )
    epochs = {"type": "integer", "bounds": [1, 9], "fidelity": 9}
    problem = LINE | {"parameters": {"x": UNIT, "epochs": epochs}, "budget": 14}
    trials = optimize(
        python(source, "{checkpoint}", "{epochs}", "{x}"), problem, "hyperband", 0, "r.jsonl"
    ).trials
    saved = [(folder(trial.id) / "checkpoint/epochs").read_text().strip() for trial in trials]
    assert saved == ["1"] * 9 + ["1 3"] * 3 + ["1 3 9", "3"]
    Study.load("r.jsonl").repeat(12)
    optimize(python(source, "{checkpoint}", "{epochs}", "{x}"), problem, "hyperband", 0, "r.jsonl", budget=15)
    assert (folder(14) / "checkpoint/epochs").read_text() == "9 "  # a repeat starts afresh


def test_a_hopeless_program_is_ended():
    source = (
        "import json, sys, time; late = int(sys.argv[1]) >= 2\n"
        "for step in 1, 2, 3:\n"
        "    print(json.dumps({'step': step, 'y': 10 * late + 1 / step})); time.sleep(100 * late)"
    )
    stop = {"rule": "median", "after": 2}
    first, _, last = optimize(python(source, "{id}"), LINE, "sobol", 0, budget=3, stop=stop).trials
    assert (first.status, first.execution.curve) == ("completed", ((1, 1), (2, 1 / 2), (3, 1 / 3)))
    assert (last.status, last.execution.curve) == ("stopped", ((1, 11),))


def test_a_broken_script_costs_nothing_once_it_is_fixed():
    def run():
        return optimize([sys.executable, "-S", "train.py", "{x}"], LINE, "sobol", 0, "r.jsonl", budget=8)

    Path("train.py").write_text("import sys\nraise ValueError(f'cannot use {sys.argv[1]}')")
    with pytest.raises(BostratError, match=r"(?s)5 failed in the same way.*train\.py\", line 2") as caught:
        run()
    assert f"logs are in {os.fspath(folder(0).resolve())}" in str(caught.value)
    assert [trial.status for trial in Study.load("r.jsonl").trials] == ["pending"] * 5
    Path("train.py").write_text("import sys\nprint(sys.argv[1])")
    assert run().trials == optimize(lambda params: params["x"], LINE, "sobol", 0, budget=8).trials

"""Command templates: their splitting, their switched-off arguments, and that text stays text."""

import subprocess

import pytest

from bostrat import Problem, SpecError
from bostrat.run.template import CommandTemplate
from tests.run.helpers import LINE, UNIT

TEXT = "a; touch hit"
NETWORK = Problem.from_dict(
    LINE
    | {
        "parameters": {
            "Temp (°C)'s": UNIT,
            "kind": {"type": "categorical", "values": [TEXT, "sgd", True, None]},
            "word": {"type": "categorical", "values": ["relu", "gelu"]},
            "momentum": UNIT | {"when": {"kind": "sgd"}},
        }
    }
)
SHELLS = [
    "sh -c",
    "/bin/bash -Eec",
    "bash -o xtrace -c",
    "bash -O extglob +x -c",
    "bash +x -c",
    "bash -c -o pipefail",
    "bash -ce --",
    "bash -oo xtrace pipefail -c",
    "bash -oe pipefail -c",
    "bash --norc --rcfile ./my.rc -c -u",
    "env A=1 nice bash -euo pipefail -c",
    "bash -c 'exec \"$@\"' bash sh -c",
]


@pytest.mark.parametrize(
    ("template", "on", "off"),
    [
        ("run --m {momentum} -v", ["--m", "0.5", "-v"], ["-v"]),
        ("run --m {momentum}x -v", ["--m", "0.5x", "-v"], ["-v"]),
        ("run -v --m={momentum}", ["-v", "--m=0.5"], ["-v"]),
        ("run --half optim.m={momentum}", ["--half", "optim.m=0.5"], ["--half"]),
        ("run --half {momentum}=on", ["--half", "0.5=on"], ["--half"]),
        ("run -v logs/{momentum}", ["-v", "logs/0.5"], ["-v"]),
        ("run --shift -5 {momentum}", ["--shift", "-5", "0.5"], ["--shift", "-5"]),
        ("run -- {momentum}", ["--", "0.5"], ["--"]),
        (["run", ["--set", "m={momentum}"]], ["--set", "m=0.5"], []),
        (["run", "-v", ["{momentum}"]], ["-v", "0.5"], ["-v"]),
        (["run", ["set", "m", "{momentum}"], ""], ["set", "m", "0.5", ""], [""]),
    ],
)
def test_a_parameter_that_is_switched_off_takes_only_its_own_flag_with_it(template, on, off):
    command = CommandTemplate(template, NETWORK)
    assert (command.fill({"momentum": 0.5}), command.fill({})) == (["run", *on], ["run", *off])


def test_a_template_is_split_like_a_shell_line_but_keeps_names_whole():
    command = CommandTemplate("""run t={Temp (°C)'s} \\\n '{{"a b": {kind}}}' "{{kind}}" """, NETWORK)
    assert command.fill({"Temp (°C)'s": 1e-7, "kind": True}) == ["run", "t=1e-07", '{"a b": true}', "{kind}"]


@pytest.mark.parametrize(
    "shell",
    [
        *SHELLS,
        "busybox ash -c",
        "ksh93 -c",
        "bash -e {word} -c",
        "bash -e run.sh sh -c",
        "fish -C 'set a $b' --command",
    ],
)
@pytest.mark.parametrize("script", ["'echo {kind}'", "{kind}", "'echo $HOME {kind}'", "'ls {folder}'"])
def test_text_is_refused_in_a_shells_script_whatever_its_options(shell, script):
    with pytest.raises(SpecError, match=r"a shell would run \{(kind|folder)\} as code"):
        CommandTemplate(f"{shell} {script}", NETWORK)


@pytest.mark.parametrize("shell", SHELLS)
def test_text_after_a_shells_script_arrives_as_it_is(shell, tmp_path):
    command = CommandTemplate(shell + """ 'echo {word} "$1" "$2"' sh {kind} 'is {kind}'""", NETWORK)
    arguments = command.fill({"word": "relu", "kind": TEXT})
    printed = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert (printed, list(tmp_path.iterdir())) == (f"relu {TEXT} is {TEXT}\n", [])


@pytest.mark.parametrize(
    "template",
    [
        "python3 -c \"print('{kind}')\"",
        "perl -le 'print {kind}'",
        "flock gpu.lock -c 'train {kind}'",
        "sbatch --wait '--wrap=train {kind}'",
        "unheard-of-shell -ec 'train {kind}'",
        "ssh node train --kind {kind}",
        "perl -E 'say {kind}'",
        "matlab -batch 'train {kind}'",
        "pwsh -Command 'train {kind}'",
        "awk 'BEGIN {{ print {kind} }}'",
        "node -p 'train({kind})'",
    ],
)
def test_text_is_refused_in_the_code_of_other_programs(template):
    with pytest.raises(SpecError, match=r"\{kind\} would be run as code"):
        CommandTemplate(template, NETWORK)


def test_text_cannot_end_the_quotes_that_a_program_is_given():
    ligand = {"type": "categorical", "values": ["none", "2,2'-bipyridine"]}
    problem = Problem.from_dict(LINE | {"parameters": {"ligand": ligand}})
    with pytest.raises(SpecError, match=r"\{ligand\} would end the quotes"):
        CommandTemplate(["calc", "--run", "run('{ligand}')"], problem)
    command = CommandTemplate(["run", '{{"ligand": "{ligand}"}}'], problem)
    assert command.fill({"ligand": "2,2'-bipyridine"})[1] == """{"ligand": "2,2'-bipyridine"}"""


@pytest.mark.parametrize(
    "template",
    [
        "bash train.sh -c {kind} --out={folder}",
        "bash -e run.sh -c cfg {kind}",
        "bash --norc -euo pipefail +x -- ./run -c {kind} {folder}",
        "bash -l -o pipefail train.sh --config {kind} 'is {kind}'",
        "train -c {kind} -e name={kind} --title 'is {kind}'",
        'python3 -c \'import sys; print(sys.argv, "{word}", "{folder}")\' {kind}',
        "gmsh -clmax 1 {kind}",
    ],
)
def test_text_is_allowed_where_it_is_only_an_argument(template):
    arguments = CommandTemplate(template, NETWORK).fill({"word": "relu", "kind": TEXT, "folder": "a b"})
    assert TEXT in arguments

"""A real Slurm: a private cluster of one node, which the tests start and stop."""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest

from bostrat import BostratError, optimize
from tests.run.helpers import LINE, SLURM, python, until

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))),
        reason="needs Slurm's daemons: apt-get install slurm-wlm munge",
    ),
]

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
KillWait=5
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=short Nodes=ALL Default=YES MaxTime=120
"""

CATCHES_SIGTERM = """\
import os, signal, sys, time
with open("jobs", "a") as file:
    print(os.environ["SLURM_JOB_ID"], file=file)
if len(open("jobs").readlines()) == 1:
    signal.signal(signal.SIGTERM, lambda *_: print(99) or sys.exit(0))
    time.sleep(300)
print(1)
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    def start(*command):
        daemon = stack.enter_context(subprocess.Popen(command))
        stack.callback(daemon.terminate)

    folder, host, user = (
        tmp_path_factory.mktemp("slurm"),
        socket.gethostname().split(".")[0],
        getpass.getuser(),
    )
    (key := folder / "key").write_bytes(secrets.token_bytes(32))
    key.chmod(0o600)
    (configuration := folder / "slurm.conf").write_text(
        CONFIGURATION.format(host=host, ports=(free_port(), free_port()), user=user, folder=folder)
    )
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("SLURM_CONF", str(configuration))
        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge", *files)
        until((folder / "munge").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        until(lambda: output("sinfo", "-h", "-o", "%T") == "idle")
        yield
        output("scancel", "--user", user)
        until(lambda: not output("squeue", "-h"))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (folder := tmp_path / "my project's runs; #1").mkdir()
    monkeypatch.chdir(folder)
    return folder


def run(objective, budget, slurm, **options):
    executor = {"slurm": SLURM | slurm}
    return optimize(objective, LINE, "sobol", 0, "r.jsonl", budget=budget, executor=executor, **options)


def test_what_a_program_prints_at_the_time_limit_is_lost_and_rerun(project, caplog):
    (trial,) = run(python(CATCHES_SIGTERM, "{x}"), 1, {"walltime": "00:01:00"}, retries=1).trials
    first, second = (project / "jobs").read_text().split()
    assert (trial.values, trial.status) == ({"y": 1}, "completed")
    assert "JobState=TIMEOUT" in output("scontrol", "show", "job", first)
    assert f"Slurm job {first} has ended, and is replaced" in caplog.text
    until(lambda: "JobState=CANCELLED" in output("scontrol", "show", "job", second))


def test_without_a_walltime_a_job_has_the_partitions_limit():
    def limit_in_hours(params):
        command = ["squeue", "-h", "-o", "%l", "-j", os.environ["SLURM_JOB_ID"]]
        return int(subprocess.check_output(command).split(b":")[0])

    assert [trial.values for trial in run(limit_in_hours, 4, {}, workers=2).trials] == [{"y": 2}] * 4


def test_the_worker_is_the_process_that_slurm_waits_for():
    def is_task(params):
        return os.getppid() == int(os.environ["SLURM_TASK_PID"])

    assert run(is_task, 1, {}).trial(0).values == {"y": 1}


def test_a_job_that_dies_before_it_connects_is_replaced(caplog):
    prologue = ["[ -e died ] || { touch died; echo 'no such module' >&2; exit 1; }"]
    assert run("echo {x}", 1, {"job_script_prologue": prologue}).trial(0).status == "completed"
    assert "ended before it connected, and is replaced: no such module" in caplog.text


def test_a_refusal_is_one_line():
    with pytest.raises(BostratError, match=r"\ASlurm refused a job: .*invalid partition.*\Z"):
        run("echo {x}", 1, {"queue": "absent"})

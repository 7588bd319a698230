"""The Slurm profile, through a real one-node Slurm on loopback. The GPUs are dummy devices."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

import faults

pytestmark = pytest.mark.slow

# The plugin strips SLURM_CONF before `srun`, so only this place works.
CONFIG = Path("/etc/slurm/slurm.conf")
SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
SlurmdUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
MinJobAge=3600
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000 Gres=gpu:a100:1
PartitionName=other Nodes=ALL Default=YES
PartitionName=cpu Nodes=ALL
PartitionName=gpu Nodes=ALL
"""
WITHOUT_ACCOUNTING = ["--slurm-status-command", "squeue", "--slurm-no-account"]
IMPATIENT = ["--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks=1"]


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def slurm(tmp_path_factory):
    if not all(map(shutil.which, ["slurmctld", "slurmd", "munged"])) or os.geteuid():
        pytest.skip("Needs root, and Debian's slurm-wlm and munge")
    gres = CONFIG.with_name("gres.conf")
    if CONFIG.exists() or gres.exists():
        pytest.skip(f"{CONFIG.parent} holds a configuration that is not this test's")
    folder = tmp_path_factory.mktemp("slurm")
    host = socket.gethostname().partition(".")[0]
    settings = SETTINGS.format(host=host, folder=folder, ports=[free_port(), free_port()])

    with ExitStack() as cleanup:

        def start(*command):
            log = cleanup.enter_context((folder / f"{command[0]}.out").open("w"))
            daemon = cleanup.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            cleanup.callback(daemon.terminate)

        for path, text in ((CONFIG, settings), (gres, "Name=gpu Type=a100 File=/dev/null\n")):
            with path.open("x") as file:
                cleanup.callback(path.unlink)
                file.write(text)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
        options = [f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()]
        start("munged", "--foreground", "--force", *options)
        faults.wait_for((folder / "munge.socket").exists, 60)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        faults.wait_for(lambda: ask("sinfo", "-h", "-p", "gpu", "-o", "%t") == "idle", 60)
        cleanup.callback(faults.wait_for, lambda: not ask("squeue", "-h"), 120)
        cleanup.callback(ask, "scancel", "--user", "root")
        yield


def jobs():
    lines = ask("scontrol", "--oneliner", "show", "jobs").splitlines()
    return [dict(re.findall(r"(\S+?)=(\S*)", line)) for line in lines if "JobId=" in line]


def running_job():
    [job] = [job for job in jobs() if job["JobState"] == "RUNNING"]
    return job["JobId"]


def test_a_cancelled_and_a_timed_out_job_resume_and_give_the_local_tables(
    slurm, finished, models, tmp_path
):
    workflow = faults.changed(faults.small_workflow(tmp_path, models), device="auto")
    for line in ("slurm_partition", "gpu_model"):
        faults.edit(workflow, "profiles/slurm/config.yaml", f"# {line}", line)
    holds = {"cancel": "train_generator:at step 6", "limit": "train_generator:at step 9"}
    arguments = ["--profile", "profiles/slurm", *WITHOUT_ACCOUNTING, *IMPATIENT]
    with faults.running(workflow, *arguments, **holds) as run:
        run.held("cancel")
        ask("scancel", running_job())
        run.held("limit")
        ask("scontrol", "update", f"JobId={running_job()}", "TimeLimit=2")
        run.finish()

    assert faults.outcome(workflow) == faults.outcome(finished)
    log = (workflow.results / f"logs/train_generator/{faults.RUN}.log").read_text()
    assert re.findall(r"(Interrupted at|Resuming from) step (\d+)", log) == [
        (event, step) for step in "69" for event in ("Interrupted at", "Resuming from")
    ]

    submitted = jobs()
    kinds = [re.match("rule_([a-z]+)", job["Comment"])[1] for job in submitted]
    assert kinds == ["embed", "search", "train", "train", "train", "predict"]
    for kind, job in zip(kinds, submitted, strict=True):
        wanted = ("cpu", None) if kind == "search" else ("gpu", "gres:gpu:a100:1")
        assert (job["Partition"], job.get("TresPerJob")) == wanted
    first, second = submitted[2:4]
    assert first["JobState"] == "CANCELLED"
    assert int(second["MinMemoryNode"][:-1]) > int(first["MinMemoryNode"][:-1])
    assert submitted[4]["TimeLimit"] > first["TimeLimit"]


def test_a_refused_job_shows_slurms_reason_and_waits_before_it_is_tried_again(
    slurm, models, tmp_path
):
    workflow = faults.small_workflow(tmp_path, models)
    faults.edit(
        workflow, "profiles/slurm/config.yaml", "# slurm_partition: gpu", "slurm_partition: typo"
    )
    arguments = ["--profile", "profiles/slurm", *WITHOUT_ACCOUNTING, *IMPATIENT, "--retries", "2"]
    output = workflow.run(*arguments, succeeds=False)
    assert re.findall(r"submitted again in (\d+) s", output) == ["3", "9"]
    assert "invalid partition" in output.partition("These steps failed")[2]
    assert not jobs()

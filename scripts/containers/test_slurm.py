import os
import signal
import sys
from pathlib import Path

import pytest
from cluster_support import (
    PAUSING_METHOD,
    assert_equals_local_run,
    format_flags,
    load_only_result,
    run_command,
    wait_until,
    write_sites,
)
from namespaces import create_hosts_file_prefix, create_linked_hosts, require_programs

CONFIGURATION = """
ClusterName=test
SlurmctldHost=host0({addresses[0]})
SlurmUser=root
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}/state
SlurmdSpoolDir={directory}/spool-%n
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=host0 NodeAddr={addresses[0]} CPUs=2
NodeName=host1 NodeAddr={addresses[1]} CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@pytest.fixture
def run_slurm(commands, tmp_path):
    """Starts a cluster of two hosts, and returns a function that runs a command on the first.

    As on Debian, each host's own name resolves to 127.0.1.1.
    """
    require_programs("munged", "slurmctld", "slurmd", "sbatch")
    with create_linked_hosts(2) as hosts:
        addresses = {f"host{index}": host.address for index, host in enumerate(hosts)}
        (tmp_path / "slurm.conf").write_text(
            CONFIGURATION.format(directory=tmp_path, addresses=list(addresses.values()))
        )
        (tmp_path / "munge.key").touch(0o600)
        (tmp_path / "munge.key").write_bytes(os.urandom(128))
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        munge = [f"--{option}={tmp_path}/munge.{name}" for option, name in files.items()]
        commands.start_process(
            "munged", *hosts[0].command_prefix, "munged", "--foreground", "--force", *munge
        )
        wait_until((tmp_path / "munge.socket").exists, "munge listens")
        program = Path(sys.executable).with_name("sparsemesh")
        environment = ["env", f"SLURM_CONF={tmp_path / 'slurm.conf'}", f"SPARSEMESH={program}"]
        prefixes = []
        for name, host in zip(addresses, hosts, strict=True):
            host.run("hostname", name)
            hosts_prefix = create_hosts_file_prefix(
                tmp_path / name, addresses | {name: "127.0.1.1"}
            )
            prefixes.append([*host.command_prefix, *hosts_prefix, *environment])
            commands.start_process(f"slurmd-{name}", *prefixes[-1], "slurmd", "-D")
        commands.start_process("slurmctld", *prefixes[0], "slurmctld", "-D")

        def run_slurm(*command, **options):
            return run_command(*prefixes[0], *command, **options).strip()

        wait_until(
            lambda: run_slurm("sinfo", "--noheader", "--format=%D %t", status=None) == "2 idle",
            "both hosts are idle",
            interval=1,
        )
        yield run_slurm
        run_slurm("scancel", "--partition=all")
        wait_until(lambda: not run_slurm("squeue", "--noheader"), "no job is left", interval=1)
    print(*(log.read_text() for log in tmp_path.glob("*/slurm-*.out")))


def test_the_batch_script_runs_on_hosts_whose_names_resolve_to_loopback(
    deploy, run_slurm, tmp_path
):
    assert run_slurm("getent", "hosts", "host0").split()[0] == "127.0.1.1"
    options = write_sites(tmp_path)
    directory = deploy("slurm", *format_flags(options))
    job = run_slurm("sbatch", "--parsable", "--wait", "--time=5", "job.sbatch", cwd=directory)
    assert "NodeList=host[0-1]" in run_slurm("scontrol", "show", "job", job)
    assert_equals_local_run(load_only_result(directory), **options)


def test_the_other_tasks_finish_when_a_host_fails(deploy, run_slurm):
    problem = {"nodes": 4, "topology": "ring", "lam": 0.05, "patience": 3}
    directory = deploy("slurm", *format_flags(problem), f"--method={PAUSING_METHOD}")
    job = run_slurm("sbatch", "--parsable", "--time=5", "job.sbatch", cwd=directory)
    log = directory / f"slurm-{job}.out"
    wait_until(lambda: log.exists() and "paused" in log.read_text(), "node 0 is in mid-run")
    run_slurm("scontrol", "update", "NodeName=host1", "State=DOWN", "Reason=test")
    wait_until(lambda: "host1" in log.read_text(), "srun reports the failure")
    # PID, JOBID, STEPID, LOCALID and GLOBALID of each process of the step on host0.
    rows = map(str.split, run_slurm("scontrol", "listpids", f"{job}.0", "host0").splitlines())
    (pid,) = (row[0] for row in rows if row[-1] == "0")
    os.kill(int(pid), signal.SIGUSR1)
    wait_until(lambda: not run_slurm("squeue", "--noheader"), "the job ends", interval=1)
    result = load_only_result(directory)
    assert (result.status, result.lost) == ("partial", ["2", "3"])

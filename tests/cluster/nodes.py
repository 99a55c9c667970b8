"""Makes a head and two nodes out of namespaces. It must itself run in new ones: see scripts/test-cluster."""

import os
import subprocess
import time
from pathlib import Path

ADDRESSES = {"head": "10.9.0.1", "a": "10.9.0.2", "b": "10.9.0.3"}
NODES = ("a", "b")
FOLDER = Path("/run/cluster")
# Stands in for ssh: the node gets a new environment and starts in another folder. Slurm wants a place for
# control groups, though it is told to use none.
REMOTE_SHELL = r"""#!/bin/bash
while [[ $1 == -* ]]; do shift; done
node=$1
shift
cd /
exec env -i PATH=/usr/sbin:/usr/bin HOME="$HOME" ip netns exec "$node" unshare --uts \
  sh -c 'hostname "$0" && mount -t tmpfs none /sys/fs/cgroup && exec bash -c "$*"' "$node" "$@"
"""
SLURM_SETTINGS = f"""
ClusterName=test
SlurmctldHost=head
AuthType=auth/munge
AuthInfo=socket={FOLDER}/munge
SlurmUser=root
StateSaveLocation={FOLDER}/state
SlurmdSpoolDir={FOLDER}/spool-%n
TmpFS={FOLDER}/spool-%n
SlurmctldPidFile={FOLDER}/head.pid
SlurmdPidFile={FOLDER}/%n.pid
SlurmctldLogFile={FOLDER}/head.log
SlurmdLogFile={FOLDER}/%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MpiDefault=none
KillWait=2
SlurmdParameters=config_overrides
NodeName=a,b CPUs=4
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def shell(script):
    subprocess.run(["bash", "-ec", script], check=True)


def make_nodes():
    assert os.getppid() == 1, "this would change the machine's own network; use scripts/test-cluster"
    shell(f"mount -t tmpfs none /run; mkdir {FOLDER}; hostname head; ip link set lo up")
    names = {"localhost": "127.0.0.1", **ADDRESSES}
    (FOLDER / "hosts").write_text("".join(f"{address} {name}\n" for name, address in names.items()))
    (FOLDER / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
    shell(f"for file in hosts nsswitch.conf; do mount --bind {FOLDER}/$file /etc/$file; done")
    shell(f"ip link add switch up type bridge; ip address add {ADDRESSES['head']}/24 dev switch")
    for node in NODES:
        shell(f"""
            ip netns add {node}
            ip link add to-{node} up master switch type veth peer name eth0 netns {node}
            ip -n {node} address add {ADDRESSES[node]}/24 dev eth0
            ip -n {node} link set eth0 up
            ip -n {node} link set lo up
        """)
    (FOLDER / "remote").write_text(REMOTE_SHELL)
    (FOLDER / "remote").chmod(0o755)
    os.environ.update(HYDRA_LAUNCHER="ssh", HYDRA_LAUNCHER_EXEC=f"{FOLDER}/remote")
    os.environ.update(PRTE_MCA_plm_ssh_agent=f"{FOLDER}/remote")


def start_slurm():
    os.environ["SLURM_CONF"] = str(FOLDER / "slurm.conf")
    (FOLDER / "slurm.conf").write_text(SLURM_SETTINGS)
    (FOLDER / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    files = " ".join(f"--{kind}-file={FOLDER}/munge.{kind}" for kind in ("key", "pid", "log", "seed"))
    shell(f"(umask 77; head -c 128 /dev/urandom >{FOLDER}/munge.key)")
    shell(f"munged --force --socket={FOLDER}/munge {files}; slurmctld")
    for node in NODES:
        shell(f"{FOLDER}/remote {node} slurmd -N {node} -f {FOLDER}/slurm.conf")
    deadline = time.monotonic() + 30
    while subprocess.getoutput("sinfo --noheader --format '%D %t'") != "2 idle":
        assert time.monotonic() < deadline, subprocess.getoutput(f"tail {FOLDER}/*.log")
        time.sleep(0.2)

"""Runs jobs in which a rank is killed or stopped, or a link is cut, at a random moment.

Each run's plan follows from its seed. The nodes are network namespaces, apart from the machine's.

example: BUILD_FOLDER=build tests/jobs/campaign.py --runs 1000
"""

import argparse
import collections
import contextlib
import os
import queue
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from jobs import IS_SANITIZED, KILLED, MPIEXEC, PROGRAMS, TIME_LIMIT_S, TIMED_OUT, Process

NODES = 3
STEPS = 200
PATIENCE_S = 6 if IS_SANITIZED else 2
SKIPPED = 77
OWN_NAMESPACES = ["unshare", "--user", "--map-root-user", "--net", "--mount"]


def shell(script):
    subprocess.run(["bash", "-ec", script], check=True)


class Network:
    """Nodes on one switch."""

    def __init__(self, name):
        self.name = name
        shell(f"ip link add {name} up type bridge")
        for node in range(NODES):
            shell(f"""
                ip netns add {name}-{node}
                ip link add {name}-{node} up master {name} type veth peer name eth0 netns {name}-{node}
                ip -n {name}-{node} address add 10.9.0.{node + 1}/24 dev eth0
                ip -n {name}-{node} link set eth0 up
                ip -n {name}-{node} link set lo up
                ip netns exec {name}-{node} true
            """)

    def wrapper(self, ranks_per_node):
        return ["sh", "-c", f'exec ip netns exec {self.name}-$((PMI_RANK / {ranks_per_node})) "$@"', "-"]

    def cut(self, node):
        """The node's own interface stays up, and its packets vanish."""
        shell(f"ip link set {self.name}-{node} nomaster")

    def mend(self, node):
        shell(f"ip link set {self.name}-{node} master {self.name}")
        shell("; ".join(f"ip -n {self.name}-{each} neighbour flush all" for each in range(NODES)))


class Run:
    def __init__(self, seed):
        draw = random.Random(seed)
        self.seed = seed
        self.fault = ("kill", "stop", "cut")[seed % 3]
        self.recovers = self.fault != "stop" and draw.random() < 0.5
        self.nodes = draw.randint(2 if self.fault == "cut" else 1, NODES)
        self.ranks_per_node = draw.randint(2, 6) if self.nodes == 1 else draw.randint(1, 2)
        self.ranks = self.nodes * self.ranks_per_node
        self.victim = draw.randrange(self.ranks)
        # From its start, or from the end of MPI_Init.
        self.is_early = not self.recovers and draw.random() < 0.4
        self.delay_s = draw.uniform(0, 0.15 if self.nodes > 1 else 0.03)
        # A short job may be finalizing by then.
        self.steps = draw.choice([16, 4 * STEPS, 4 * STEPS, 8 * STEPS])
        # Few would meet the last moments of MPI_Finalize by chance, when some ranks have left.
        if seed % 4 == 1 and not self.is_early:
            self.steps, self.delay_s = 16, draw.uniform(0, 0.008)
        self.first_lines = []

    def __str__(self):
        return " ".join(f"{name}={value}" for name, value in vars(self).items())

    def start(self, network, folder):
        settings = {"TMPDIR": folder, "WEFT_INTERFACE": "eth0", "UCX_NET_DEVICES": "eth0"}
        settings.update(WEFT_RANKS_PER_NODE=str(self.ranks_per_node), WEFT_SILENCE_S=str(PATIENCE_S))
        if self.fault == "stop":
            settings.update(WEFT_TIMEOUT_S=str(PATIENCE_S))
        program = [PROGRAMS, "work-on" if self.recovers else "work", self.seed * STEPS, self.steps]
        command = [MPIEXEC, "-n", self.ranks, *network.wrapper(self.ranks_per_node), *program]
        return Process(command, settings, cwd=folder)

    def strike(self, job, network):
        pid = None
        while pid is None and job.popen.poll() is None:
            pid = job.ranks().get(self.victim)
        with contextlib.suppress(ProcessLookupError), contextlib.ExitStack() as held:
            # Its id may be another process's by the time of the signal.
            victim = os.pidfd_open(pid or job.popen.pid)
            held.callback(os.close, victim)
            self.first_lines = [job.read_line() for _ in range(0 if self.is_early else self.ranks)]
            time.sleep(self.delay_s)
            if self.fault == "cut":
                network.cut(self.victim // self.ranks_per_node)
            else:
                signal.pidfd_send_signal(victim, signal.SIGKILL if self.fault == "kill" else signal.SIGSTOP)
            if self.fault == "stop":
                self.wake_if_nobody_waits(job, victim)

    def wake_if_nobody_waits(self, job, victim):
        deadline = time.monotonic() + TIME_LIMIT_S
        while time.monotonic() < deadline and job.popen.poll() is None:
            if list(job.ranks()) == [self.victim]:
                signal.pidfd_send_signal(victim, signal.SIGCONT)
            time.sleep(0.3)

    def judge(self, job):
        """Returns how it has ended."""
        assert "WRONG" not in job.errors, job
        # One rank can finish before another's first line has been read.
        output = "\n".join([*self.first_lines, job.output])
        finished = len(re.findall("finished as one of", output))
        if self.recovers and self.fault == "kill":
            assert finished >= self.ranks - 1, job
        if job.code == 0:
            return "recovered" if f"one of {self.ranks}" not in output and finished else "finished"
        if self.fault == "kill":
            assert job.code == KILLED and re.search(rf"rank {self.victim}\b", job.errors), job
        elif self.fault == "stop":
            assert job.code == TIMED_OUT and "WEFT_TIMEOUT_S" in job.errors, job
        else:
            assert job.code == 1 and re.search(r"rank \d.*(WEFT_SILENCE_S|UCX_NET_DEVICES)", job.errors), job
        return "ended with the cause"

    def perform(self, network):
        with tempfile.TemporaryDirectory() as folder:
            job = self.start(network, folder)
            try:
                self.strike(job, network)
                outcome = self.judge(job.finish())
            finally:
                job.kill()
                if self.fault == "cut":
                    network.mend(self.victim // self.ranks_per_node)
            assert not os.listdir(folder), f"{os.listdir(folder)} are left"
            return outcome


def campaign(seeds, at_once):
    shell("mount -t tmpfs none /run; mount -t tmpfs none /dev/shm")
    networks = queue.Queue()
    for number in range(at_once):
        networks.put(Network(f"net{number}"))

    def attempt(seed):
        run, network = Run(seed), networks.get()
        try:
            return run.fault, run.perform(network)
        except AssertionError as failure:
            print(f"FAILED: {run}\n{failure}", flush=True)
            return run.fault, "FAILED"
        finally:
            networks.put(network)

    with ThreadPoolExecutor(at_once) as pool:
        outcomes = collections.Counter(pool.map(attempt, seeds))
    for (fault, outcome), count in sorted(outcomes.items()):
        print(f"{count:5} {fault}: {outcome}")
    assert not os.listdir("/dev/shm"), f"{os.listdir('/dev/shm')} are left"
    assert any(outcome != "finished" for _, outcome in outcomes), "no fault has met a running job"
    return all(outcome != "FAILED" for _, outcome in outcomes)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--at-once", type=int, default=4, help="jobs; they mostly wait for a time limit")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        seeds = range(options.first_seed, options.first_seed + options.runs)
        sys.exit(0 if campaign(seeds, options.at_once) else 1)
    trial = "mount -t tmpfs none /run && ip netns add a && ip netns exec a ip link add type veth"
    if subprocess.run([*OWN_NAMESPACES, "sh", "-c", trial]).returncode != 0:
        print("this machine gives no network namespaces")
        sys.exit(SKIPPED)
    os.execvp("unshare", [*OWN_NAMESPACES, sys.executable, "-B", *sys.argv, "--inside"])


if __name__ == "__main__":
    main()

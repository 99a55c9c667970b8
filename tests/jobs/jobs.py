"""Starts jobs of the programs in programs/, and servers that join them."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import time
import unittest
import uuid
from pathlib import Path

BUILD = Path(os.environ["BUILD_FOLDER"]).resolve()
MPIEXEC = str(BUILD / "bin" / "mpiexec")
WEFT = str(BUILD / "bin" / "weft")
PROGRAMS = str(BUILD / "tests" / "bin" / "job_programs")
HAVE_UCX = os.environ.get("HAVE_UCX", "ON") == "ON"
IS_SANITIZED = bool(os.environ.get("SANITIZE"))
# One node, and pretend nodes of two ranks.
LAYOUTS = [{}, {"WEFT_RANKS_PER_NODE": "2"}] if HAVE_UCX else [{}]
TIME_LIMIT_S = 60
KILLED = 128 + signal.SIGKILL
TIMED_OUT = 110


def environment_of(pid):
    try:
        entries = Path(f"/proc/{pid}/environ").read_bytes().decode(errors="replace").split("\0")
    except OSError:
        return {}
    return dict(entry.partition("=")[::2] for entry in entries)


class Process:
    """A command that runs beside the test. All that it starts inherits a mark."""

    def __init__(self, command, settings=None, **options):
        self.mark = uuid.uuid4().hex
        self.output = self.errors = ""
        self.code = None
        self.popen = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **(settings or {}), "TEST_MARK": self.mark},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            **options,
        )

    def __str__(self):
        return f"{self.popen.args} gave {self.code}:\n{self.output}{self.errors}"

    def family(self):
        """The environment of each of its processes that live, by id."""
        everyone = {int(name): environment_of(name) for name in os.listdir("/proc") if name.isdigit()}
        return {
            pid: variables for pid, variables in everyone.items() if variables.get("TEST_MARK") == self.mark
        }

    def ranks(self):
        """Process ids, by the launcher's rank."""
        return {int(each["PMI_RANK"]): pid for pid, each in self.family().items() if "PMI_RANK" in each}

    def read_line(self, stream="stdout"):
        pipe, line = getattr(self.popen, stream), b""
        while not line.endswith(b"\n"):
            assert select.select([pipe], [], [], TIME_LIMIT_S)[0], f"no line comes from {self.popen.args}"
            byte = pipe.read(1)
            assert byte, f"a line is missing: {self.finish()}"
            line += byte
        return line.decode().rstrip("\n")

    def finish(self, typed=b""):
        """Waits for its end, and checks that it has left no process."""
        if self.code is not None:
            return self
        try:
            output, errors = self.popen.communicate(typed, timeout=TIME_LIMIT_S)
        except subprocess.TimeoutExpired as late:
            doctor = subprocess.run([WEFT, "doctor", str(self.popen.pid)], capture_output=True, text=True)
            self.kill()
            raise AssertionError(f"{self.popen.args} hangs: {late.stderr}\n{doctor.stdout}") from None
        self.output, self.errors = output.decode(errors="replace"), errors.decode(errors="replace")
        self.code = self.popen.returncode
        deadline = time.monotonic() + 10
        while left := self.family():
            assert time.monotonic() < deadline, f"the processes {list(left)} are left of {self}"
            time.sleep(0.02)
        return self

    def kill(self):
        for pid in self.family():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with self.popen:
            pass

    @property
    def lines(self):
        return sorted(self.output.splitlines())


def job_command(ranks, *program, flags=()):
    return [MPIEXEC, *flags, "-n", ranks, PROGRAMS, *program]


class Server(Process):
    """A 'weft join' that listens only on this machine."""

    def __init__(self, clients, folder, *flags):
        self.key = folder / "the key"
        super().__init__(
            [WEFT, "join", "-n", clients, "--key-file", self.key, "--listen", "127.0.0.1", *flags]
        )
        self.address = self.read_line()

    def flags_for(self, client, key=None):
        return ["--join", self.address, "--client", client, "--key-file", key or self.key]


class JobTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="a folder ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def keep(self, process):
        self.addCleanup(process.kill)
        return process

    def start(self, ranks, *program, flags=(), **settings):
        return self.keep(Process(job_command(ranks, *program, flags=flags), settings))

    def run_job(self, ranks, *program, flags=(), **settings):
        return self.start(ranks, *program, flags=flags, **settings).finish()

    def assert_success(self, job, lines=None):
        job.finish()
        self.assertEqual((job.code, job.errors), (0, ""), job)
        if lines is not None:
            self.assertEqual(job.lines, sorted(lines))

    def assert_one_message(self, job, code, pattern):
        job.finish()
        self.assertEqual((job.code, len(job.errors.splitlines())), (code, 1), job)
        self.assertRegex(job.errors, pattern)


def in_each_layout(test):
    def run(self):
        for layout in LAYOUTS:
            with self.subTest(**layout):
                test(self, **layout)

    return run

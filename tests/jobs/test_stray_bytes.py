"""Sends rubbish to each socket on which the test's own job or server listens."""

import contextlib
import os
import random
import socket
import struct
import unittest
from pathlib import Path

from jobs import HAVE_UCX, JobTest, Server, in_each_layout


def listeners_of(process):
    """Pairs of a family and an address. The tests' jobs listen only on this machine's loopback."""
    owned = set()
    for pid in process.family():
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                owned.add(os.readlink(descriptor))
    found = []
    for fields in map(str.split, Path("/proc/net/tcp").read_text().splitlines()[1:]):
        if f"socket:[{fields[9]}]" in owned and fields[3] == "0A":
            found.append((socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", int(fields[1][-4:], 16))))
    for fields in map(str.split, Path("/proc/net/unix").read_text().splitlines()[1:]):
        takes_callers = int(fields[3], 16) != 0 or int(fields[4], 16) == socket.SOCK_DGRAM
        if f"socket:[{fields[6]}]" in owned and takes_callers and fields[-1].startswith("@"):
            found.append((socket.AF_UNIX, int(fields[4], 16), "\0" + fields[-1][1:]))
    return found


def rubbish():
    generator = random.Random(1)
    yield from (b"", b"\0", b"GET / HTTP/1.1\r\nHost: a\r\n\r\n", b"\xff" * 64, bytes(4096))
    for length in (1, 8, 16, 40, 64, 500, 70000):
        yield generator.randbytes(length)
        yield struct.pack("<IB", length, generator.randrange(12)) + generator.randbytes(length)


class StrayBytes(JobTest):
    def pester(self, process):
        """Every other connection stays open, and says no more."""
        listeners = listeners_of(process)
        for family, kind, address in listeners:
            for index, data in enumerate(rubbish()):
                caller = socket.socket(family, kind)
                self.addCleanup(caller.close)
                caller.setblocking(False) if family == socket.AF_UNIX else caller.settimeout(5)
                with contextlib.suppress(OSError):
                    caller.connect(address)
                    caller.send(data)
                if index % 2 == 0:
                    caller.close()
        return len(listeners)

    @in_each_layout
    def test_a_running_job_goes_on(self, **layout):
        job = self.start(4, "pause-at-work", **layout)
        job.read_line()
        self.assertGreaterEqual(self.pester(job), 12 if layout else 4)
        self.assertEqual(job.finish(b"\n").code, 0, job)

    def test_a_port_stays_open(self):
        server = self.start(1, "serve", 1, "a service")
        port = server.read_line()
        self.assertGreaterEqual(self.pester(server), 1)
        self.assert_success(self.start(2, "connect", "port", port), ["together 3"])
        self.assertEqual(server.finish().code, 0, server)

    @unittest.skipUnless(HAVE_UCX, "clients talk through UCX")
    def test_a_join_server_goes_on(self):
        server = self.keep(Server(2, self.folder))
        first = self.start(1, "show-place", flags=server.flags_for(0))
        for _ in range(20):
            self.assertEqual(self.pester(server), 1)
        self.assert_success(self.start(1, "show-place", flags=server.flags_for(1)))
        self.assert_success(first)
        self.assertEqual(server.finish().code, 0, server)


if __name__ == "__main__":
    unittest.main()

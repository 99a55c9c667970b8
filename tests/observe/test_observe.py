"""WEFT_TRACE and WEFT_COUNTERS, on real jobs."""

import json
import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

BUILD = Path(os.environ["BUILD_FOLDER"])
PROGRAM = str(BUILD / "tests" / "bin" / "traced")
LAPS, LARGE_BYTES = 50, 300000
NODES = [{}, {"WEFT_RANKS_PER_NODE": "2"}] if os.environ["HAVE_UCX"] == "ON" else [{}]

Event = dict[str, Any]


def launch(arguments: list[str], settings: dict[str, str]) -> "subprocess.CompletedProcess[str]":
    command = [str(BUILD / "bin" / "mpiexec"), *arguments]
    return subprocess.run(
        command, env={**os.environ, **settings}, capture_output=True, text=True, timeout=100
    )


class Trace(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = Path(folder.name) / "a trace.json"

    def run_job(self, scenario: str, **settings: str) -> "subprocess.CompletedProcess[str]":
        return launch(["-n", "3", PROGRAM, scenario], {"WEFT_TRACE": str(self.file), **settings})

    def events(self, rank: int, pattern: str) -> list[Event]:
        events = json.loads(self.file.read_bytes())["traceEvents"]
        return [
            event for event in events if event["pid"] == rank + 1 and re.fullmatch(pattern, event["name"])
        ]

    def uncertainty(self, rank: int) -> float:
        measured = re.search(
            r"clock within ([0-9.]+) us", self.events(rank, "process_name")[-1]["args"]["name"]
        )
        return float(measured[1]) if measured else 0

    def assert_receives_end_after_their_sends_start(self) -> None:
        for sender, receiver in ((0, 1), (1, 2), (2, 0)):
            sends, receives = self.events(sender, "MPI_Send"), self.events(receiver, "MPI_Recv")
            self.assertEqual((len(sends), len(receives)), (LAPS + 1, LAPS + 1))
            slack = max(self.uncertainty(sender), self.uncertainty(receiver))
            for send, receive in zip(sends, receives):
                self.assertGreater(receive["ts"] + receive["dur"] + slack, send["ts"])

    def test_all_ranks_and_threads_are_on_one_timeline(self) -> None:
        for nodes in NODES:
            with self.subTest(nodes):
                job = self.run_job("pass", **nodes)
                self.assertEqual((job.returncode, job.stderr), (0, ""))
                self.assert_receives_end_after_their_sends_start()
                tracks = [event for rank in range(3) for event in self.events(rank, "thread_name")]
                self.assertEqual(len({track["tid"] for track in tracks}), 6)
                self.assertEqual(
                    [track["args"]["name"] for track in tracks[:2]], ["traced", 'a"b\\c\né\ufffd\ufffd']
                )
                (large,) = self.events(0, "tagged rendezvous")
                self.assertEqual(
                    (large["tid"], large["args"]), (tracks[1]["tid"], {"peer": 1, "bytes": LARGE_BYTES})
                )
                self.assertEqual(self.uncertainty(2), 0)
                arrivals = [event["args"]["bytes"] for event in self.events(1, "tagged arrived")]
                self.assertEqual(arrivals.count(8), LAPS)

    def test_a_clock_that_is_a_day_ahead_is_measured_and_only_rank_0_needs_the_file(self) -> None:
        ahead = ["unshare", "--user", "--map-root-user", "--time", "--monotonic", "86400", "--fork"]
        if subprocess.run([*ahead, "true"], capture_output=True).returncode != 0:
            self.skipTest("this system allows no time namespaces")
        other = ["-n", "1", "env", "WEFT_TRACE=/no/such/folder", *ahead, PROGRAM, "pass"]
        job = launch(["-n", "2", PROGRAM, "pass", ":", *other], {"WEFT_TRACE": str(self.file)})
        self.assertEqual(job.returncode, 0, job.stderr)
        self.assertGreater(self.uncertainty(2), 0)
        self.assert_receives_end_after_their_sends_start()

    def test_events_past_the_limit_are_counted_and_shown(self) -> None:
        job = self.run_job("pass", WEFT_TRACE_EVENTS="20")
        dropped = re.search(r"rank 1 kept its first 20 events and dropped ([0-9]+)", job.stderr)
        assert dropped, job.stderr
        self.assertGreater(int(dropped[1]), 3 * LAPS)
        self.assertEqual(len(self.events(1, "MPI_.*|tagged.*")), 20)
        self.assertEqual(len(self.events(1, f"{dropped[1]} later events dropped.*")), 1)

    def test_polls_do_not_fill_the_trace(self) -> None:
        program = [str(BUILD / "tests" / "bin" / "api_test"), "1", "one", "--gtest_filter=*AnImmediateCall*"]
        job = launch(["-n", "1", *program], {"WEFT_TRACE": str(self.file)})
        self.assertEqual(job.returncode, 0, job.stdout)
        self.assertTrue(self.events(0, "Runtime::drain") and self.events(0, "active medium"))
        self.assertEqual(self.events(0, ".*::try_.*"), [])

    def test_a_path_that_cannot_be_written_fails_the_start(self) -> None:
        job = self.run_job("pass", WEFT_TRACE=str(self.file / "below"))
        self.assertNotEqual(job.returncode, 0)
        self.assertRegex(job.stderr, "MPI_Init.*WEFT_TRACE: rank 0 cannot write '.*below': No such file")

    def test_a_full_disk_is_reported_and_the_job_stands(self) -> None:
        job = self.run_job("fill-disk")
        self.assertEqual(job.returncode, 0)
        self.assertRegex(job.stderr, "WEFT_TRACE: rank 0 cannot write .*: File too large")

    def test_it_is_set_in_all_ranks_or_none(self) -> None:
        job = launch(
            ["-n", "1", PROGRAM, "pass", ":", "-n", "1", "env", f"WEFT_TRACE={self.file}", PROGRAM, "pass"],
            {},
        )
        self.assertNotEqual(job.returncode, 0)
        self.assertIn("WEFT_TRACE=(unset)", job.stderr)

    def test_a_job_that_fails_ends_as_ever_and_leaves_a_trace_that_says_so(self) -> None:
        for scenario, words in (("abort", "MPI_Abort"), ("leave-early", "finalized")):
            with self.subTest(scenario):
                self.file.write_text("an older trace" * 100)
                job = self.run_job(scenario)
                self.assertNotEqual(job.returncode, 0)
                self.assertIn(words, job.stderr)
                self.assertTrue(any(self.events(rank, "events are missing.*") for rank in range(3)))


class Counters(unittest.TestCase):
    def test_each_rank_prints_its_operations_by_peer_and_protocol(self) -> None:
        for nodes in NODES:
            with self.subTest(nodes):
                job = launch(["-n", "3", PROGRAM, "pass"], {"WEFT_COUNTERS": "on", **nodes})
                self.assertEqual(job.returncode, 0, job.stderr)
                lines = [" ".join(line.split()) for line in job.stderr.splitlines()]
                for rank in range(3):  # start-up sends one empty message to each
                    self.assertIn(f"{rank} {(rank + 1) % 3} tagged eager {LAPS + 1} {8 * LAPS}", lines)
                    self.assertIn(f"{rank} {(rank + 1) % 3} tagged rendezvous 1 {LARGE_BYTES}", lines)
                self.assertRegex("\n".join(lines), f"1 0 tagged arrived [0-9]+ {8 * LAPS + LARGE_BYTES}\n")

    def test_nothing_is_printed_by_default(self) -> None:
        job = launch(["-n", "2", PROGRAM, "pass"], {})
        self.assertEqual((job.returncode, job.stdout, job.stderr), (0, "", ""))


if __name__ == "__main__":
    unittest.main()

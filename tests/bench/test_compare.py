"""The parsing, the statistics and the job control of bench/compare."""

import math
import os
import tempfile
import unittest
from pathlib import Path

import gpu
import jobs
import latency
import mpi_rows
import perftest
import report
from report import Series
from rows import KIB, KINDS, MIB, NETWORK_KINDS, Row, parse_rows

ROWS = ["barrier", "allreduce:8"]
OUTPUT = "library Weft  0.1\nranks 2\nmemory host\nbarrier 0.1250 us\nallreduce:8 0.2500 us\n"


class Rows(unittest.TestCase):
    def test_a_kind_or_an_operation_stands_for_its_usual_rows_and_repeats_are_dropped(self) -> None:
        expected = {
            "collectives": (Row("allreduce", 3 * MIB), Row("barrier")),
            "rate": (Row("stream", 8), Row("stream", 64)),
        }
        self.assertEqual(parse_rows("allreduce:3M,rate,barrier,stream:64", KINDS), expected)
        self.assertEqual(
            parse_rows("rate,swap", NETWORK_KINDS), {"rate": (Row("stream", 8),), "atomics": (Row("swap"),)}
        )

    def test_a_bad_row_is_named(self) -> None:
        for item in ("skan", "barrier:8", "allreduce:", "allreduce:-4", "allreduce:6", "allreduce:1G", ""):
            with self.subTest(item), self.assertRaisesRegex(ValueError, f"'{item}'"):
                parse_rows(f"barrier,{item}", KINDS)

    def test_all_rows_survive_the_command_line(self) -> None:
        text = ",".join(row.argument for rows in KINDS.values() for row in rows)
        self.assertEqual(parse_rows(text, KINDS), KINDS)

    def test_every_row_runs_once_and_threads_and_windows_run_apart(self) -> None:
        heats = mpi_rows.heats(KINDS)
        self.assertCountEqual([row for _, rows in heats for row in rows], sum(KINDS.values(), ()))
        self.assertEqual([rows for has_threads, rows in heats if has_threads], [list(KINDS["threads"])])
        self.assertIn((False, [*KINDS["access"], *KINDS["atomics"]]), heats)


class Parsing(unittest.TestCase):
    def test_times_are_found_among_a_library_s_warnings(self) -> None:
        output = jobs.parse_output("warning: no huge pages\n" + OUTPUT, "Weft", 2, ROWS)
        self.assertEqual(output, jobs.Output("Weft 0.1", {ROWS[0]: 0.125, ROWS[1]: 0.25}))

    def test_the_wrong_library_is_refused(self) -> None:
        with self.assertRaisesRegex(jobs.JobError, "wrong library"):
            jobs.parse_output(OUTPUT, "Open MPI", 2, ROWS)

    def test_the_wrong_size_is_refused(self) -> None:
        with self.assertRaisesRegex(jobs.JobError, "2 ranks instead of 4"):
            jobs.parse_output(OUTPUT, "Weft", 4, ROWS)

    def test_ranks_that_ran_as_separate_jobs_are_refused(self) -> None:
        with self.assertRaisesRegex(jobs.JobError, "found 2"):
            jobs.parse_output(OUTPUT * 2, "Weft", 2, ROWS)

    def test_a_missing_row_is_refused(self) -> None:
        with self.assertRaisesRegex(jobs.JobError, "'allreduce:80' line but found 0"):
            jobs.parse_output(OUTPUT, "Weft", 2, ["allreduce:80"])


class Running(unittest.TestCase):
    def test_a_failure_shows_the_exit_code_and_output(self) -> None:
        with self.assertRaisesRegex(jobs.JobError, "(?s)exit code 3.*\nbroken"):
            jobs.run(["sh", "-c", "echo $WORD >&2; exit 3"], {"WORD": "broken"}, 30)

    def test_a_job_past_its_time_limit_is_ended(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "pid"
            with self.assertRaisesRegex(jobs.JobError, "no end after 1 s"):
                jobs.run(["sh", "-c", 'echo $$ >"$FILE"; exec sleep 100'], {"FILE": str(file)}, 1)
            with self.assertRaises(ProcessLookupError):
                os.kill(int(file.read_text()), 0)


class Statistics(unittest.TestCase):
    def test_spread_ignores_an_outlier(self) -> None:
        self.assertAlmostEqual(report.spread([8, 9, 10, 11, 500]), 0.1)
        self.assertEqual(report.spread([3]), 0)

    def test_the_ratio_pairs_the_rounds(self) -> None:
        # The ratio of the medians would be 1.5.
        self.assertEqual(report.speedup(Series("a", "", [1, 2, 10]), Series("b", "", [3, 2, 30])), 3)

    def test_rounds_are_compared_only_where_the_cpus_were_as_far_apart(self) -> None:
        ours = Series("a", "", [1, 10, 10, 3], [0.05, 0.3, 0.3, math.nan])
        theirs = Series("b", "", [30, 2, 20, 40], [0.35, 0.04, 0.3, 0.3])
        self.assertEqual(report.paired_ratios(ours, theirs), [2, 3, 2])
        self.assertEqual(
            [each.times for each in report.in_commonest_state([ours, theirs])], [[10, 10], [30, 20, 40]]
        )

    def test_a_tie_meets_only_a_target_of_one(self) -> None:
        for ratio, target, expected in [
            (0.94, 1.0, "**missed**"),
            (0.96, 1.0, "met (tie)"),
            (1.04, 1.0, "met (tie)"),
            (1.06, 1.0, "met"),
            (1.0, 1.5, "**missed**"),
            (1.49, 1.5, "**missed**"),
            (1.5, 1.5, "met"),
            (0.9, None, "slower"),
            (1.0, None, "tie"),
            (1.1, None, "faster"),
        ]:
            with self.subTest(ratio=ratio, target=target):
                self.assertEqual(report.verdict(ratio, target), expected)

    def test_times_have_three_digits_and_no_exponent(self) -> None:
        self.assertEqual(
            [report.format_time(time) for time in (0.08123, 12.34, 23783.2)], ["0.0812", "12.3", "23783"]
        )


class Table(unittest.TestCase):
    SERIES = (
        Series("Weft", "default", [2.0]),
        Series("A", "slow", [9.0]),
        Series("A", "fast", [2.999]),
        Series("B", "only", [4.0]),
    )

    ROW = Row("allreduce", 256 * KIB)

    def last_line(self, series: tuple[Series, ...]) -> list[str]:
        text = mpi_rows.table(mpi_rows.Results({"collectives": (self.ROW,)}, {self.ROW: list(series)}))
        return [cell.strip() for cell in text.splitlines()[-1].strip("|").split("|")]

    def test_weft_is_held_to_the_best_configuration_of_the_best_peer(self) -> None:
        times = ["allreduce 256 KiB", "2.00 ±0%", "3.00 ±0% (fast)", "4.00 ±0%"]
        self.assertEqual(self.last_line(self.SERIES), [*times, "A", "1.49"])

    def test_there_is_no_ratio_with_one_side_absent(self) -> None:
        self.assertEqual(self.last_line(self.SERIES[:1]), ["allreduce 256 KiB", "2.00 ±0%"])
        self.assertEqual(
            self.last_line(self.SERIES[1:]), ["allreduce 256 KiB", "3.00 ±0% (fast)", "4.00 ±0%"]
        )

    def test_each_kind_weighs_the_same_and_a_loss_is_named(self) -> None:
        ratios = {Row("pingpong", 8): 0.5, Row("pingpong", 64): 2.0, Row("barrier"): 9.0}
        times = {row: [Series("Weft", "", [1.0]), Series("A", "", [ratio])] for row, ratio in ratios.items()}
        kinds = {"latency": tuple(ratios)[:2], "collectives": (Row("barrier"),)}
        text = mpi_rows.summary(mpi_rows.Results(kinds, times), target=3.5)
        self.assertRegex(text, r"\| latency +\| 2 +\| 1.00 +\| \*\*0.50\*\* +\| 2.00 +\| 1 ")
        self.assertIn("is 3.00 (target 3.5: **missed**).\nRows more than 5% behind: pingpong 8 B.", text)

    def test_a_row_is_held_to_the_floor_of_private_memory(self) -> None:
        floors = {Row("private_sum", 256 * KIB): 1.599, Row("shared_sum", 256 * KIB): 1.0}
        times = {row: [Series("Weft", "", [time])] for row, time in {self.ROW: 2.0, **floors}.items()}
        text = mpi_rows.floors_table(mpi_rows.Results({"collectives": (self.ROW,)}, times))
        self.assertRegex(text, r"\| 1.60 ±0% +\| 1.26 +\| 1.25: \*\*missed\*\* +\| 1.00 ")


class ActiveMessages(unittest.TestCase):
    @staticmethod
    def job(library: str, configuration: str, times: dict[str, float]) -> jobs.Contender:
        return jobs.Contender(library, configuration, [], {}, "", 2, list(times), [jobs.Output("", times)])

    def results(self, *contenders: jobs.Contender) -> list[list[str]]:
        lines = latency.table(list(contenders)).splitlines()[2:]
        return [[cell.strip() for cell in line.strip("|").split("|")][-4:] for line in lines]

    def test_each_limit_is_held_to_the_best_configuration_and_rounded_against_weft(self) -> None:
        results = self.results(
            self.job(latency.SHARED_MEMORY, "", {"am:8": 0.75, "oneline:8": 0.499, "twolines:8": 0.5}),
            self.job(latency.PERFTEST, "slow", {"am:8": 2.0}),
            self.job(latency.PERFTEST, "fast", {"am:8": 0.75}),
        )
        expected = [
            ["0.750 ±0% (fast)", "1.00", "below 1.0", "**missed**"],
            ["0.499 ±0%", "1.51", "at most 1.5", "**missed**"],
            ["0.500 ±0%", "1.50", "at most 1.5", "met"],
        ]
        self.assertEqual(results[:3], expected)

    def test_a_comparison_that_could_not_run_keeps_its_row(self) -> None:
        times = {comparison.ours[1]: 8.5 for comparison in latency.COMPARISONS}
        times |= {comparison.theirs[1]: 8.0 for comparison in latency.COMPARISONS}
        results = self.results(self.job(latency.OVER_UCX, "", times))
        self.assertEqual([result[-1] for result in results[:3]], ["not run"] * 3)
        self.assertEqual(results[3], ["8.00 ±0%", "1.07", "at most 1.1", "met"])

    def test_perftest_s_median_is_found_by_its_heading(self) -> None:
        text = "a warning\niterations,50.0_percentile_lat,avg_lat\n20000,0.115,0.124\n"
        self.assertEqual(perftest.median_microseconds(text), 0.115)
        with self.assertRaisesRegex(ValueError, "no median"):
            perftest.median_microseconds("iterations,avg_lat\n20000,0.124\n")


class GpuRows(unittest.TestCase):
    SIZES = gpu.Sizes((8, 64 * MIB), (256,))

    def job(self, library: str, times: list[float]) -> jobs.Contender:
        rows = self.SIZES.arguments(library)
        return jobs.Contender(library, "", [], {}, "", 2, rows, [jobs.Output("", dict(zip(rows, times)))])

    def results(self, *contenders: jobs.Contender) -> list[list[str]]:
        lines = gpu.table(list(contenders), self.SIZES).splitlines()[2:]
        return [[cell.strip() for cell in line.strip("|").split("|")][2:] for line in lines]

    def test_latency_is_held_to_open_mpi_and_bandwidth_to_the_copy(self) -> None:
        results = self.results(
            self.job(report.WEFT, [10, 1000, 20, 5, 949]), self.job(gpu.OPEN_MPI, [11, 2000, 10])
        )
        expected = [
            ["0.0", "5.00 ±0%", "0.50", "11.0 ±0%", "1.10", "ahead of Open MPI", "met"],
            ["67.1", "949 ±0%", "0.94", "2000 ±0%", "2.00", "0.95 of the copy", "**missed**"],
            ["0.0", "-", "-", "10.0 ±0%", "0.50", "-", "-"],
        ]
        self.assertEqual(results, expected)

    def test_without_open_mpi_its_target_is_not_judged(self) -> None:
        results = self.results(self.job(report.WEFT, [10, 1000, 20, 5, 950]))
        self.assertEqual([result[-1] for result in results], ["not run", "met", "-"])


if __name__ == "__main__":
    unittest.main()

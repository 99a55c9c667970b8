"""Spawning, ports and names."""

import os
import socket
import unittest

from jobs import KILLED, PROGRAMS, JobTest, Process, in_each_layout


class Spawning(JobTest):
    @in_each_layout
    def test_children_spawn_children(self, **layout):
        self.assert_success(self.start(3, "spawn", 2, 4, **layout), ["together 5", "together 6"])

    def test_a_program_with_no_launcher_spawns(self):
        self.assert_success(self.keep(Process([PROGRAMS, "spawn", 3])), ["together 4"])

    def test_each_program_gets_its_arguments_and_its_folder(self):
        host = socket.gethostname()
        expected = [f"0|0|{host}|{os.getcwd()}|:|-n|$(true) 'a b'|"]
        expected += [f"{rank}|1|{host}|{self.folder}" for rank in (1, 2)]
        self.assert_success(self.start(2, "spawn-two-programs", "wdir", self.folder), expected)

    def test_a_failure_to_start_is_an_error_in_all_parents_who_go_on(self):
        for command in ("no such program", "false", "true"):
            with self.subTest(command):
                job = self.run_job(3, "spawn-in-vain", command)
                self.assertEqual(job.code, 0, job)
                self.assertEqual(sum(f"cannot start '{command}'" in line for line in job.lines), 3, job)

    @in_each_layout
    def test_a_failure_on_either_side_ends_both(self, **layout):
        for side in ("parent", "child"):
            with self.subTest(side):
                self.assertEqual(self.run_job(2, "fail-in-family", side, "abort", **layout).code, 7)
                job = self.run_job(2, "fail-in-family", side, "die", **layout)
                self.assertIn(job.code, (1, KILLED), job)
                self.assertRegex(job.errors, r"rank 1\b")

    @in_each_layout
    def test_survivors_spawn_a_replacement(self, **layout):
        job = self.run_job(4, "replace-a-rank", **layout)
        self.assertEqual((job.code, job.lines), (0, ["together 4"] * 4), job)


class Ports(JobTest):
    @in_each_layout
    def test_a_server_takes_jobs_that_knock_at_once_in_turn(self, **layout):
        server = self.start(3, "serve", 3, "a service", **layout)
        port = server.read_line()
        clients = {ranks: self.start(ranks, "connect", "port", port, **layout) for ranks in (1, 2, 4)}
        for ranks, client in clients.items():
            self.assert_success(client, [f"together {3 + ranks}"])
        self.assert_success(server)

    def test_jobs_share_names_through_a_folder_and_leave_it_empty(self):
        name, settings = "../a $name", {"WEFT_NAMES_FOLDER": str(self.folder)}
        self.assert_one_message(self.start(1, "connect", "name", name, **settings), 1, "MPI_ERR_NAME")
        server = self.start(1, "serve", 1, name, **settings)
        server.read_line()
        self.assert_success(self.start(2, "connect", "name", name, **settings), ["together 3"])
        self.assert_success(server)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_port_that_is_wrong_or_gone_is_an_error(self):
        server = self.start(1, "serve", 0, "a service")
        port = server.read_line()
        self.assert_success(server)
        for name in (port, port[:-9], "nonsense", ""):
            with self.subTest(name):
                self.assert_one_message(self.start(2, "connect", "port", name), 1, "MPI_ERR_PORT")

    def test_two_programs_join_over_their_socket(self):
        programs = []
        for end, place in zip(socket.socketpair(), ("first", "second")):
            with end:
                command = [PROGRAMS, "join-over-socket", end.fileno(), place]
                programs.append(self.keep(Process(command, pass_fds=[end.fileno()])))
        for program in programs:
            self.assert_success(program, ["together 2"])


if __name__ == "__main__":
    unittest.main()

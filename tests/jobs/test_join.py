"""Jobs that 'weft join' makes one."""

import contextlib
import socket
import struct
import threading
import unittest

from jobs import KILLED, JobTest, Server

MOST_TAG = 2**31 - 1


class Joining(JobTest):
    def serve(self, clients, *flags):
        return self.keep(Server(clients, self.folder, *flags))

    def start_all(self, server, sizes, *program, **settings):
        """The last client starts first."""
        places = reversed(list(enumerate(sizes)))
        return [
            self.start(size, *program, flags=server.flags_for(client), **settings) for client, size in places
        ][::-1]


class OneWorld(Joining):
    def test_ranks_follow_the_clients_and_the_smallest_terms_hold(self):
        server = self.serve(2)
        second = self.start(3, "show-place", flags=server.flags_for(1), WEFT_JOIN_TAG_BOUND="40000")
        first = self.start(
            2,
            "show-place",
            flags=server.flags_for(0),
            WEFT_JOIN_TAG_BOUND="50000",
            WEFT_JOIN_PACKET_BYTES="4K",
        )
        self.assert_success(first, [f"rank {rank} of 5: 0 2 0 2 40000" for rank in (0, 1)])
        self.assert_success(second, [f"rank {rank} of 5: 1 2 1 2 40000" for rank in (2, 3, 4)])
        self.assertEqual(server.finish().code, 0, server)
        self.assertRegex(server.errors, "5 ranks.*WEFT_JOIN_PACKET_BYTES=4.*WEFT_JOIN_SHORT_BYTES=1")
        self.assertEqual(server.key.stat().st_mode & 0o777, 0o600)

    def test_a_client_may_have_several_hosts(self):
        first, second = self.start_all(self.serve(2), [4, 1], "show-place", WEFT_RANKS_PER_NODE="2")
        self.assert_success(first, [f"rank {rank} of 5: 0 2 {rank // 2} 3 {MOST_TAG}" for rank in range(4)])
        self.assert_success(second, [f"rank 4 of 5: 1 2 2 3 {MOST_TAG}"])

    def test_a_job_by_itself_is_one_client(self):
        self.assert_success(
            self.start(2, "show-place"), [f"rank {rank} of 2: 0 1 0 1 {MOST_TAG}" for rank in (0, 1)]
        )

    def test_each_byte_crosses_to_another_client_once(self):
        for sizes in ([3, 3], [2, 3, 2], [2] * 6):
            others, ranks = len(sizes) - 1, sum(sizes)
            least = {"bcast": others, "ibcast": others, "reduce": others, "allreduce": 2 * others}
            least.update(allgather=ranks * others, gather=ranks - sizes[-1])
            clients = self.start_all(self.serve(len(sizes)), sizes, "count-crossings")
            for client in clients:
                self.assert_success(client)
            crossings = {name: float(count) for name, count in map(str.split, clients[0].lines)}
            for name, count in least.items():
                with self.subTest(name, sizes=sizes):
                    self.assertAlmostEqual(crossings[name], count, delta=0.05 * count)

    def test_a_joined_job_spawns(self):
        first, second = self.start_all(self.serve(2), [2, 1], "spawn", 2)
        self.assert_success(first, ["together 5"])
        self.assert_success(second, [])


class Failures(Joining):
    def test_an_abort_reaches_every_client_with_its_code(self):
        server = self.serve(3)
        for client in self.start_all(server, [1, 2, 2], "die", "abort"):
            self.assert_one_message(client, 7, "rank 1.*MPI_Abort")
        self.assertEqual(server.finish().code, 1)

    def test_a_death_ends_every_client(self):
        first, second = self.start_all(self.serve(2), [2, 3], "die", "amid")
        self.assert_one_message(first, KILLED, r"rank 1\b")
        self.assert_one_message(second, 1, r"rank 1\b")

    def test_the_others_outlive_a_whole_client_and_the_server(self):
        first, second = self.start_all(self.serve(2), [2, 3], "shrink-in-rounds", 2)
        self.assert_success(second, ["one of 3"] * 3)
        self.assertEqual(first.finish().lines, [])

    def test_a_disagreement_between_clients_shows_both_calls(self):
        for client in self.start_all(self.serve(2), [1, 1], "disagree", "max", "sum", 4, 0):
            self.assert_one_message(client, 1, r"\(max\).*\(sum\)|\(sum\).*\(max\)")


def frame(kind, body):
    return struct.pack("<IB", len(body), kind) + body


class Tap:
    """Stands between one client and the server. It keeps what passes, and may change the client's hello."""

    def __init__(self, server, change_hello=lambda hello: hello):
        self.heard = b""
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.port = int(server.address.rpartition(":")[2])
        threading.Thread(target=self.relay, args=[change_hello], daemon=True).start()

    def relay(self, change_hello):
        with self.listener, self.listener.accept()[0] as client:
            length, kind = struct.unpack("<IB", client.recv(5, socket.MSG_WAITALL))
            self.hello = frame(kind, change_hello(client.recv(length, socket.MSG_WAITALL)))
            with socket.create_connection(("127.0.0.1", self.port)) as server:
                server.sendall(self.hello)
                threading.Thread(target=self.copy, args=[client, server, True], daemon=True).start()
                self.copy(server, client, False)

    def copy(self, source, target, is_clients):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.heard += data if is_clients else b""
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


class Refusals(Joining):
    def start_through(self, tap, server):
        return self.start(2, "show-place", flags=["--join", tap.address, *server.flags_for(0)[2:]])

    def assert_still_serves(self, server):
        self.assert_success(self.start(1, "show-place", flags=server.flags_for(0)))
        self.assertEqual(server.finish().code, 0, server)

    def test_a_wrong_key(self):
        server = self.serve(1)
        wrong = self.folder / "wrong"
        wrong.touch(mode=0o600)
        for text, cause in (("another key of some length", "different keys"), ("short", "16")):
            wrong.write_text(text)
            self.assert_one_message(self.start(2, "show-place", flags=server.flags_for(0, wrong)), 1, cause)
        wrong.write_bytes(server.key.read_bytes())
        wrong.chmod(0o644)
        self.assert_one_message(self.start(2, "show-place", flags=server.flags_for(0, wrong)), 1, "chmod")
        self.assert_still_serves(server)

    def test_another_version_or_byte_order(self):
        server = self.serve(1)
        changes = {
            "byte order": lambda hello: hello[:8] + hello[8:12][::-1] + hello[12:],
            "version": lambda hello: hello[:12] + struct.pack("=II", 900, 901) + hello[20:],
        }
        for cause, change in changes.items():
            self.assert_one_message(self.start_through(Tap(server, change), server), 1, cause)
        self.assert_still_serves(server)

    def test_the_key_never_travels_and_a_recording_is_worth_nothing(self):
        server = self.serve(1)
        tap = Tap(server)
        self.assert_success(self.start_through(tap, server))
        key = server.key.read_bytes().strip()
        self.assertGreater(len(tap.heard), 100)
        self.assertFalse(key[:16] in tap.hello + tap.heard or bytes.fromhex(key.decode())[:8] in tap.heard)

        server = self.serve(1)
        with socket.create_connection(("127.0.0.1", int(server.address.rpartition(":")[2]))) as replay:
            replay.sendall(tap.hello + tap.heard)
            self.assertIn("different keys", server.read_line("stderr"))
        self.assert_still_serves(server)

    def test_a_number_that_is_taken_or_too_large(self):
        server = self.serve(2)
        first = self.start(1, "show-place", flags=server.flags_for(0))
        while "client 0 has come" not in server.read_line("stderr"):
            pass
        self.assert_one_message(self.start(2, "show-place", flags=server.flags_for(0)), 1, "client 0 already")
        self.assert_one_message(
            self.start(2, "show-place", flags=server.flags_for(2)), 1, "clients are 0 to 1"
        )
        self.assert_success(self.start(1, "show-place", flags=server.flags_for(1)))
        self.assert_success(first)

    def test_a_missing_client_and_then_a_missing_server(self):
        server = self.serve(3, "--timeout", 3)
        present = self.start(2, "show-place", flags=server.flags_for(1))
        self.assert_one_message(present, 1, "clients 0, 2 did not come within 3 s")
        self.assertEqual(server.finish().code, 1)
        self.assert_one_message(
            self.start(2, "show-place", flags=server.flags_for(0)), 1, "cannot join.*refused"
        )


if __name__ == "__main__":
    unittest.main()

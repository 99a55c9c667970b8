"""A program that was built for MPICH runs on Weft across two nodes, whichever launcher starts it."""

import os
import shlex
import subprocess
import unittest
from pathlib import Path

import changes
import nodes

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["BUILD_FOLDER"])
PEERS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft/peers"
MPIEXEC = BUILD / "bin/mpiexec"
WHERE = nodes.FOLDER / "where"
# Without Weft's mpiexec, each rank needs the variables that redirect its MPI.
EXPORTS = shlex.split(subprocess.check_output([BUILD / "bin/weft", "info", "--env"], text=True))
REDIRECTED = ["env", *(word for word in EXPORTS if word != "export"), WHERE]


def setUpModule():
    nodes.make_nodes()
    mpich = PEERS / "mpich"
    libraries = [f"-L{mpich}/lib", f"-Wl,-rpath,{mpich}/lib", "-lmpi"]
    subprocess.run(["cc", HERE / "where.c", "-o", WHERE, f"-I{mpich}/include", *libraries], check=True)
    changes.build_programs()


class Jobs(changes.Changes):
    """What holds under every engine."""

    before = ()
    environment = None

    def call(self, *command, text="", **environment):
        result = subprocess.run(
            ["timeout", "60", *self.before, *command],
            cwd=nodes.FOLDER,
            env={**os.environ, **(self.environment or {}), **environment},
            input=text,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertNotEqual(result.returncode, 124, result)
        return result

    def lines(self, *command, **options):
        result = self.call(*command, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return sorted(result.stdout.splitlines())

    def assert_runs_on(self, hosts, *command, programs=None):
        expected = [
            f"Weft: rank {rank} of {len(hosts)} on {host} among {hosts.count(host)}"
            for rank, host in enumerate(hosts)
        ]
        lines = [line.split(", program ") for line in self.lines(*command)]
        self.assertEqual([place for place, _ in lines], expected)
        if programs:
            self.assertEqual([int(number) for _, number in lines], programs)

    def test_ranks_go_where_the_flags_say(self):
        (nodes.FOLDER / "hostfile").write_bytes(b"\xef\xbb\xbf# both\r\nb slots=1\r\n\r\na:2\r\n")
        self.assert_runs_on("baa", MPIEXEC, "-hostfile", "hostfile", "./where")
        self.assert_runs_on("aabb", MPIEXEC, "-hosts", "a,b", "-ppn", "2", WHERE)
        self.assert_runs_on("ababa", MPIEXEC, "-H", "a:4,b:4", "--map-by", "node", "-np", "5", WHERE)

    def test_programs_share_one_world(self):
        command = [MPIEXEC, "-H", "a:2,b:2", WHERE, ":", "-n", "3", WHERE]
        self.assert_runs_on("aabb", *command, programs=[0, 1, 1, 1])

    def test_words_variables_and_input_arrive_untouched(self):
        show = [
            "sh",
            "-c",
            'echo "$OMPI_COMM_WORLD_RANK $MV2_COMM_WORLD_LOCAL_RANK/$MPI_LOCALNRANKS $A|$B|$0|$1"',
        ]
        command = [
            MPIEXEC,
            "-H",
            "a,b:2",
            "-x",
            "B=it's $B",
            *show,
            "x : 'y'",
            "",
            ":",
            "-n",
            "2",
            *show,
            "-n",
            "*",
        ]
        expected = ["0 0/1 a \"b\"|it's $B|x : 'y'|", '1 0/2 a "b"||-n|*', '2 1/2 a "b"||-n|*']
        self.assertEqual(self.lines(*command, A='a "b"'), expected)
        self.assertEqual(
            self.lines(MPIEXEC, "-H", "a,b", "head", "-n1", ":", "true", text="typed\n"), ["typed"]
        )

    def test_ranks_of_a_node_get_their_shares(self):
        show = ["grep", "Cpus_allowed_list", "/proc/self/status"]
        here = self.lines(MPIEXEC, "--engine", "own", "-n", "2", *show)
        self.assertEqual(self.lines(MPIEXEC, "-H", "a:2,b:2", *show), sorted(here * 2))

    def test_a_rank_may_start_programs_and_jobs_of_its_own(self):
        lines = self.lines(
            MPIEXEC, "-H", "a,b", WHERE, f"{WHERE} && {shlex.quote(str(MPIEXEC))} -n 3 {WHERE}"
        )
        self.assertEqual(sorted(line.split()[4] for line in lines), list("122333"))

    def test_a_failure_ends_the_job_and_leaves_no_process(self):
        self.assertNotEqual(self.call(MPIEXEC, "-H", "a:2,b:2", WHERE, "die").returncode, 0)
        aborted = self.call(MPIEXEC, "-H", "a:2,b:2", WHERE, "abort")
        self.assertIn(aborted.returncode, self.codes_of_an_abort)
        missing = self.call(MPIEXEC, "-H", "a,b", WHERE, ":", "no-such")
        self.assertIn("rank 1: cannot run 'no-such': no such program", missing.stderr)
        self.assertEqual(self.call(MPIEXEC, "-H", "a,b", "--timeout=1", WHERE, "sleep 100").returncode, 110)
        nodes.shell("timeout 10 sh -c 'while pgrep -x where >/dev/null; do sleep 0.1; done'")


class Hydra(Jobs, unittest.TestCase):
    environment = {"PATH": f"{PEERS}/mpich/bin:/usr/bin"}
    codes_of_an_abort = (7,)

    def test_it_starts_a_job_itself(self):
        self.assert_runs_on("aab", "mpiexec.hydra", "-hosts", "a:2,b:1", *REDIRECTED)


class OpenMpi(Jobs, unittest.TestCase):
    environment = {"PATH": f"{nodes.FOLDER}/no-hydra"}
    codes_of_an_abort = (7,)
    mpirun = (PEERS / "openmpi/bin/mpirun", "--allow-run-as-root", "--bind-to", "none")

    @classmethod
    def setUpClass(cls):
        """Debian's MPICH or Open MPI may be installed too."""
        folder = Path(cls.environment["PATH"])
        folder.mkdir()
        for program in Path("/usr/bin").iterdir():
            if not program.name.startswith(("mpi", "ompi")):
                (folder / program.name).symlink_to(program)
        cls.environment = {"PATH": f"{PEERS}/openmpi/bin:{folder}"}

    def test_it_starts_a_job_itself(self):
        command = [*self.mpirun, "-H", "a:2,b:1", "-n", "1", *REDIRECTED, ":", "-n", "2", *REDIRECTED]
        self.assert_runs_on("aab", *command, programs=[0, 1, 1])

    def test_wefts_declarations_are_those_of_libpmix(self):
        flags = subprocess.check_output(["pkg-config", "--cflags", "pmix"], text=True).split()
        check = ["c++", "-std=c++20", "-fsyntax-only", f"-I{HERE.parents[1]}", HERE / "pmix_abi_check.cpp"]
        subprocess.run([*check, *flags], check=True)


class Slurm(Jobs, unittest.TestCase):
    before = ("salloc", "--quiet", "--nodes=2", "--ntasks=8")
    codes_of_an_abort = (7, 128 + 9, 128 + 15)  # srun gives the highest of its tasks'

    @classmethod
    def setUpClass(cls):
        nodes.start_slurm()

    def test_it_starts_a_job_itself(self):
        for interface in ("pmi2", "pmix"):
            self.assert_runs_on(
                "aabb", "srun", f"--mpi={interface}", "-n4", "--ntasks-per-node=2", *REDIRECTED
            )

    def test_without_an_interface_the_ranks_do_not_run_alone(self):
        self.assertIn("offers no PMI-1 or PMIx", self.call("srun", "-n2", *REDIRECTED).stderr)

    def test_the_allocation_gives_the_hosts(self):
        self.assert_runs_on("aaaabbbb", MPIEXEC, WHERE)
        self.assert_runs_on("aabb", MPIEXEC, "-ppn", "2", WHERE)
        self.assert_runs_on("aaa", MPIEXEC, "-ppn", "3", "-n", "3", WHERE)
        self.assert_runs_on("aaab", MPIEXEC, "-ppn", "3", "-n", "4", WHERE)
        self.assert_runs_on("abab", MPIEXEC, "--map-by", "node", "-n", "4", WHERE)
        self.assert_runs_on("aaaaabbbbb", MPIEXEC, "--oversubscribe", "-n", "10", WHERE)

    def test_it_works_from_a_shell_that_is_a_step(self):
        self.assert_runs_on("aabb", "srun", "-N1", "-n1", MPIEXEC, "-H", "a:2,b:2", WHERE)

"""scripts/setup on made-up machines, where every installer is a stand-in that only keeps a log."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SETUP = Path(__file__).resolve().parents[2] / "scripts" / "setup"
REAL_PROGRAMS = (
    "bash",
    "cat",
    "dirname",
    "env",
    "flock",
    "grep",
    "head",
    "mkdir",
    "realpath",
    "rm",
    "sed",
    "tail",
    "touch",
)

# The compiler finds the libraries' headers once an installer has run.
COMPILER = (
    'if grep -q __has_include; then [[ -e "$HOME/system" || -e "$HOME/.cache/weft/deps/conda-meta" ]]; fi'
)
LOG = 'echo "${0##*/} $*" >>"$HOME/log"'
CONDA = f'{LOG}; mkdir -p "$4/conda-meta"'
APT = f'{LOG}; if [[ $1 == install ]]; then touch "$HOME/system"; fi'


class Setup(unittest.TestCase):
    def setUp(self) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="weft setup "))
        self.addCleanup(shutil.rmtree, self.home)
        self.deps = self.home / ".cache/weft/deps"
        self.bin = self.home / "bin"
        self.bin.mkdir()
        for name in REAL_PROGRAMS:
            (self.bin / name).symlink_to(shutil.which(name) or name)
        self.provide("c++", COMPILER)
        self.provide("cmake", "echo cmake version 3.22.1")
        self.provide("id", "echo 0")
        for name in ("make", "python3", "gfortran"):
            self.provide(name, "true")

    def provide(self, name: str, body: str) -> None:
        (self.bin / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (self.bin / name).chmod(0o755)

    def provide_apt(self) -> None:
        self.provide("apt-get", APT)
        self.provide("dpkg", LOG)

    def run_setup(self, *parts: str, exit_code: int = 0, **variables: str) -> str:
        result = subprocess.run(
            [SETUP, *parts],
            env={"HOME": str(self.home), "PATH": str(self.bin), **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        self.assertEqual(result.returncode, exit_code, result.stderr)
        return result.stdout + result.stderr

    def log(self) -> list[str]:
        path = self.home / "log"
        return path.read_text().splitlines() if path.exists() else []

    def test_conda_is_preferred_and_a_second_run_is_silent(self) -> None:
        self.provide("micromamba", CONDA)
        self.provide_apt()
        self.assertIn("installing libhwloc ucx from conda-forge", self.run_setup("build"))
        self.assertEqual(self.run_setup("build"), "")
        create = f"micromamba create --yes --prefix {self.deps} --override-channels -c conda-forge"
        self.assertEqual(self.log(), [f"{create} libhwloc ucx"])

    def test_apt_serves_without_conda(self) -> None:
        self.provide_apt()
        self.run_setup()
        self.assertRegex(
            self.log()[-1], "^apt-get install .* libhwloc-dev libucx-dev libgtest-dev libgmock-dev$"
        )

    def test_sudo_is_used_where_it_works(self) -> None:
        self.provide_apt()
        self.provide("id", "echo 1000")
        self.provide("sudo", LOG)
        self.run_setup("build")
        self.assertRegex(self.log()[-1], "^sudo .*apt-get install .*libucx-dev$")

    def test_without_root_it_says_what_to_run(self) -> None:
        self.provide_apt()
        self.provide("id", "echo 1000")
        self.assertIn("sudo apt-get install libhwloc-dev libucx-dev", self.run_setup("build", exit_code=1))
        self.assertEqual(self.log(), [])

    def test_when_forbidden_it_says_what_to_run(self) -> None:
        self.provide_apt()
        self.assertIn("sudo apt-get install libhwloc-dev", self.run_setup(exit_code=1, NO_INSTALL="1"))
        self.provide("conda", CONDA)
        self.assertRegex(self.run_setup(exit_code=1, NO_INSTALL="1"), "conda create .* libhwloc ucx")
        self.assertEqual(self.log(), [])

    def test_an_interrupted_install_is_done_again(self) -> None:
        self.provide("micromamba", f'{CONDA}; touch "$4/half"; kill -KILL $PPID')
        self.run_setup(exit_code=-9)
        self.provide("micromamba", CONDA)
        self.assertIn("discarding the unfinished install", self.run_setup())
        self.assertEqual([path.name for path in self.deps.iterdir()], ["conda-meta"])

    def test_a_failed_addition_shows_the_cause_and_keeps_what_worked(self) -> None:
        (self.deps / "conda-meta").mkdir(parents=True)
        self.provide("c++", "! grep -q gmock")
        self.provide("micromamba", "echo no network; exit 1")
        self.assertIn("no network", self.run_setup("test", exit_code=1))
        self.assertEqual(self.run_setup("build"), "")
        self.assertTrue(self.deps.exists())

    def test_a_cmake_that_stays_too_old_is_an_error(self) -> None:
        self.provide_apt()
        self.provide("cmake", "echo cmake version 3.16.3")
        self.assertIn("CMake is older than 3.22", self.run_setup(exit_code=1))

    def test_peers_need_conda(self) -> None:
        self.provide_apt()
        self.assertIn("impi_rt must come from conda-forge", self.run_setup("impi", exit_code=1))

    def test_an_unknown_part_is_named(self) -> None:
        self.assertIn("unknown part 'tset'", self.run_setup("tset", exit_code=1))


if __name__ == "__main__":
    unittest.main()

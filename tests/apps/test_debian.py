"""Debian's programs give on Weft what they give on Debian's MPI."""

import itertools
import re
import subprocess
from pathlib import Path

from launchers import BUILD, WEFT, Application, hydra, open_mpi

OPEN_MPI = open_mpi("mpiexec.openmpi", "vader")
MPICH = hydra("mpiexec.mpich")

CRYSTAL = """
lattice fcc 0.85
region cell block 0 9 0 9 0 9
create_box 2 cell
create_atoms 1 box
mass * 1
atom_modify sort 0 0
set type 1 type/fraction 2 0.3 71
velocity all create 1.6 4099 loop geom
pair_style lj/cut 2.6
pair_coeff * * 1 1
pair_coeff 2 2 0.7 0.95
fix motion all nve
thermo_style custom step temp pe press
thermo_modify format float %.14g
thermo 20
run 100
"""

ARGON = {
    "argon.mdp": "nsteps=100\ndt=0.004\nnstenergy=20\nnstcalcenergy=20\nnstlog=20\n"
    "gen-vel=yes\ngen-temp=90\ngen-seed=7\n",
    "argon.top": "[defaults]\n1 2\n[atomtypes]\nAR 18 39.948 0 A 0.34 0.996\n[moleculetype]\nAR 1\n"
    "[atoms]\n1 AR 1 AR AR 1 0\n[system]\nargon\n[molecules]\nAR 4096\n",
}

AUTOCONF = """
AC_INIT([probe], [1])
AC_PROG_CC([mpicc])
AC_CHECK_HEADER([mpi.h], [], [AC_MSG_ERROR([no header])])
AC_SEARCH_LIBS([MPI_Init], [mpi], [], [AC_MSG_ERROR([no library])])
AC_RUN_IFELSE(
  [AC_LANG_PROGRAM([[#include <mpi.h>]], [[
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Init(0, 0);
    MPI_Get_library_version(text, &length);
    return MPI_Finalize() || text[0] != 'W';]])],
  [], [AC_MSG_ERROR([not Weft])])
AC_OUTPUT
"""


def argon_lattice():
    lines = ["argon", "4096"]
    for number, place in enumerate(itertools.product(range(16), repeat=3), 1):
        lines.append(f"{number:5}AR      AR{number:5}" + "".join(f"{0.37 * step:8.3f}" for step in place))
    return "\n".join([*lines, "5.92 5.92 5.92", ""])


def numbers_in(lines):
    return [float(word) for line in lines for word in line.split()]


class Debian(Application):
    def test_lammps(self):
        def thermodynamics(run):
            self.assertRegex(run.output, r"on 4 procs for 100 steps with 2916 atoms")
            return numbers_in(re.findall(r"(?s)\nStep Temp[^\n]*\n(.*)\nLoop time", run.output))

        runs = self.on_both(OPEN_MPI, 4, "lmp", "-in", "crystal", files={"crystal": CRYSTAL})
        self.assert_close(*map(thermodynamics, runs), 1e-10)

    def test_gromacs(self):
        def energies(run):
            log = (run.folder / "md.log").read_text()
            self.assertIn("Using 2 MPI processes", log)
            return numbers_in(re.findall(r"Total Energy.*\n(.*)", log))

        files = {**ARGON, "argon.gro": argon_lattice()}
        prepare = ["gmx_mpi", "grompp", "-f", "argon.mdp", "-p", "argon.top", "-c", "argon.gro"]
        system = self.launch(WEFT, 1, *prepare, files=files).folder / "topol.tpr"
        runs = self.on_both(OPEN_MPI, 2, "gmx_mpi", "mdrun", "-s", system, "-reprod", "-ntomp", "1")
        self.assert_close(*map(energies, runs), 1e-5)

    def test_hpcc(self):
        def verdicts(run):
            report = (run.folder / "hpccoutf.txt").read_text()
            self.assertNotIn("FAILED", report)
            summary = dict(re.findall(r"(?m)^(\w+)=(.*)$", report))
            self.assertEqual([summary["Success"], summary["CommWorldProcs"]], ["1", "4"])
            checks = (
                "HPL_RnormI",
                "HPL_Xnorm1",
                "PTRANS_residual",
                "MPIRandomAccess_Errors",
                "MPIFFT_maxErr",
            )
            return [float(summary[name]) for name in checks]

        example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
        runs = self.on_both(OPEN_MPI, 4, "hpcc", files={"hpccinf.txt": example})
        self.assert_close(*map(verdicts, runs), 1e-9)

    def test_netpipe(self):
        def checked_sizes(run):
            self.assertEqual(sorted(re.findall(r"(?m)^(\d): \S+$", run.output)), ["0", "1"])
            self.assertNotIn("failed", run.output)
            return re.findall(r"(\d+) bytes +\d+ times --> +Integrity check passed", run.output)

        runs = self.on_both(MPICH, 2, "NPmpich2", "-i", "-n", "20", "-u", "4194304")
        ours, theirs = map(checked_sizes, runs)
        self.assertGreater(len(ours), 30)
        self.assertEqual(ours, theirs)

    def test_autoconf_finds_weft(self):
        folder = self.new_folder()
        (folder / "configure.ac").write_text(AUTOCONF)
        script = ["sh", "-c", 'autoconf && PATH="$0:$PATH" ./configure', BUILD / "bin"]
        result = subprocess.run(script, cwd=folder, capture_output=True, text=True, timeout=120, check=False)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)

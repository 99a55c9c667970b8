"""mpi4py, h5py and petsc4py give on Weft what they give on their own MPI."""

import json

from launchers import CACHE, PROGRAMS, Application, hydra, open_mpi

RANKS = 3
CONDA = {
    "mpich": hydra(CACHE / "apps/mpich/bin/mpiexec"),
    "openmpi": open_mpi(CACHE / "apps/openmpi/bin/mpiexec", "sm"),
}


class Python(Application):
    def results(self, own, python, program, **options):
        runs = self.on_both(own, RANKS, python, "-B", "-m", "mpi4py", PROGRAMS / program, **options)
        results = [json.loads((run.folder / "result.json").read_text()) for run in runs]
        self.assertEqual([result["ranks"] for result in results], [RANKS, RANKS])
        return results


class PyPi(Python):
    def test_mpi4py(self):
        # The wheel has a module for each of these two ABIs, and asks the library which one to import.
        for own, library in (
            (hydra(CACHE / "peers/mpich/bin/mpiexec"), "mpich/lib/libmpi.so.12"),
            (open_mpi(CACHE / "peers/openmpi/bin/mpiexec", "sm"), "openmpi/lib/libmpi.so.40"),
        ):
            with self.subTest(library):
                environment = {"MPI4PY_LIBMPI": str(CACHE / "peers" / library)}
                python = CACHE / "apps/pypi/bin/python"
                self.assertEqual(*self.results(own, python, "tour.py", environment=environment))


class Conda(Python):
    def results_of(self, build, program):
        return self.results(CONDA[build], CACHE / "apps" / build / "bin/python", program)

    def test_mpi4py(self):
        for build in CONDA:
            with self.subTest(build):
                self.assertEqual(*self.results_of(build, "tour.py"))

    def test_h5py_on_parallel_hdf5(self):
        for build in CONDA:
            with self.subTest(build):
                self.assertEqual(*self.results_of(build, "datasets.py"))

    def test_petsc4py_with_mumps(self):
        for build in CONDA:
            with self.subTest(build):
                ours, theirs = self.results_of(build, "poisson.py")
                self.assertEqual(ours["iterations"], theirs["iterations"])
                self.assert_close(ours["norms"], theirs["norms"], 1e-10)

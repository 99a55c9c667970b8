"""CUDA-aware Open MPI, which knows nothing of the simulator, gives right answers on it."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SKIPPED = 77
OPEN_MPI = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft/peers/openmpi"
RANKS = 3

# conda-forge's build has its CUDA support off by default.
COMMON = {"opal_cuda_support": "1", "coll": "^ucc", "osc": "^ucx"}
UCX = {"pml": "ucx", "btl": "self", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
# The first makes it an error if UCX cannot patch the driver.
ENVIRONMENT = {"UCX_RCACHE_ENABLE": "y", "UCX_NET_DEVICES": "lo", "UCX_LOG_LEVEL": "warn"}


class OpenMpi(unittest.TestCase):
    program: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.program = Path(folder.name) / "job"
        source = Path(__file__).with_name("open_mpi_job.c")
        headers = [f"-I{OPEN_MPI / 'include'}", f"-I{os.environ['CUDA_HEADERS']}"]
        libraries = [str(OPEN_MPI / "lib/libmpi.so"), os.environ["CUDA_RUNTIME"]]
        link = f"-Wl,--allow-shlib-undefined,-rpath,{OPEN_MPI / 'lib'}"
        subprocess.run([os.environ["CC"], *headers, source, *libraries, link, "-o", cls.program], check=True)

    def check(self, parameters: dict[str, str], transports: str = "all") -> None:
        simulator = [os.environ["GPUSIM"], "--devices", str(RANKS)]
        launcher = [str(OPEN_MPI / "bin/mpiexec"), "--allow-run-as-root", "--oversubscribe", "-n", str(RANKS)]
        settings = {f"OMPI_MCA_{name}": value for name, value in {**COMMON, **parameters}.items()}
        result = subprocess.run(
            [*simulator, *launcher, str(self.program)],
            env={**os.environ, **ENVIRONMENT, **settings, "UCX_TLS": transports},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=90,
            check=False,
        )
        self.assertEqual((result.returncode, result.stdout), (0, "right\n" * RANKS))

    def test_over_ucx_with_ipc(self) -> None:
        self.check(UCX, "self,posix,cuda_copy,cuda_ipc")

    def test_over_ucx_through_the_host(self) -> None:
        self.check(UCX, "self,tcp,cuda_copy")

    def test_over_smcuda(self) -> None:
        self.check({"pml": "ob1", "btl": "self,smcuda"})


if __name__ == "__main__":
    if not (OPEN_MPI / "lib/openmpi/mca_accelerator_cuda.so").exists():
        print(f"skipped: no CUDA-aware Open MPI is in {OPEN_MPI}")
        sys.exit(SKIPPED)
    unittest.main()

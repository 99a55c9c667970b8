"""What CUDA's compilers make of weft/device.cuh, given only the headers that are installed."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Union

from from_python import INCLUDE, compile_to_ptx

SOURCE = Path(__file__).with_name("lean_kernels.cu")
KERNELS = set(re.findall(r"^KERNEL (\w+)", SOURCE.read_text(), re.MULTILINE))
CONTROL = "needs_a_stack"
FRAME = re.compile(r"properties for (\S+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes")


class Compilers(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        shutil.copytree(INCLUDE / "weft", self.scratch / "weft")

    def run_tool(self, name: str, *arguments: Union[str, Path]) -> str:
        tool = Path(os.environ["NVCC"]).resolve().with_name(name)
        result = subprocess.run([tool, *arguments], capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stderr

    def test_kernels_have_no_spills_and_no_stack(self) -> None:
        ptx = self.scratch / "kernels.ptx"
        options = ["-std=c++17", "-ptx", "-arch=compute_80", "-Werror=all-warnings", f"-I{self.scratch}"]
        self.run_tool("nvcc", *options, SOURCE, "-o", ptx)
        for architecture in ("sm_80", "sm_90"):
            with self.subTest(architecture):
                report = self.run_tool(
                    "ptxas", "-v", f"-arch={architecture}", ptx, "-o", self.scratch / "out"
                )
                frames = FRAME.findall(report)
                self.assertLessEqual(KERNELS, {name for name, *_ in frames}, report)
                self.assertEqual([name for name, *sizes in frames if any(map(int, sizes))], [CONTROL], report)

    @unittest.skipUnless("NVRTC_LIBRARY" in os.environ, "the toolkit has no NVRTC")
    def test_nvrtc_compiles_them_with_cooperative_groups(self) -> None:
        toolkit = Path(os.environ["CUDA_INCLUDE"])
        ptx = compile_to_ptx(SOURCE.read_bytes(), [self.scratch, toolkit, toolkit / "cccl"])
        self.assertEqual(set(re.findall(r"\.entry (\w+)", ptx.decode())), KERNELS)


if __name__ == "__main__":
    unittest.main()

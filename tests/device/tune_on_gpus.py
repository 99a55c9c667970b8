"""Has `weft tune --gpu` write a file, and jobs follow it.

It takes a build folder, and needs two GPUs and NCCL.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAMS = Path(sys.argv[1])


def run(*command: str, succeeds: bool = True, **settings: str) -> str:
    outcome = subprocess.run(
        [str(PROGRAMS / command[0]), *command[1:]],
        env={**os.environ, **settings},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert (outcome.returncode == 0) == succeeds, outcome.stdout
    return outcome.stdout


def check_tuning(path: Path) -> None:
    tune = ("bin/weft", "tune", "--gpu", "-n", "2", "--largest", "8", str(path))
    job = ("bin/mpiexec", "-n", "2", str(PROGRAMS / "tests/bin/gpu_scenarios"))

    refusal = run(*tune, succeeds=False, WEFT_NCCL="off")
    assert "WEFT_NCCL is off" in refusal and "nothing to choose" in refusal and not path.exists(), refusal

    table = run(*tune)
    assert "alltoall" in table and "scan" not in table, table
    version, processor, gpu = path.read_text().splitlines()[:3]
    assert gpu.startswith("gpu ") and gpu[4:] in table, gpu

    rules = ["2 1 stream-allreduce 1000 nccl", "2 1 stream-allreduce 2000 default", "end"]
    path.write_text("\n".join([version, processor, gpu, *rules]))
    run(*job, "RulesChooseNcclBySize", WEFT_TUNING_FILE=str(path))

    path.write_text("\n".join([version, processor, "gpu Another GPU", *rules]))
    run(*job, "RulesFromAnotherGpuAreRefused", WEFT_TUNING_FILE=str(path))
    refusal = run(*tune, succeeds=False)
    assert "line 3: its rules for streams were measured on 'Another GPU'" in refusal, refusal


with tempfile.TemporaryDirectory() as folder:
    check_tuning(Path(folder) / "weft.tuning")

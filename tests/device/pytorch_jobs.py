"""The jobs of the PyTorch backend on real cards. scripts/test-pytorch has their twins on the simulator."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu_machine import Job

ROOT = Path(__file__).resolve().parents[2]
TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2")
SWEEP = [f"allreduce:{dtype}:{4**power}" for dtype in ("float32", "bfloat16") for power in range(1, 15)]
SETTINGS = {
    "PYTHONPATH": f"{{programs}}/python:{ROOT}/tests/ml/pytorch",
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # the tests fork their ranks
    "TEST_DEVICE": "cuda",
}


def job(title: str, arguments: Sequence[str], patterns: Mapping[str, int], **options: Any) -> Job:
    plain = Job(
        "pytorch", title, 0, 4, arguments, sys.executable, SETTINGS, needs_hardware=True, patterns=patterns
    )
    return replace(plain, needs_pytorch=True, **options)


def example(parallel: str) -> Job:
    command = [
        *TORCHRUN,
        str(ROOT / "examples/train_transformer.py"),
        "--device=cuda",
        f"--parallel={parallel}",
    ]
    return job(
        f"the example under {parallel}", command, {r"step +0 +loss [56]": 1, r"step +99 +loss [12]": 1}
    )


def sweep(backend: str, **options: Any) -> Job:
    command = [
        *TORCHRUN,
        str(ROOT / "bench/pytorch_rank.py"),
        "--device=cuda",
        f"--backend={backend}",
        *SWEEP,
    ]
    return job(f"allreduce with {backend}", command, {r"allreduce:.* us": len(SWEEP)}, **options)


def tests(*names: str, **options: Any) -> Job:
    return job(", ".join(names), ["-m", "unittest", *names], {r"\nOK( \(skipped=1\))?\n": 1}, **options)


PYTORCH_PROBE = job("a look for CUDA PyTorch", ["-c", "import torch; assert torch.cuda.is_available()"], {})
PYTORCH_JOBS = [
    job("compiling the backend", ["-m", "weft", "compile"], {}),
    example("ddp"),
    sweep("weft"),
    sweep("nccl", least_gpus=2),
    example("fsdp2"),
    tests("test_background.OnStreams"),
    tests("test_collectives"),
    tests("test_failures.Disagreements", "test_failures.Ends"),
    tests("test_failures.Losses", "test_failures.Forks"),
    tests("test_training"),
    tests("preloaded", settings={**SETTINGS, "LD_PRELOAD": "{programs}/lib/weft/nccl/libnccl.so.2"}),
]

"""One rank of the PyTorch benchmark. bench/compare pytorch starts it, and compares the libraries.

torchrun --nproc-per-node 2 bench/pytorch_rank.py --backend weft allreduce:float32:4096 tables:bfloat16
"""

import argparse
import importlib
import os
import statistics
import time
from collections.abc import Callable
from typing import Any, Optional

import torch
import torch.distributed as dist
from torch import nn

LEAST_REPEATS = 3
DDP_STEPS = 5


class Tables(nn.Module):
    """Like a recommendation model: 16.8 million parameters, whose dense gradients take little arithmetic."""

    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(32768, 64) for _ in range(8))
        self.head = nn.Linear(8 * 64, 1)

    def forward(self, like: torch.Tensor) -> torch.Tensor:
        rows = torch.arange(32, device=like.device)
        return self.head(torch.cat([table(rows) for table in self.tables], dim=1)).mean()


class Layers(nn.Module):
    """As many parameters in dense layers, with one sample."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(nn.Linear(2048, 2048) for _ in range(4)))
        self.head = nn.Linear(2048, 1)

    def forward(self, like: torch.Tensor) -> torch.Tensor:
        return self.head(self.layers(like.new_ones(1, 2048))).mean()


MODELS: dict[str, Callable[[], nn.Module]] = {"tables": Tables, "layers": Layers}


class Mpi:
    """PyTorch's wheels have no MPI backend, so this calls MPI on a tensor's memory, through mpi4py."""

    def __init__(self) -> None:
        self.api: Any = importlib.import_module("mpi4py.MPI")
        self.spare = torch.empty(0)
        world = self.api.COMM_WORLD
        # DDP needs a process group all the same, for its set-up.
        store = (
            dist.TCPStore("localhost", 0, is_master=True, wait_for_workers=False) if world.rank == 0 else None
        )
        port = world.bcast(store and store.port)
        store = store or dist.TCPStore("localhost", port)
        dist.init_process_group("gloo", store=store, rank=world.rank, world_size=world.size)

    def version(self) -> str:
        return str(self.api.Get_library_version().splitlines()[0].strip("\0"))

    def all_reduce(self, tensor: torch.Tensor) -> None:
        """MPI has no bfloat16, which therefore travels as float32."""
        wide = tensor if tensor.dtype == torch.float32 else self.widened(tensor)
        self.api.COMM_WORLD.Allreduce(self.api.IN_PLACE, wide.numpy())
        if wide is not tensor:
            tensor.copy_(wide)

    def widened(self, vector: torch.Tensor) -> torch.Tensor:
        if len(self.spare) < len(vector):
            self.spare = torch.empty(len(vector))
        return self.spare[: len(vector)].copy_(vector)

    def average(self, _state: None, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
        self.all_reduce(bucket.buffer().div_(dist.get_world_size()))
        done: torch.futures.Future[torch.Tensor] = torch.futures.Future()
        done.set_result(bucket.buffer())
        return done


def largest_of_all(value: float) -> float:
    values = [0.0] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return max(values)


def median_seconds(
    repeats: int, prepare: Callable[[], object], run: Callable[[], object], device: torch.device
) -> float:
    """Of the slowest rank."""
    samples = []
    for _ in range(repeats):
        prepare()
        if device.type == "cuda":
            torch.cuda.synchronize()
        start = time.perf_counter()
        run()
        if device.type == "cuda":
            torch.cuda.synchronize()
        samples.append(time.perf_counter() - start)
    return largest_of_all(statistics.median(samples))


def time_allreduce(
    all_reduce: Callable[[torch.Tensor], object], like: torch.Tensor, size_bytes: int, seconds: float
) -> float:
    count, ranks = size_bytes // like.element_size(), dist.get_world_size()
    pattern = torch.arange(7).to(like).repeat(count // 7 + 1)[:count]
    tensor = torch.empty_like(pattern)

    def measure(repeats: int) -> float:
        # Each call gets data that this rank has just written.
        return median_seconds(
            repeats,
            lambda: torch.add(pattern, dist.get_rank(), out=tensor),
            lambda: all_reduce(tensor),
            like.device,
        )

    estimate = measure(1 if size_bytes > 1 << 20 else 20)
    result = measure(max(LEAST_REPEATS, int(seconds / estimate)))
    if not torch.equal(tensor, pattern.mul_(ranks).add_(sum(range(ranks)))):
        raise SystemExit(f"the allreduce of {count} {like.dtype} is wrong")
    return result


def time_ddp_step(name: str, mpi: Optional[Mpi], like: torch.Tensor) -> float:
    torch.manual_seed(0)
    plain = MODELS[name]().to(like)
    model = nn.parallel.DistributedDataParallel(plain, gradient_as_bucket_view=True)
    if mpi:
        model.register_comm_hook(None, mpi.average)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)

    def step() -> None:
        optimizer.zero_grad()
        (model(like) * (2 * dist.get_rank() + 1)).backward()
        optimizer.step()

    median_seconds(2, lambda: None, step, like.device)  # DDP arranges its buckets in the second step
    result = median_seconds(DDP_STEPS, lambda: None, step, like.device)
    # The mean of the first n odd numbers is n.
    torch.testing.assert_close(plain.head.bias.grad, torch.full_like(plain.head.bias, dist.get_world_size()))
    return result


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--backend", required=True, help="one of torch.distributed's, or mpi4py")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seconds", type=float, default=0.08, help="for each allreduce")
    parser.add_argument(
        "rows", nargs="+", help="allreduce:DTYPE:BYTES, or tables:DTYPE or layers:DTYPE for a DDP step"
    )
    arguments = parser.parse_args()

    torch.set_num_threads(1)
    if arguments.device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    mpi = Mpi() if arguments.backend == "mpi4py" else None
    if not mpi:
        dist.init_process_group(arguments.backend)
    library = mpi.version() if mpi else f"{dist.get_backend()} in PyTorch {torch.__version__}"
    lines = [f"library {library}", f"ranks {dist.get_world_size()}"]
    for row in arguments.rows:
        operation, dtype, *size = row.split(":")
        like = torch.empty(0, dtype=getattr(torch, dtype), device=arguments.device)
        if operation in MODELS:
            seconds = time_ddp_step(operation, mpi, like)
        else:
            seconds = time_allreduce(
                mpi.all_reduce if mpi else dist.all_reduce, like, int(size[0]), arguments.seconds
            )
        lines.append(f"{row} {seconds * 1e6:.3f} us")
    if dist.get_rank() == 0:
        print(*lines, sep="\n")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

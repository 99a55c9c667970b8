"""Trains a small character-level transformer, and prints its loss at each step.

Nothing here is Weft's but the backend's name.

examples:
  torchrun --nproc-per-node 2 examples/train_transformer.py --backend weft --parallel fsdp2
  mpiexec -n 4 python examples/train_transformer.py --device cuda
"""

import argparse
import inspect
import os
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn import functional

BYTE_VALUES = 256
CONTEXT = 32
WIDTH = 64
HEADS = 4
LAYERS = 2
BATCH = 16  # of all ranks together


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.projections = nn.Linear(WIDTH, 3 * WIDTH)
        self.attention_out = nn.Linear(WIDTH, WIDTH)
        self.feed_norm = nn.LayerNorm(WIDTH)
        self.widen = nn.Linear(WIDTH, 4 * WIDTH)
        self.narrow = nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        projected = self.projections(self.attention_norm(states)).unflatten(-1, (3, HEADS, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        states = states + self.attention_out(attended.transpose(1, 2).flatten(2))
        return states + self.narrow(functional.gelu(self.widen(self.feed_norm(states))))


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(BYTE_VALUES, WIDTH)
        self.positions = nn.Parameter(torch.zeros(CONTEXT, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)))
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, BYTE_VALUES, bias=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.norm(self.blocks(self.tokens(tokens) + self.positions)))


def distribute(model: Transformer, parallel: str, device: torch.device) -> nn.Module:
    if parallel == "ddp":
        return nn.parallel.DistributedDataParallel(model)
    mesh = init_device_mesh(device.type, (dist.get_world_size(),))
    for block in model.blocks:
        if parallel == "fsdp2":
            fully_shard(block, mesh=mesh)
        else:
            parallelize_module(block, mesh, {"widen": ColwiseParallel(), "narrow": RowwiseParallel()})
    return fully_shard(model, mesh=mesh) if parallel == "fsdp2" else model


def train(text: bytes, parallel: str, device: torch.device, steps: int) -> list[float]:
    """Gives the loss of each step's whole batch."""
    torch.manual_seed(0)
    model = distribute(Transformer().to(device), parallel, device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3, foreach=False)
    data = torch.tensor(list(text))
    sampler = torch.Generator().manual_seed(1)
    losses = []
    for _ in range(steps):
        starts = torch.randint(len(data) - CONTEXT, (BATCH,), generator=sampler)
        if parallel != "tensor":
            starts = starts[dist.get_rank() :: dist.get_world_size()]
        windows = data[starts[:, None] + torch.arange(CONTEXT + 1)].to(device)
        loss = functional.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total = loss.detach().clone()
        dist.all_reduce(total)
        losses.append(total.item() / dist.get_world_size())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--backend", default="weft")
    parser.add_argument("--parallel", choices=["ddp", "fsdp2", "tensor"], default="ddp")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument(
        "--text", type=Path, help="what to learn; by default, the source of Python's argparse"
    )
    arguments = parser.parse_args()

    dist.init_process_group(arguments.backend)
    device = torch.device("cpu")
    if arguments.device == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        torch.cuda.set_device(device)
    text = arguments.text.read_bytes() if arguments.text else inspect.getsource(argparse).encode()
    losses = train(text, arguments.parallel, device, arguments.steps)
    if dist.get_rank() == 0:
        for step, loss in enumerate(losses):
            print(f"step {step:4}  loss {loss!r}")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()

"""Lets init_process_group start under mpiexec and srun, which do not set the variables that torchrun does."""

import datetime
import importlib
import inspect
import os
import re
import socket
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple, Optional
from urllib.parse import parse_qsl, urlparse

import torch.distributed as dist

# Below the ports that Linux hands out by itself.
JOB_PORTS = range(20000, 32000)


class Launcher(NamedTuple):
    """The names of its variables."""

    rank: str
    size: str
    local_rank: str
    local_size: Optional[str] = None


PMI = Launcher("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS")
OPEN_MPI = Launcher(*(f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")))
SLURM = Launcher("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")


def extend_env_rendezvous(backend: str) -> None:
    """It changes only what would have failed, and only for this backend."""
    handlers = importlib.import_module("torch.distributed.rendezvous")._rendezvous_handlers
    original = handlers["env"]

    def handler(url: str, **options: Any) -> Iterator[tuple[Any, int, int]]:
        try:
            yield from original(url, **options)
        except ValueError as failure:
            launcher = find_launcher()
            if launcher is None or "but not set" not in str(failure) or backend not in requested_backend():
                raise
        else:
            return
        yield meet(
            launcher, dict(parse_qsl(urlparse(url).query)), options.get("timeout", dist.default_pg_timeout)
        )

    handlers["env"] = handler


def requested_backend() -> str:
    """PyTorch does not tell a rendezvous what it is for."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "init_process_group":
        frame = frame.f_back
    return str(frame.f_locals.get("backend")).lower() if frame else ""


def find_launcher() -> Optional[Launcher]:
    return next(
        (each for each in (PMI, OPEN_MPI, SLURM) if each.rank in os.environ and each.size in os.environ), None
    )


def meet(launcher: Launcher, given: dict[str, str], timeout: datetime.timedelta) -> tuple[Any, int, int]:
    rank = int(given.get("rank", os.environ[launcher.rank]))
    size = int(given.get("world_size", os.environ[launcher.size]))
    os.environ.setdefault("RANK", str(rank))
    os.environ.setdefault("WORLD_SIZE", str(size))
    if local_rank := os.environ.get(launcher.local_rank) or os.environ.get(SLURM.local_rank):
        os.environ.setdefault("LOCAL_RANK", local_rank)

    host, port = os.environ.get("MASTER_ADDR"), int(os.environ.get("MASTER_PORT") or 0)
    if launcher.local_size and os.environ.get(launcher.local_size) == os.environ[launcher.size]:
        host = host or "localhost"
    if launcher is PMI and "PMI_FD" in os.environ and not (host and port):
        return meet_through_pmi(host or socket.gethostname(), port, timeout), rank, size
    return open_store(host or first_host(), port or port_of_job(), rank == 0, timeout), rank, size


def open_store(host: str, port: int, serves: bool, timeout: datetime.timedelta) -> Any:
    return dist.TCPStore(
        host, port, is_master=serves, timeout=timeout, wait_for_workers=False, multi_tenant=True
    )


def meet_through_pmi(host: str, port: int, timeout: datetime.timedelta) -> Any:
    from weft import _native

    if os.environ[PMI.rank] == "0":
        store = open_store(host, port, True, timeout)
        _native.broadcast_in_job(f"{store.port} {host}")
        return store
    first_port, _, first = _native.broadcast_in_job("").partition(" ")
    return open_store(first, int(first_port), False, timeout)


def first_host() -> str:
    """Of a Slurm step, whose list is such as gpu[03-05,9]-ib,login."""
    if first := re.match(r"(?:[^,\[]|\[[^\]]*\])+", os.environ.get("SLURM_STEP_NODELIST", "")):
        return re.sub(r"\[(\d+)[^\]]*\]", r"\1", first[0])
    raise ValueError("weft: this launcher does not say where rank 0 is; set MASTER_ADDR to its host")


def port_of_job() -> int:
    names = ("SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE")
    return JOB_PORTS[zlib.crc32(repr([os.environ.get(name) for name in names]).encode()) % len(JOB_PORTS)]

"""Tells torch.distributed of the backend. Nothing native is loaded until a group is made."""

import datetime
import functools
from typing import Any

import torch
import torch.distributed as dist

from weft import _launchers

NAME = "weft"


@functools.cache
def register() -> None:
    if dist.is_available():
        dist.Backend.register_backend(NAME, make_backend, extended_api=True, devices=["cpu", "cuda"])
        _launchers.extend_env_rendezvous(NAME)


def make_backend(options: Any, _backend_options: object) -> Any:
    load()
    holder = dist.ProcessGroup(options.store, options.group_rank, options.group_size)
    names = list(options.global_ranks_in_group) or list(range(options.group_size))
    torch.ops.weft.add_backend(holder.boxed(), names, max(1, options.timeout // datetime.timedelta(milliseconds=1)))
    return holder._get_backend(torch.device("cpu"))


@functools.cache
def load() -> None:
    from weft import _native, _shim

    _native.load()
    torch.ops.load_library(_shim.find_or_compile())
    # PyTorch expects these two of a backend that can be split, but gives them only to its own.
    add_attribute("options", None)
    add_attribute("perform_nocolor_split", lambda _device: None)


def add_attribute(name: str, value: object) -> None:
    """Python knows Weft's backends by their base class. For all other backends the attribute stays missing."""

    def get(backend: Any) -> object:
        if backend.name() != NAME:
            raise AttributeError(name)
        return value

    base = torch._C._distributed_c10d.Backend
    if not hasattr(base, name):
        setattr(base, name, property(get))

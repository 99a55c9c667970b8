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
    torch.ops.weft.add_backend(
        holder.boxed(), names, max(1, options.timeout // datetime.timedelta(milliseconds=1))
    )
    return holder._get_backend(torch.device("cpu"))


@functools.cache
def load() -> None:
    from weft import _native, _shim

    _native.load()
    torch.ops.load_library(_shim.find_or_compile())
    fit_splitting_in()


def fit_splitting_in() -> None:
    """PyTorch takes any backend that can be split for one of its own."""
    base = torch._C._distributed_c10d.Backend
    if not hasattr(base, "options"):
        # Python knows Weft's backends by this class. For all others the attribute stays missing.
        def options_of(backend: Any) -> None:
            if backend.name() != NAME:
                raise AttributeError("options")

        base.options = property(options_of)

    # new_group would hand it to NCCL as a parent.
    find_parent = dist.distributed_c10d._get_split_source

    def find_other_parent(*arguments: Any, **options: Any) -> Any:
        parent = find_parent(*arguments, **options)
        return None if parent is not None and parent.name() == NAME else parent

    dist.distributed_c10d._get_split_source = find_other_parent

"""Lets CUDA PyTorch run on the simulator, which cannot run its kernels.

Streams, events, graphs, the caching allocator and plain copies are PyTorch's own, and Weft's kernels run as
ever. Any other operator is computed by the CPU, on copies that the current stream makes and waits for.
"""

import contextlib

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

aten = torch.ops.aten
NEED_NO_KERNEL = {aten.empty, aten.empty_like, aten.empty_strided, aten.new_empty, aten.new_empty_strided}
NEED_NO_KERNEL |= {aten.record_stream, aten.set_, aten.resize_, aten._unsafe_view, aten.is_pinned}


def is_on_gpu(value):
    return isinstance(value, torch.Tensor) and value.is_cuda


def names_a_gpu(value):
    return isinstance(value, torch.device) and value.type == "cuda"


def is_plain_copy(function, arguments):
    if function is not aten.copy_.default:
        return False
    to, source = arguments[:2]
    return (
        to.is_contiguous() and source.is_contiguous() and (to.dtype, to.shape) == (source.dtype, source.shape)
    )


def extent_of(tensor):
    """Its memory from the first element to the last, as a vector."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    return tensor.as_strided([last + 1 if tensor.numel() else 0], [1])


def copy_on(device, tensor):
    copy = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)
    extent_of(copy).copy_(extent_of(tensor))
    return copy


@contextlib.contextmanager
def kernels_on_the_cpu():
    with sdpa_kernel(SDPBackend.MATH), KernelsOnTheCpu():
        yield


class KernelsOnTheCpu(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        options = options or {}
        if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE):
            return function(*arguments, **options)  # a DTensor is working out shapes
        if any(kind is not torch.Tensor for kind in types):
            return NotImplemented
        values = tree_flatten((arguments, options))[0]
        if not any(is_on_gpu(value) or names_a_gpu(value) for value in values):
            return function(*arguments, **options)
        if "c10d" in function.namespace:
            with self:  # for the copies that the backend makes
                return function.redispatch(
                    torch.DispatchKeySet(torch.DispatchKey.CUDA), *arguments, **options
                )
        if function.is_view and function.has_kernel_for_dispatch_key(
            torch.DispatchKey.CompositeImplicitAutograd
        ):
            with self:  # it may copy
                return function.decompose(*arguments, **options)
        if (
            function.is_view
            or function.overloadpacket in NEED_NO_KERNEL
            or is_plain_copy(function, arguments)
        ):
            return function(*arguments, **options)
        return self.on_the_cpu(function, arguments, options, values)

    @staticmethod
    def on_the_cpu(function, arguments, options, values):
        originals = {id(value): value for value in values if is_on_gpu(value)}
        copies = {key: copy_on("cpu", tensor) for key, tensor in originals.items()}

        def to_cpu(value):
            return torch.device("cpu") if names_a_gpu(value) else copies.get(id(value), value)

        result = function(*tree_map(to_cpu, arguments), **tree_map(to_cpu, options))
        for index, parameter in enumerate(function._schema.arguments):
            if parameter.alias_info and parameter.alias_info.is_write:
                given = arguments[index] if index < len(arguments) else options.get(parameter.name)
                for tensor in filter(is_on_gpu, tree_flatten(given)[0]):
                    extent_of(tensor).copy_(extent_of(copies[id(tensor)]))
        target = options.get("device") or next(iter(originals.values())).device
        back = {id(copies[key]): tensor for key, tensor in originals.items()}
        back |= {id(value): value for value in values if isinstance(value, torch.Tensor)}

        def to_target(value):
            if id(value) in back or not isinstance(value, torch.Tensor):
                return back.get(id(value), value)
            return copy_on(target, value)

        return tree_map(to_target, result)

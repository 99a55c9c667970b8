"""One rank of a job that does by ctypes what a program with CuPy and mpi4py does.

NVRTC builds a kernel, MPI gives its handle, and the driver launches it. Each rank takes another ABI.
"""

import ctypes
import os
import sys
from ctypes import CDLL, byref, c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

INCLUDE = Path(__file__).resolve().parents[2] / "include"
HANDLE_VERSION, HANDLE_SIZE = 2, 40
THREADS = 32
SOURCE = b"""
#include <weft/device.cuh>

// Element 0 counts all threads, element 1 is the previous rank's word, and element 2 a copy of the next's.
extern "C" __global__ void pass_on(weft::device::Window<unsigned long long> window, unsigned long long word) {
  const weft::device::Team team = window.team();
  const weft::Rank next{(team.rank().value + 1) % team.size()};
  window.add(weft::Rank{0}, 0, 1);
  if (threadIdx.x == 0) {
    window.put_value(next, 1, word, team.signal(0).add(1));
    if (team.signal(0).wait_at_least(1) && team.quiet()) {
      window.local()[2] = window.get_value(next, 1);
    }
  }
}
"""


@dataclass(frozen=True)
class Library:
    """Of functions that give 0 for success."""

    functions: CDLL

    def call(self, name: str, *arguments: Any) -> None:
        if code := getattr(self.functions, name)(*arguments):
            sys.exit(f"{name} gave {code}")


@dataclass(frozen=True)
class Mpi(Library):
    world: c_void_p
    no_info: c_void_p
    byte: c_void_p


def open_mpi_library(rank: int) -> Mpi:
    """A handle that is an int may be passed as a pointer, which is what mpi4py's users do."""
    if rank % 3 == 0:
        return Mpi(CDLL("libmpi_abi.so.1"), *map(c_void_p, (0x101, 0x130, 0x247)))
    if rank % 3 == 1:
        return Mpi(CDLL("libmpi.so.12"), *map(c_void_p, (0x44000000, 0x1C000000, 0x4C00010D)))
    library = CDLL("libmpi.so.40")
    names = ("ompi_mpi_comm_world", "ompi_mpi_info_null", "ompi_mpi_byte")
    return Mpi(library, *(c_void_p(ctypes.addressof(c_int.in_dll(library, name))) for name in names))


def compile_to_ptx(source: bytes, folders: list[Path]) -> bytes:
    nvrtc = Library(CDLL(os.environ.get("NVRTC_LIBRARY", "libnvrtc.so.13")))
    program = c_void_p()
    nvrtc.call("nvrtcCreateProgram", byref(program), source, b"kernel.cu", 0, None, None)
    # The cache needs a private part of the driver, which the simulator lacks.
    options = [b"--std=c++17", b"--gpu-architecture=compute_80", b"--no-cache"]
    options += [b"-I" + bytes(each) for each in folders]
    code = nvrtc.functions.nvrtcCompileProgram(program, len(options), (c_char_p * len(options))(*options))

    def text_of(part: str) -> bytes:
        size = c_size_t()
        nvrtc.call(f"nvrtcGet{part}Size", program, byref(size))
        text = ctypes.create_string_buffer(size.value)
        nvrtc.call(f"nvrtcGet{part}", program, text)
        return text.value

    if (log := text_of("ProgramLog")) or code != 0:
        sys.exit(f"NVRTC gave {code}, and says:\n{log.decode()}")
    return text_of("PTX")


def load_kernel(cuda: Library, mpi: Mpi, rank: int) -> c_void_p:
    ptx = compile_to_ptx(SOURCE, [INCLUDE]) if rank == 0 else b""
    size = c_int(len(ptx))
    mpi.call("MPI_Bcast", byref(size), ctypes.sizeof(size), mpi.byte, 0, mpi.world)
    image = ctypes.create_string_buffer(ptx, size.value + 1)
    mpi.call("MPI_Bcast", image, size, mpi.byte, 0, mpi.world)
    module, kernel = c_void_p(), c_void_p()
    cuda.call("cuModuleLoadData", byref(module), image)
    cuda.call("cuModuleGetFunction", byref(kernel), module, b"pass_on")
    return kernel


def start_cuda(rank: int) -> Library:
    cuda = Library(CDLL("libcuda.so.1"))
    gpus, context = c_int(), c_void_p()
    cuda.call("cuInit", 0)
    cuda.call("cuDeviceGetCount", byref(gpus))
    cuda.call("cuDevicePrimaryCtxRetain", byref(context), rank % gpus.value)
    cuda.call("cuCtxSetCurrent", context)
    return cuda


def main() -> None:
    rank, ranks = int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])
    mpi = open_mpi_library(rank)
    mpi.call("MPI_Init", None, None)
    cuda = start_cuda(rank)
    kernel = load_kernel(cuda, mpi, rank)

    words = (c_uint64 * 3)()
    size, memory, win = c_size_t(ctypes.sizeof(words)), c_void_p(), c_void_p()
    cuda.call("cuMemAlloc_v2", byref(memory), size)
    cuda.call("cuMemcpyHtoD_v2", memory, words, size)
    cuda.call("cuCtxSynchronize")
    mpi.call("MPI_Win_create", memory, size, 8, mpi.no_info, mpi.world, byref(win))
    handle = ctypes.create_string_buffer(HANDLE_SIZE)
    mpi.call("MPIX_Win_get_kernel_handle", win, 1, c_double(0), HANDLE_VERSION, HANDLE_SIZE, handle)

    word = c_uint64(100 + rank)
    arguments = (c_void_p * 2)(ctypes.addressof(handle), ctypes.addressof(word))
    cuda.call("cuLaunchKernel", kernel, 1, 1, 1, THREADS, 1, 1, 0, None, arguments, None)
    cuda.call("cuCtxSynchronize")
    mpi.call("MPIX_Win_check_kernels", win)
    mpi.call("MPI_Finalize")  # it completes the additions
    cuda.call("cuMemcpyDtoH_v2", words, memory, size)
    expected = [THREADS * ranks if rank == 0 else 0, 100 + (rank - 1) % ranks, 100 + rank]
    if list(words) != expected:
        sys.exit(f"rank {rank} has {list(words)}, not {expected}")


if __name__ == "__main__":
    main()

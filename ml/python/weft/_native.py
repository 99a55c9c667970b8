"""The libraries that the package carries."""

import atexit
import ctypes
import functools
import sys
from pathlib import Path

PACKAGE = Path(__file__).parent
LIBRARIES = PACKAGE / "lib"
MPICH_ABI = LIBRARIES / "weft" / "mpich" / "libmpi.so.12"
NCCL = LIBRARIES / "weft" / "nccl" / "libnccl.so.2"


@functools.cache
def load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(LIBRARIES / "libweft_ml.so"))
    library.weft_ml_broadcast_in_job.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
    library.weft_ml_broadcast_in_job.restype = ctypes.c_char_p
    library.weft_ml_exit.argtypes = [ctypes.c_bool]
    atexit.register(lambda: library.weft_ml_exit(not hasattr(sys, "last_value")))
    return library


def broadcast_in_job(text: str) -> str:
    """Gives all ranks of a launcher's PMI job the text of rank 0."""
    buffer = ctypes.create_string_buffer(text.encode(), 512)
    if failure := load().weft_ml_broadcast_in_job(buffer, len(buffer)):
        raise RuntimeError(f"weft: {failure.decode(errors='replace')}")
    return buffer.value.decode()

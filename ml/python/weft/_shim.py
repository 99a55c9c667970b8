"""Compiles the backend against the installed PyTorch, whose C++ interface changes with each version."""

import contextlib
import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from weft import _native

OLDEST_TORCH = (2, 11)
SOURCES = _native.PACKAGE / "src"
TORCH = Path(torch.__file__).parent
FLAGS = ["-std=c++20", "-O1", "-DNDEBUG", "-fPIC", "-shared", "-fvisibility=hidden", "-w"]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft" / "backends"


def fingerprint() -> str:
    digest = hashlib.sha256(repr((str(torch.__version__), torch.version.git_version, FLAGS)).encode())
    digest.update(torch.__config__.show().partition("\n  - CPU capability")[0].encode())
    digest.update(os.uname().machine.encode())
    for path in sorted(SOURCES.rglob("*.*")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def find_compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    missing = f"CXX names {chosen[0]!r}, which is not found" if chosen else "there is none"
    raise RuntimeError(
        f"weft: the first use with each version of PyTorch needs a C++20 compiler, but {missing}. "
        f"Install g++, or run 'python -m weft compile' elsewhere and copy the file to {cache_folder()}"
    )


def compile_to(output: Path) -> None:
    # conda keeps PyTorch's headers and libraries in the environment, and a wheel in the package.
    homes = [TORCH, Path(sys.prefix)]
    includes = [home / "include" / part for home in homes for part in ("", "torch/csrc/api/include")]
    command = [*find_compiler(), *FLAGS, f"-I{SOURCES}", *(f"-I{folder}" for folder in includes)]
    command += ["-x", "c++", "-", "-o", str(output)]
    command += [f"-L{_native.LIBRARIES}", *(f"-L{home}/lib" for home in homes)]
    command += ["-l:libweft_ml.so", "-l:libweft.so.0", "-ltorch_cpu", "-lc10"]
    # As one file, since nearly all the time goes to PyTorch's headers.
    text = "".join(f'#include "ml/torch/{path.name}"\n' for path in sorted(SOURCES.glob("ml/torch/*.cpp")))
    print(
        f"weft: compiling the backend for PyTorch {torch.__version__}, once; it takes a minute",
        file=sys.stderr,
    )
    result = subprocess.run(
        command, input=text, capture_output=True, text=True, errors="replace", check=False
    )
    if result.returncode != 0:
        raise RuntimeError(
            f"weft: the backend does not compile for PyTorch {torch.__version__}; it needs GCC 11 or "
            f"Clang 14 at least, which CXX may name.\n{shlex.join(command)}\n{result.stderr[:4000]}"
        )


@contextlib.contextmanager
def alone_with(path: Path) -> Iterator[None]:
    with path.with_suffix(".lock").open("w") as lock:
        with contextlib.suppress(OSError):  # without locks each rank compiles, which only costs time
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def find_or_compile() -> Path:
    if tuple(int(part) for part in torch.__version__.split(".")[:2]) < OLDEST_TORCH:
        raise RuntimeError(f"weft: the backend needs PyTorch 2.11 or later, but this is {torch.__version__}")
    path = cache_folder() / f"torch-{torch.__version__}-{fingerprint()}.so"
    if path.exists():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with alone_with(path), tempfile.TemporaryDirectory(dir=path.parent) as folder:
            if not path.exists():
                compile_to(Path(folder, path.name))
                Path(folder, path.name).replace(path)
    except OSError as failure:
        raise RuntimeError(
            f"weft: cannot keep the compiled backend in {path.parent} ({failure}); "
            "set XDG_CACHE_HOME to a folder that can be written"
        ) from failure
    return path

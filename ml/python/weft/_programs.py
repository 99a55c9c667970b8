"""The commands that pip puts on PATH. Each becomes the program of the same name that the package carries."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def become(name: str) -> NoReturn:
    # Python ignores these two, and the program and all its children would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = Path(__file__).with_name("bin") / name
    try:
        os.execv(program, [str(program), *sys.argv[1:]])
    except OSError as failure:
        sys.exit(f"{name}: cannot run {program}: {failure.strerror}; install Weft again")


def mpicc() -> NoReturn:
    become("mpicc")


def mpicxx() -> NoReturn:
    become("mpicxx")


def mpiexec() -> NoReturn:
    become("mpiexec")


def mpifort() -> NoReturn:
    become("mpifort")


def weft() -> NoReturn:
    become("weft")

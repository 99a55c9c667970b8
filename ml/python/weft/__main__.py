"""Prepares Weft's backend for PyTorch, and finds its NCCL-compatible library."""

import argparse
import sys

from weft import _native

EXAMPLE = """example:
  LD_PRELOAD=$(python -m weft nccl-path) ./nccl_program
"""


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m weft",
        description=__doc__,
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("compile", help="compile the backend for this PyTorch now, and print its path")
    commands.add_parser("nccl-path", help="print the path of Weft's libnccl.so.2")
    if parser.parse_args().command == "nccl-path":
        if not _native.NCCL.exists():
            sys.exit("weft: this build has no libnccl.so.2; install Weft again where nvcc is found")
        print(_native.NCCL)
        return
    try:
        from weft import _shim

        print(_shim.find_or_compile())
    except (ImportError, RuntimeError) as failure:
        sys.exit(str(failure))


if __name__ == "__main__":
    main()

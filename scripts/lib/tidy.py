"""usage: tidy.py CLANG_TIDY BUILD_FOLDER TORCH_PACKAGE < FILES

Runs clang-tidy on those of the files that the build compiles, and on the PyTorch backend. Most of its time
goes to the same system headers, so it reads files with equal flags as one, and keeps apart those that seem to
define the same name. A batch that fails is halved until it passes or is a single file, whose findings are
printed. A clash that was not foreseen thus only costs time.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from clashes import without_clashes

ROOT = Path(__file__).resolve().parents[2]
MOST_FILES_IN_A_BATCH = 32
# These matter only to the compiler's output, and would keep targets apart.
IGNORED_FLAG = re.compile(r"-O\d|-fPI[CE]|-fno-plt|-fno-semantic-interposition|-Winvalid-pch|-D\w+_EXPORTS")


class Batch(NamedTuple):
    folder: str
    flags: tuple[str, ...]
    files: list[Path]


def flags_of(command: str) -> tuple[str, ...]:
    """Without the compiler, its files, and GCC's precompiled header, which clang cannot read."""
    flags = []
    words = iter(shlex.split(command)[1:])
    for word in words:
        if word in ("-o", "-c", "-include"):
            next(words)
        elif not IGNORED_FLAG.fullmatch(word):
            flags.append(word)
    return tuple(flags)


def program_of(file: Path) -> tuple[str, ...]:
    """The tests' folders have headers that reuse each other's names."""
    folders = file.parent.relative_to(ROOT).parts
    if folders[:1] != ("tests",):
        return ()
    return folders[: 3 if "gpusim" in folders else 2]


def make_batches(build: Path, wanted: set[Path]) -> list[Batch]:
    by_flags: dict[tuple[str, tuple[str, ...], tuple[str, ...]], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["directory"], entry["file"]).resolve()
        if file in wanted:
            wanted.remove(file)  # several targets may compile it
            by_flags[entry["directory"], flags_of(entry["command"]), program_of(file)].append(file)
    return [
        Batch(folder, flags, group)
        for (folder, flags, _), files in by_flags.items()
        for group in without_clashes(files, MOST_FILES_IN_A_BATCH)
    ]


def backend_batch(torch: Path) -> Batch:
    """Users' machines compile these."""
    includes = (f"-I{ROOT}", f"-isystem{torch}/include", f"-isystem{torch}/include/torch/csrc/api/include")
    flags = ("-std=c++20", "-Wall", "-Wextra", "-Wno-missing-field-initializers", *includes)
    return Batch(str(ROOT), flags, sorted(ROOT.glob("ml/torch/*.cpp")))


def findings(tidy: str, batch: Batch) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(f'#include "{file}"  // NOLINT\n' for file in batch.files)
        joined.flush()
        source = str(batch.files[0]) if len(batch.files) == 1 else joined.name
        command = [tidy, "--quiet", f"--config-file={ROOT / '.clang-tidy'}", source, "--", *batch.flags]
        result = subprocess.run(command, cwd=batch.folder, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return ""
    if len(batch.files) == 1:
        return f"{result.stdout}{result.stderr}clang-tidy failed on {source}\n"
    middle = len(batch.files) // 2
    halves = (batch.files[:middle], batch.files[middle:])
    return "".join(findings(tidy, batch._replace(files=half)) for half in halves)


def main() -> int:
    tidy, build, torch = sys.argv[1:]
    batches = make_batches(Path(build), {Path(line).resolve() for line in sys.stdin.read().splitlines()})
    if not batches:
        sys.exit(f"{build} compiles none of the files")
    batches.sort(key=lambda batch: len(batch.files), reverse=True)
    batches.insert(0, backend_batch(Path(torch)))  # the slowest
    status = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for text in pool.map(lambda batch: findings(tidy, batch), batches):
            print(text, end="", flush=True)
            status |= bool(text)
    return status


if __name__ == "__main__":
    sys.exit(main())

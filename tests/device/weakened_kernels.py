"""Shows that the simulator's check would notice if the allreduce kernels lost their ordering.

Each case runs a copy of gpu_kernel_test in whose PTX one kind of instruction is weakened.
"""

import sys
import tempfile
from pathlib import Path

from gpu_machine import SHRUNK, run

# A replacement is padded to the length of what it replaces.
WEAKENINGS = [
    (b"st.release.sys", b"st.relaxed.sys"),
    (b"ld.acquire.sys", b"ld.relaxed.sys"),
    (b"st.release.sys", b"st.release.cta"),
    (b"ld.acquire.sys", b"ld.acquire.cta"),
    (b"st.relaxed.sys", b"st"),
]


def is_noticed(build_folder: Path, strong: bytes, weak: bytes) -> bool:
    original = (build_folder / "tests/bin/gpu_kernel_test").read_bytes()
    with tempfile.TemporaryDirectory(dir=build_folder) as folder:
        program = Path(folder) / "weakened"
        program.write_bytes(original.replace(strong, weak.rjust(len(strong))))
        program.chmod(0o700)
        outcome = run([str(build_folder / "bin/gpusim"), "--check-ordering", str(program)], 240, SHRUNK)
    print(f"== {strong!r} as {weak!r}\n{outcome.output}", flush=True)
    return outcome.exit_code != 0 and "races with" in outcome.output


if __name__ == "__main__":
    missed = [case for case in WEAKENINGS if not is_noticed(Path(sys.argv[1]), *case)]
    sys.exit(f"not noticed: {missed}" if missed else 0)

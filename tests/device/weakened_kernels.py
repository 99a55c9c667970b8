"""Shows that the simulator's check would notice if Weft's kernels lost their ordering.

Each case runs a copy of a test program in whose PTX one kind of instruction is weakened.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from gpu_machine import Job, simulated_machine
from in_kernel_jobs import DIRECT

ALLREDUCE = Job("weakened", "allreduce", 0, 1, [], "tests/bin/gpu_kernel_test", native_atomics=True)
SIGNALS = DIRECT.job("signals", 2, ["OneThreadsSignalsStayInOrder"])
FENCES = DIRECT.job("fences", 2, ["AFenceOrdersCallsOnAnyWindows"])

# A replacement is padded to the length of what it replaces.
WEAKENINGS = [
    (ALLREDUCE, b"st.release.sys", b"st.relaxed.sys"),
    (ALLREDUCE, b"ld.acquire.sys", b"ld.relaxed.sys"),
    (ALLREDUCE, b"st.release.sys", b"st.release.cta"),
    (ALLREDUCE, b"ld.acquire.sys", b"ld.acquire.cta"),
    (ALLREDUCE, b"st.relaxed.sys", b"st"),
    (SIGNALS, b"fence.acq_rel.sys", b"fence.acq_rel.gpu"),
    (SIGNALS, b"ld.acquire.sys", b"ld.relaxed.sys"),
    (FENCES, b"fence.sc.sys", b"fence.sc.gpu"),
]


def is_noticed(build_folder: Path, job: Job, strong: bytes, weak: bytes) -> bool:
    original = (build_folder / job.program).read_bytes()
    with tempfile.TemporaryDirectory(dir=build_folder) as folder:
        program = Path(folder).resolve() / "weakened"
        program.write_bytes(original.replace(strong, weak.rjust(len(strong))))
        program.chmod(0o700)
        outcome = simulated_machine(build_folder).run(replace(job, program=str(program)), 240)
    print(f"== {job.title}: {strong!r} as {weak!r}\n{outcome.output}", flush=True)
    return outcome.exit_code != 0 and "races with" in outcome.output


if __name__ == "__main__":
    missed = [(case[0].title, *case[1:]) for case in WEAKENINGS if not is_noticed(Path(sys.argv[1]), *case)]
    sys.exit(f"not noticed: {missed}" if missed else 0)

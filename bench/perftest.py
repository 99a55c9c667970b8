"""Runs ucx_perftest's ucp_am_lat as the two ranks of a job, and prints its time as Weft's programs do.

latency.py starts it in a private network, with the path of ucx_perftest and more options as arguments.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

SIOCSIFFLAGS = 0x8914
IFF_UP = 1
TCP_LISTEN = "0A"


def raise_loopback() -> None:
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", IFF_UP))


def server_listens() -> bool:
    # A trial connection would be taken for the client's. Nothing else listens in this network.
    return any(line.split()[3] == TCP_LISTEN for line in Path("/proc/net/tcp").read_text().splitlines())


def median_microseconds(text: str) -> float:
    """Reads ucx_perftest's comma-separated output."""
    lines = [line.split(",") for line in text.splitlines()]
    for heading, values in zip(lines, lines[1:]):
        if "50.0_percentile_lat" in heading:
            return float(values[heading.index("50.0_percentile_lat")])
    raise ValueError(f"no median latency in:\n{text}")


def main(program: str, *options: str) -> None:
    command = [program, "-t", "ucp_am_lat", "-f", "-v", *options]
    if os.environ["PMI_RANK"] == "1":
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return
    raise_loopback()
    while not server_listens():
        time.sleep(0.01)
    text = subprocess.check_output([*command, "127.0.0.1"], text=True)
    version = subprocess.check_output([Path(program).with_name("ucx_info"), "-v"], text=True).splitlines()[0]
    print(f"library ucx_perftest {version.split()[-1]}\nranks 2\nam:8 {median_microseconds(text):.4f} us")


if __name__ == "__main__":
    main(*sys.argv[1:])

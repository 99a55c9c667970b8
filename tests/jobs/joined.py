"""Runs a command in each of several clients of one 'weft join'.

usage: joined.py RANKS PROGRAM [RANKS PROGRAM]... -- ARGUMENT...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from jobs import MPIEXEC, Server

border = sys.argv.index("--")
clients = list(zip(sys.argv[1:border:2], sys.argv[2:border:2]))
with tempfile.TemporaryDirectory() as folder:
    server = Server(len(clients), Path(folder))
    launchers = [
        subprocess.Popen(
            [MPIEXEC, *server.flags_for(str(client)), "-n", ranks, program, *sys.argv[border + 1 :]]
        )
        for client, (ranks, program) in enumerate(clients)
    ]
    codes = [launcher.wait() for launcher in launchers]
    sys.exit(1 if any(codes) else server.finish().code)

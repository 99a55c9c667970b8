"""Uses each part of MPI once, through mpi4py."""

import json
from pathlib import Path

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
left, right = (rank - 1) % size, (rank + 1) % size


def messages():
    grid = np.arange(300 * 300, dtype="d").reshape(300, 300) + rank
    column = MPI.DOUBLE.Create_vector(300, 1, 300).Commit()
    edge = np.empty(300)
    world.Sendrecv([grid, 1, column], right, recvbuf=edge, source=left)
    column.Free()
    request = world.isend({"from": rank}, right)
    note = world.mprobe(left).recv()
    request.wait()
    return [edge.sum(), note]


def collectives():
    def keep_larger(incoming, total, _):
        np.maximum(np.frombuffer(incoming, "i"), np.frombuffer(total, "i"), out=np.frombuffer(total, "i"))

    values = np.arange(100_003, dtype="i") % (7 + rank)
    total, largest = np.empty_like(values), np.empty_like(values)
    larger = MPI.Op.Create(keep_larger, commute=True)
    MPI.Request.Waitall([world.Iallreduce(values, total), world.Iallreduce(values, largest, larger)])
    larger.Free()
    ring = world.Create_cart([size], periods=[True])
    around = ring.neighbor_allgather(rank)
    ring.Free()
    return [int(total.sum()), int(largest.sum()), world.scan(rank), world.alltoall([rank] * size), around]


def windows():
    counter = np.zeros(1, "i")
    window = MPI.Win.Create(counter, comm=world)
    window.Fence()
    window.Accumulate(np.array([rank + 1], "i"), 0)
    window.Fence()
    window.Free()
    return int(counter[0])


def files():
    file = MPI.File.Open(world, "interleaved", MPI.MODE_CREATE | MPI.MODE_RDWR)
    every_nth = MPI.INT.Create_resized(0, 4 * size).Commit()
    file.Set_view(4 * rank, MPI.INT, every_nth)
    file.Write_all(np.arange(4, dtype="i") * 10 + rank)
    file.Close()
    every_nth.Free()
    world.Barrier()
    return np.fromfile("interleaved", "i").tolist()


def errors():
    try:
        world.send(None, size)
    except MPI.Exception as error:
        return error.Get_error_class() == MPI.ERR_RANK
    return False


seen = world.gather([part() for part in (messages, collectives, windows, files, errors)])
if rank == 0:
    Path("result.json").write_text(json.dumps({"ranks": size, "seen": seen}))

"""Writes one HDF5 file from all ranks, and reads it back with no MPI."""

import hashlib
import json
from pathlib import Path

import h5py
import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
field = np.arange(600 * 120 * size, dtype="d").reshape(600, -1)
layouts = {
    "plain": {},
    "chunked": {"chunks": (50, 70)},
    "packed": {"chunks": (50, 70), "compression": "gzip"},
}

with h5py.File("fields.h5", "w", driver="mpio", comm=world) as file:
    for name, layout in layouts.items():
        dataset = file.create_dataset(name, field.shape, "d", **layout)
        with dataset.collective:
            dataset[:, rank::size] = field[:, rank::size]
    file.create_dataset("independent", field.shape, "d")[rank::size] = field[rank::size]

with h5py.File("fields.h5", "r", driver="mpio", comm=world) as file:
    for dataset in file.values():
        with dataset.collective:
            assert np.array_equal(dataset[rank::size, 5:], field[rank::size, 5:]), dataset.name

if rank == 0:
    with h5py.File("fields.h5", "r") as file:
        assert all(np.array_equal(dataset[...], field) for dataset in file.values())
        digests = {name: hashlib.sha256(dataset[...]).hexdigest() for name, dataset in file.items()}
    Path("result.json").write_text(json.dumps({"ranks": size, "digests": digests}))

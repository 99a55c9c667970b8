"""Turns the tables in mpi_shim/table into headers and entry points."""

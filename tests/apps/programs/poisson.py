"""Solves Poisson's equation on a square with three of PETSc's solvers. MUMPS calls MPI from Fortran."""

import json
from pathlib import Path

from petsc4py import PETSc

SIDE = 60
SOLVERS = [("cg", "jacobi", None), ("gmres", "asm", None), ("preonly", "lu", "mumps")]

matrix = PETSc.Mat().createAIJ([SIDE * SIDE] * 2, nnz=(5, 5))
for row in range(*matrix.getOwnershipRange()):
    y, x = divmod(row, SIDE)
    matrix[row, row] = 4
    for near_y, near_x in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
        if 0 <= near_y < SIDE and 0 <= near_x < SIDE:
            matrix[row, near_y * SIDE + near_x] = -1
matrix.assemble()
solution, load = matrix.createVecs()
load.set(1)

result = {"ranks": PETSc.COMM_WORLD.size, "iterations": [], "norms": []}
for method, preconditioner, package in SOLVERS:
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType(method)
    solver.setTolerances(rtol=1e-10)
    solver.getPC().setType(preconditioner)
    if package:
        solver.getPC().setFactorSolverType(package)
    solver.solve(load, solution)
    assert (matrix * solution - load).norm() < 1e-5, method
    result["iterations"].append(solver.getIterationNumber())
    result["norms"].append(solution.norm())

if PETSc.COMM_WORLD.rank == 0:
    Path("result.json").write_text(json.dumps(result))

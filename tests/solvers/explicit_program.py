"""What each rank runs for explicit steps of systems. One rank takes no short cut, and more take all."""

import json

import numpy as np
from mpi4py import MPI

import ceedpy
from ceedpy.solvers import explicit_sum

comm, ceed, answer, lumped = MPI.COMM_WORLD, ceedpy.Ceed("/cpu/ref"), {}, {"quadrature": "lobatto"}
if comm.size > 1:
    explicit_sum._LEAST_ON_HOST = 0


def mass(u, v, x):
    """The components' masses are in proportion on some ranks only."""
    return {"u": (u, 0), "v": (v * np.stack([2, 1 + np.maximum(x[0] - 0.8, 0)]), 0)}


for cells in (4, 3), (3, 1):  # a fourth rank has none of the latter
    for family in "lagrange", "discontinuous":
        V = ceedpy.Space(ceed, ceedpy.Mesh.box(cells, comm=comm), 2, 2, family=family)
        W, walls = ceedpy.Mixed(u=V, v=V), {"left": {"u": lambda x, *, t=0.0: t * x}} if family == "lagrange" else None
        F = W.form(lambda du, v: {"u": (-v, 0), "v": (0, du)}, **lumped)
        F += W.form(lambda u: {"v": ([u[0] - u[1], u[1] - u[0]], 0)}, interior=True)
        steps = ceedpy.evolve(
            W.form(mass, **lumped), F, {"u": lambda x: np.sin(3 * x)}, end=0.02, dt=0.01, method="rk4", dirichlet=walls
        )
        *_, (_, w) = steps
        answer[f"{family} {cells}"] = W.integrate(lambda u, v, x: (u + v) @ x, w)
if comm.rank == 0:
    print(json.dumps(answer))

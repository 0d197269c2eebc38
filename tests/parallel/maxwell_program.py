"""What each rank runs for multigrid in H(curl) and H(div), and for `eigen`. Rank 0 prints numbers and iterations."""

import json

import numpy as np
from family_forms import definite, two_conductors
from mpi4py import MPI
from solid_meshes import solids

import ceedpy
from ceedpy import Mesh, Space
from ceedpy.mesh.mesh import scattered

comm, ceed, answer = MPI.COMM_WORLD, ceedpy.Ceed("/cpu/ref"), {}
meshes = {
    "layers": (scattered(lambda: solids("layers", 8), comm), 1),
    "periodic": (Mesh.box((28, 28), "triangle", periodic=[True, False], comm=comm), 2),
    "two cells": (Mesh.box((2, 1), comm=comm), 3),
}
for name, (mesh, degree) in meshes.items():
    for family in "nedelec", "raviart-thomas":
        V = Space(ceed, mesh, degree, family=family)
        F = definite(V, lambda x: np.cos(3 * x[::-1]))
        if name == "periodic":
            F += V.form(lambda u: ([(u[0] - u[1]) / 999, (u[1] - u[0]) / 999], 0), interior=True)
        u = (solver := ceedpy.Solver(F, {mesh.boundaries[-1]: 1.0}, rtol=1e-8)).solve()
        step = solver.history[0]
        answer[f"{family} {name}"] = V.integrate(lambda u: u @ u, u), step.preconditioner, step.iterations

for family in "nedelec", "raviart-thomas":
    V = Space(ceed, Mesh.box([16, 8, 8], "tetrahedron", comm=comm), family=family)
    F = two_conductors(V, np.cos)
    u = (solver := ceedpy.Solver(F, {"all": 0.0}, rtol=1e-8)).solve()
    work = u.dot(F @ V.interpolate(0.0))
    answer[f"{family} islands"] = work, solver.history[0].preconditioner, solver.history[0].iterations

V = Space(ceed, Mesh.box((4, 4), comm=comm), family="nedelec")
for name, near in ("lowest", None), ("near", 21.0):
    K, M = V.form(lambda curl_u: (0, curl_u)), V.form(lambda u: (u, 0))
    values, modes = ceedpy.eigen(K, M, 3, {"all": 0.0}, near=near, rtol=1e-5)
    answer[name] = [*values / np.pi**2, *(V.integrate(lambda u: u @ u, u) for u in modes)]
if comm.rank == 0:
    print(json.dumps(answer))

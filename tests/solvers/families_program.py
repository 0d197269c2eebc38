"""What each rank runs for a solve in each family, as "auto" chooses it. Rank 0 prints the integrals and the choices."""

import json

import numpy as np
from family_forms import definite, interior_penalty
from mpi4py import MPI
from small_meshes import scrambled

import ceedpy
from ceedpy import Mixed, Space
from ceedpy.mesh.mesh import scattered

comm, ceed, answer = MPI.COMM_WORLD, ceedpy.Ceed("/cpu/ref"), {}
mesh = scattered(lambda: scrambled("mixed", 6), comm)


def load(x):
    return np.cos(3 * x[::-1]) + x * x


def stokes(du, p, x):
    return {"u": (-load(x), du - p * np.eye(2)), "p": (-np.trace(du), 0)}


problems = {
    "lagrange": (Space(ceed, mesh, 2).form(lambda du, x: (-load(x)[0], du)), {"all": 0.0}),
    "discontinuous": (interior_penalty(Space(ceed, mesh, 2, family="discontinuous"), lambda x: load(x)[0]), None),
    **{
        name: (definite(Space(ceed, mesh, 2, family=name), load), {"all": 0.0})
        for name in ("nedelec", "raviart-thomas")
    },
    "mixed": (Mixed(u=Space(ceed, mesh, 2, 2), p=Space(ceed, mesh, 1)).form(stokes), {"all": {"u": 0.0}}),
}
for name, (F, walls) in problems.items():
    u = (solver := ceedpy.Solver(F, walls, rtol=1e-10)).solve()
    answer[name] = F.space.integrate(lambda u: np.sum(u**2), u), solver.history[-1].preconditioner
if comm.rank == 0:
    print(json.dumps(answer))

"""Whole solves to 1e-8 in the other spaces, on warped cubes of two sizes: iterations, and time from mesh to answer."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
from common import ceedpy, command_line, require_close, start, verdict
from families import curl_curl, div_div, penalty, warped_cube
from saddle_points import solid


class Timed(NamedTuple):
    iterations: int | None
    answered: float
    """When the first answer was there."""
    again: float | None


def solved(ceed, solver, **arguments):
    solver.solve(**arguments)
    ceed.synchronize()
    answered, u = time.perf_counter(), solver.solve(**arguments)
    ceed.synchronize()
    return u, Timed(sum(step.iterations for step in solver.history), answered, time.perf_counter() - answered)


def definite(problem, ceed, V):
    F, _, _, energy = problem(V)
    load = V.form(lambda u, x: (np.cos(3 * x[::-1]) + x * x if np.ndim(u) else np.cos(3 * x[0]), 0))
    b = load @ V.interpolate(0.0)
    u, timed = solved(ceed, ceedpy.Solver(F, rtol=1e-8), rhs=b)
    require_close(f"the solution's energy in {V}", energy(u), u.dot(b), 1e-6)
    return timed


def nearly_incompressible(ceed, W):
    w, timed = solved(ceed, ceedpy.Solver(W.form(solid), {"left": {"u": 0.0}}, rtol=1e-8))
    energy = W.integrate(lambda du, p: np.sum(du * (du + du.T)) + p**2 / 4999, w)
    require_close("the solid's energy", energy, W.integrate(lambda u: -u[1], w), 1e-6)
    return timed


def cavity(ceed, V):
    """The warp leaves the cube's walls where they are."""
    K, M = V.form(lambda curl_u: (0, curl_u)), V.form(lambda u: (u, 0))
    values, answered = ceedpy.eigen(K, M, 5, {"all": 0.0}, rtol=1e-6)[0], time.perf_counter()
    require_close("the cavity's eigenvalues", values, np.pi**2 * np.array([2, 2, 2, 3, 3]), 10 * V.size ** (-2 / 3))
    return Timed(None, answered, None)


def with_pressure(ceed, mesh, degree):
    return ceedpy.Mixed(u=ceedpy.Space(ceed, mesh, degree + 1, 3), p=ceedpy.Space(ceed, mesh, degree))


PROBLEMS = {
    "curl-curl": (partial(definite, curl_curl), partial(ceedpy.Space, family="nedelec"), 30),
    "div-div": (partial(definite, div_div), partial(ceedpy.Space, family="raviart-thomas"), 30),
    "penalty": (partial(definite, partial(penalty, factor=3)), partial(ceedpy.Space, family="discontinuous"), 30),
    "solid": (nearly_incompressible, with_pressure, 80),
    "cavity": (cavity, partial(ceedpy.Space, family="nedelec"), None),
}
"""Each has its solve, its space and the most iterations. The solid's degree is its pressure's."""


def side_for(space, kind, degree, dofs):
    """The unknowns are a cubic polynomial in the side, whose leading coefficient is a third difference."""
    sizes = [space(ceedpy.Ceed("/cpu/ref"), ceedpy.Mesh.box([n] * 3, kind), degree).size for n in range(1, 5)]
    return max(round((6 * dofs / np.diff(sizes, 3)[0]) ** (1 / 3)), 2)


def measure(ceed, name, kind, degree, dofs):
    solve, space, _ = PROBLEMS[name]
    side = side_for(space, kind, degree, dofs)
    begun, V = time.perf_counter(), space(ceed, warped_cube(side, kind), degree)
    iterations, answered, again = solve(ceed, V)
    line = f"{name:10}{kind:12}{degree:6}{V.size:12,}{iterations or '':>12}{answered - begun:9.2f}"
    print(line + (f"{again:9.3f}" if again else ""), flush=True)
    return iterations


def main():
    parser = command_line(__doc__, resource="auto", dofs=None, degree=[1, 2, 4])
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--cells", nargs="+", default=["hexahedron", "prism", "tetrahedron"])
    options, ceed = start(parser, 1e5, 3e6)
    print("The smaller size of each pair compiles the kernels, unless they are in the cache.")
    print(f"{'problem':10}{'cells':12}degree    unknowns  iterations  whole s  again s")
    for name in options.problems:
        counts = [
            measure(ceed, name, kind, degree, dofs)
            for kind in options.cells
            for degree in options.degree
            for dofs in (options.dofs / 8, options.dofs)
        ]
        if most := PROBLEMS[name][2]:
            verdict(f"most iterations, {name}", max(counts), most=most)


if __name__ == "__main__":
    main()

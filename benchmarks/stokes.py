"""Stokes flow in a warped cube, to 1e-8, with the preconditioner that "auto" chooses."""

import statistics
import time

import numpy as np
from common import command_line, require_close, start, verdict

import ceedpy


def velocity(x):
    """It has no divergence, and its Laplacian is -2π² times itself."""
    sines, cosines = np.sin(np.pi * x), np.cos(np.pi * x)
    return np.stack([sines[(d + 1) % 3] * cosines[(d + 2) % 3] for d in range(3)])


def stokes(du, p, x):
    """The pressure is xyz."""
    load = 2 * np.pi**2 * velocity(x) + np.stack([x[1] * x[2], x[0] * x[2], x[0] * x[1]])
    return {"u": (-load, du - p * np.eye(3)), "p": (-np.trace(du), 0)}


def measure(ceed, degree, dofs, options):
    side = max(round((dofs / (3 * degree**3 + (degree - 1) ** 3)) ** (1 / 3)), 2)
    begun = time.perf_counter()
    mesh = ceedpy.Mesh.box((side,) * 3, options.cell).transform(lambda x: x + 0.05 * np.sin(np.pi * x).prod(axis=0))
    W = ceedpy.Mixed(u=ceedpy.Space(ceed, mesh, degree, 3), p=ceedpy.Space(ceed, mesh, degree - 1))
    solver, seconds = ceedpy.Solver(W.form(stokes), {"all": {"u": velocity}}, rtol=1e-8), []
    for _ in range(1 + options.rounds):  # the first sets up
        w = solver.solve()
        ceed.synchronize()
        seconds.append(time.perf_counter() - begun - sum(seconds))
    tolerance = max(1e-6, (2 / side) ** (degree + 1) / degree**2)
    require_close("the velocity", W.split(w)["u"], W["u"].interpolate(velocity), tolerance)
    iterations, again = sum(step.iterations for step in solver.history), statistics.median(seconds[1:])
    print(f"{degree:6}{W.size:12,}{iterations:12}{seconds[0]:9.2f}{again:9.3f}  {solver.history[-1].preconditioner}")
    return iterations, W.size / again / 1e6


def main():
    parser = command_line(__doc__, resource="auto", dofs=None, degree=[2, 3, 4], rounds=3)
    parser.add_argument("--cell", default="hexahedron", choices=["hexahedron", "prism", "tetrahedron"])
    options, ceed = start(parser, 1e5)
    print("The smaller size of each pair compiles the kernels, unless they are in the cache.")
    print("degree    unknowns  iterations  whole s  again s")
    found = [measure(ceed, p, dofs, options) for p in options.degree for dofs in (options.dofs / 27, options.dofs)]
    iterations, rates = zip(*found[1::2])
    verdict("most iterations", max(iterations), most=40)
    verdict("geometric mean, for an H100", statistics.geometric_mean(rates), least=18, unit=" million unknowns/s")


if __name__ == "__main__":
    main()

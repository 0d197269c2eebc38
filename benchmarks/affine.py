"""Laplace and elasticity through `Space.form` on affine cells."""

import gc

import numpy as np
from common import application, ceedpy, command_line, require_close, start, verdict
from laws import elasticity

from ceedpy.bakeoff.timing import median_seconds
from ceedpy.interface.context import Context

LONGEST_SIDE = 80
SHEAR = np.array([[1.0, 0.3, -0.2], [0.1, 0.8, 0.4], [-0.3, 0.2, 1.3]])
SLOPES = np.array([[1.0, 2.0, -1.0], [0.5, -1.0, 3.0], [2.0, 0.25, 1.5]])


def laplace(du):
    return 0, du


ROWS = {laplace: (SLOPES[0], [3, 12, 18, 18]), elasticity: (SLOPES, [3, 13, 18])}
"""The gradient of a linear function, and from degree 1 the H100's targets on tetrahedra, in 10^9 unknowns/s."""


def checked_form(ceed, mesh, physics, degree, by_cell):
    """A linear function's energy is known on any mesh."""
    backend, slopes = Context.of(ceed).backend, ROWS[physics][0]
    backend.costs = backend.costs._replace(by_cell=by_cell)
    V = ceedpy.Space(ceed, mesh, degree, slopes.size // 3)
    F, u = V.form(physics), V.interpolate(lambda x: slopes @ x)
    expected = np.sum(slopes * physics(slopes)[1]) * np.linalg.det(SHEAR)
    require_close(f"the energy of {physics.__name__} at degree {degree}", u.dot(F @ u), expected, 1e-8)
    return F


def rates(ceed, physics, degree, options):
    """By cell, and by point if that is asked for."""
    side = round(((options.dofs / (ROWS[physics][0].size // 3)) ** (1 / 3) - 1) / degree)
    mesh = ceedpy.Mesh.box([min(max(side, 1), LONGEST_SIDE)] * 3, options.cell).transform(lambda x: SHEAR @ x)
    forms = [checked_form(ceed, mesh, physics, degree, by_cell) for by_cell in (True, False)[: 1 + options.by_point]]
    calls, results = zip(*(application(ceed, F) for F in forms))
    seconds = median_seconds(calls, ceed.synchronize)
    if options.by_point:
        require_close(f"{physics.__name__} at degree {degree} by cell, against by point,", *results)
    return [forms[0].shape[0] / 1e9 / each for each in seconds]


def main():
    parser = command_line(__doc__, resource="auto", dofs=None)
    parser.add_argument("--cell", choices=["tetrahedron", "hexahedron"], default="tetrahedron", help="their kind")
    parser.add_argument("--by-point", action="store_true", help="also with the geometry taken at each point")
    options, ceed = start(parser, 5e5, 3e6)
    has_targets = options.cell == "tetrahedron" and "H100" in ceed.device
    print("10^9 unknowns/s")
    for physics, (_, targets) in ROWS.items():
        for degree, target in enumerate(targets, 1):
            rate, *by_point = rates(ceed, physics, degree, options)
            verdict(f"{physics.__name__}, degree {degree}", rate, least=target if has_targets else None)
            for other in by_point:
                verdict("  ÷ the rate by point", rate / other)
            gc.collect()
    print("every energy is exact")


if __name__ == "__main__":
    main()

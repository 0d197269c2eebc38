"""More than 2^31 quadrature values, and offsets past 2^31, with every answer checked.

It needs 20 GB in float64. On a CPU, or with deterministic=1, the scatter's tables take some 14 GB more on the host.
"""

import argparse
import time

import numpy as np
from common import ceedpy, open_ceed, require_close, rough_vector

from ceedpy import BASIS_NONE, EVAL_GRAD, EVAL_WEIGHT, GAUSS, VECTOR_ACTIVE, VECTOR_NONE
from ceedpy.bakeoff import cube, physics

P, Q = 3, 10  # many points for few nodes, so that the mesh is quick to number


def operator(ceed, qf, **fields):
    result = ceed.Operator(qf)
    for name, field in fields.items():
        result.set_field(name, *field)
    return result


def space(ceed, side, P, components):
    nodes = (side * (P - 1) + 1) ** 3
    restriction = ceed.ElemRestriction(side**3, P**3, components, nodes, components * nodes, cube.offsets(side, P - 1))
    return restriction, ceed.BasisTensorH1Lagrange(3, components, P, Q, GAUSS)


def quadrature_data(ceed, side, tolerance):
    """Laplace on a warped cube from stored factors, against the same with the geometry recomputed."""
    coordinates, mesh = ceed.Vector(3 * (side + 1) ** 3), space(ceed, side, 2, 3)
    coordinates.set_array(cube.vertices(side))
    geometry = {"dx": (*mesh, coordinates), "weights": (ceedpy.ELEMRESTRICTION_NONE, mesh[1], VECTOR_NONE)}
    unknown = (*space(ceed, side, P, 1), VECTOR_ACTIVE)
    qf = ceed.QFunction(physics.poisson)
    for field in ("du", 3, EVAL_GRAD), ("dx", (3, 3), EVAL_GRAD), ("weights", 1, EVAL_WEIGHT):
        qf.add_input(*field)
    qf.add_output("dv", 3, EVAL_GRAD)
    recomputed = operator(ceed, qf, du=unknown, **geometry, dv=unknown)
    u = rough_vector(ceed, recomputed.shape[1])
    expected, diagonal = recomputed @ u, recomputed.diagonal()

    count = side**3 * 6 * Q**3
    factors = ceed.Vector(count)
    for name, strides in ("the backend's", ceedpy.STRIDES_BACKEND), ("the user's", (1, side**3 * Q**3, Q**3)):
        qdata = ceed.StridedElemRestriction(side**3, Q**3, 6, count, strides), BASIS_NONE, factors
        factors.set_value(np.nan)
        operator(ceed, ceed.QFunctionByName("Poisson3DBuild"), **geometry, qdata=qdata).apply(VECTOR_NONE, VECTOR_NONE)
        stored = operator(ceed, ceed.QFunctionByName("Poisson3DApply"), du=unknown, qdata=qdata, dv=unknown)
        require_close(f"the action with {name} strides", stored @ u, expected, tolerance)
        require_close(f"the diagonal with {name} strides", stored.diagonal(), diagonal, tolerance)
        print(f"{count:,} quadrature values ({count / 2**31:.2f} x 2^31) with {name} strides: right", flush=True)
    return factors


def offsets(ceed, whole, tolerance):
    """Add to entries at both ends of the long vector, and read them back."""
    places = np.concatenate([np.arange(500), len(whole) - 1 - np.arange(500)] * 2)
    restriction = ceed.ElemRestriction(1000, 2, 1, 1, len(whole), places)
    values, back = rough_vector(ceed, 2000), ceed.Vector(2000)
    whole.set_value(0)
    restriction.T.apply(values, whole)
    restriction.apply(whole, back)
    sums = np.asarray(values).reshape(2, 1000).sum(0)
    require_close("the scatter and gather", back, np.tile(sums, 2), tolerance)
    require_close("the norm of the long vector", whole.norm(), np.linalg.norm(sums), tolerance)
    print(f"offsets up to {places.max():,}: right")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resource", default="/gpu/cuda", help="add :dtype=float32 for half the memory")
    parser.add_argument("--side", type=int, default=72, help="elements along an edge")
    options = parser.parse_args()
    ceed, start = open_ceed(options.resource), time.perf_counter()
    print(repr(ceed))
    tolerance = 1e-10 if ceed.dtype == np.float64 else 1e-4
    offsets(ceed, quadrature_data(ceed, options.side, tolerance), tolerance)
    print(f"{time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()

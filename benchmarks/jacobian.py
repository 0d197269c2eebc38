"""The Jacobian of neo-Hookean elasticity on hexahedra, against the memory limit for 19 stored numbers a point."""

import gc
import re
from statistics import geometric_mean

import numpy as np
from common import application, ceedpy, command_line, require_close, rough_vector, start, verdict

from ceedpy.bakeoff import cube
from ceedpy.bakeoff.timing import copy_bandwidth, median_seconds
from ceedpy.forms.geometry import GEOMETRIES
from ceedpy.interface.context import Context
from ceedpy.interface.objects.operator_base import program_of

LIMIT_NUMBERS = 19
"""The weight, the inverse of the cell's Jacobian, and the displacement's gradient."""


def stress(du, *, lam=1.5):
    F = np.eye(3) + du
    return 0, F + (lam * np.log(np.linalg.det(F)) - 1) * np.linalg.inv(F).T


def problem(ceed, degree, dofs, geometry):
    """The form, and a displacement with strains of up to a fifth."""
    side = max(1, round(((dofs / 3) ** (1 / 3) - 1) / degree))
    V = ceedpy.Space(ceed, ceedpy.Mesh.box([side] * 3).transform(cube.warp), degree, components=3)
    return V.form(stress, geometry=geometry), V.interpolate(
        lambda x: 0.2 * np.array([x[1] * x[2], np.sin(x[0] - x[2]), x[0] * x[1]])
    )


def difference(F, u):
    """The central difference along the rough vector, with a step that changes the strains by about 1e-5."""
    ceed, step = F.space.ceed, 1e-5 / len(u) ** (1 / 3)
    ahead, behind = (F @ rough_vector(ceed, len(u)).scale(h).axpy(1, u) for h in (step, -step))
    return np.asarray(ahead.axpy(-1, behind).scale(0.5 / step))


def registers_and_spills(ceed, plan):
    """Of a thread, with the spills in bytes; or None if the compiler does not say."""
    backend = Context.of(ceed).backend
    if ceed.resource != "/gpu/cuda":
        return None
    compiler = backend.runtime.compiler
    compiler.compile(backend.source(plan))
    return [int(re.search(pattern, compiler.log)[1]) for pattern in (r"Used (\d+) reg", r"(\d+) bytes spill stores")]


def measure(ceed, degree, dofs, geometry):
    """The share of the limit, and the bytes spilled."""
    F, u = problem(ceed, degree, dofs, geometry)
    J = F.jacobian(u)
    call, v = application(ceed, J)
    [seconds], bandwidth = median_seconds([call], ceed.synchronize), copy_bandwidth(ceed)
    require_close(f"the Jacobian at degree {degree}, against a difference,", v, difference(F, u), 1e-5)

    (term,) = program_of(J).terms
    plan, passive = (
        term.action.plan,
        [b for b in term.action.inputs if term.inputs[b.vector] is not ceedpy.VECTOR_ACTIVE],
    )
    stored = sum(binding.size for binding in passive if binding.map and not binding.basis)
    least_bytes = F.space.mesh.cell_count * (8 * LIMIT_NUMBERS * plan.points + 4 * (degree + 1) ** 3) + 16 * len(v)
    share, usage = least_bytes / bandwidth / seconds, registers_and_spills(ceed, plan)
    print(
        f"p={degree}, {len(v)} unknowns: {len(v) / seconds / 1e9:#.4g} GDoF/s, {share:.1%} of the limit at "
        f"{bandwidth / 1e9:.0f} GB/s; {stored} numbers stored a point"
        + (", and the geometry recomputed" if any(binding.map and binding.basis for binding in passive) else "")
        + ("; {} registers, {} bytes spilled".format(*usage) if usage else ""),
        flush=True,
    )
    return share, usage and usage[1]


def main():
    parser = command_line(__doc__, resource="/gpu/cuda", dofs=1e7)
    parser.add_argument("--degrees", type=int, nargs="+", default=[2, 3, 4], help="of the elements")
    parser.add_argument("--geometry", choices=GEOMETRIES, default="auto", help="the form's")
    (options, ceed), results = start(parser), []
    for degree in options.degrees:
        results.append(measure(ceed, degree, options.dofs, options.geometry))
        gc.collect()
    shares, spills = zip(*results)
    verdict("geometric mean of the shares", 100 * geometric_mean(shares), least=50, unit="%")
    if None not in spills:
        verdict("most bytes spilled", max(spills))


if __name__ == "__main__":
    main()

"""What each choice of the CUDA generator is worth: the default kernel against one with that choice turned round."""

import argparse
import gc
from dataclasses import replace
from functools import partial
from statistics import geometric_mean
from unittest.mock import patch

from common import application, bakeoff, ceedpy, open_ceed, require_close

from ceedpy.backends.generator.blocks import heuristics
from ceedpy.backends.generator.blocks.heuristics import default_tuning
from ceedpy.bakeoff import Case, cube
from ceedpy.bakeoff.timing import median_seconds
from ceedpy.forms.geometry import chosen_geometry

DOFS = 1e7
STUDIES = [
    "zeroing",
    "async-copies",
    "two-buffers",
    "gather-ahead",
    "slices",
    "fences",
    "whole",
    "combining",
    "tensor-cores",
    "curved",
    "deterministic",
    "float32",
]


def curved(ceed, cell, geometry):
    """On cells of degree 2."""
    case = Case.near(int(cell[0]), int(cell[1]), DOFS)
    V = ceedpy.Space(ceed, ceedpy.Mesh.box([case.side] * 3).transform(cube.warp, 2), case.degree, case.components)
    f = (lambda u: (u, 0)) if case.is_mass else (lambda du: (0, du))
    form = V.form(f, geometry=geometry, quadrature="lobatto" if case.is_collocated else None)
    if geometry == "recomputed":
        print(f"{'':16}{cell}: auto is {chosen_geometry(form)}")
    return form


def tetrahedra(ceed, degree):
    mesh = ceedpy.Mesh.box([min(64, round((DOFS / 5) ** (1 / 3) / degree))] * 3, cell="tetrahedron")
    return ceedpy.Space(ceed, mesh, degree).form(lambda du: (0, du))


def timed(options, make, **choices):
    """The call, its result and its Ceed, once compiled with these choices. A Ceed would remember an earlier kernel."""
    ceed = ceedpy.Ceed("/gpu/cuda", **options)

    def chosen(flow, target):
        default = default_tuning(flow, target)
        return replace(default, **choices) if flow.outputs else default  # set-up kernels stay as they are

    with patch.object(heuristics, "default_tuning", chosen):
        call, v = application(ceed, make(ceed))
        call()
    return call, v, ceed


def compare(title, sides, operators):
    """`sides` are two functions from a maker of operators to what `timed` gives."""
    ratios = {}
    for name, make in operators.items():
        (base, expected, ceed), (other, found, _) = (side(make) for side in sides)
        before, after = median_seconds([base, other], ceed.synchronize, 5)
        require_close(f"{title}, {name},", found.norm(), expected.norm(), 1e-9 if found.dtype == "float64" else 1e-4)
        ratios[name] = before / after
        print(
            f"{title:16}{name:12}{len(found) / before / 1e9:9.2f}{len(found) / after / 1e9:9.2f}{before / after:7.2f}"
        )
        del base, other, expected, found
        gc.collect()
    print(f"{title:16}{'geometric mean':30}{geometric_mean(ratios.values()):7.2f}", flush=True)


def cells(names, make=bakeoff):
    return {cell: partial(make, cell=cell) for cell in names.split()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=STUDIES)
    parser.add_argument("--cells", nargs="+", help="only these of a study's; 34 is BP3 at degree 4")
    options = parser.parse_args()
    ceed = open_ceed("/gpu/cuda")

    def switch(choice, off=False, on=True):
        return [partial(timed, {}, **{choice: state}) for state in (off, on)]

    def option(**options):
        return [partial(timed, {}), partial(timed, options)]

    def with_geometry(geometry, make):
        return timed({}, partial(make, geometry=geometry))

    def simplices(*degrees):
        return {f"tet{degree}": partial(tetrahedra, degree=degree) for degree in degrees}

    def instead(**choices):
        return [partial(timed, {}, **choices), partial(timed, {})]

    buffered = [partial(timed, {}, turns=turns, point_buffers=buffers) for turns, buffers in ((1, 1), (4, 2))]
    geometries = [partial(with_geometry, geometry) for geometry in ("stored", "recomputed")]
    studies = {
        "zeroing": (switch("zeroes"), cells("14 27 57")),
        "async-copies": (switch("point_buffers", 0, 1), cells("34 37 45 47 57")),
        "two-buffers": (buffered, cells("34 37 44 45 57")),
        "gather-ahead": (switch("turns", 1, 2), cells("34 44 53r 57r 37r 57")),
        "slices": (instead(held_factors=1, threads=128, registers=96), cells("31r 51r 52r")),
        "fences": (switch("fences"), cells("37r 38r")),
        "whole": (instead(whole=False, tensor_cores=True), simplices(2)),
        "combining": (switch("combines"), simplices(1, 2)),
        "tensor-cores": (instead(tensor_cores=False, threads=256), simplices(3, 4)),
        "curved": (geometries, cells("17 34 37 44 57", curved)),
        "deterministic": (option(deterministic=True), cells("12 14 17 32 34 37 52 54 57")),
        "float32": (option(dtype="float32"), cells(" ".join(n + p for n in "35" for p in "12345678"))),
    }
    print(f"{ceed.device}\n{'10^9 unknowns/s':28}{'without':>9}{'with':>9}{'ratio':>7}")
    for title in options.studies:
        sides, operators = studies[title]
        if chosen := {name: make for name, make in operators.items() if name in (options.cells or operators)}:
            compare(title, sides, chosen)


if __name__ == "__main__":
    main()

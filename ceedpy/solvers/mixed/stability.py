"""Whether a velocity's and a pressure's elements are an unstable pair. It is asked only after a solve has failed."""

import numpy as np

from ...ceed import Ceed
from ...elements.cells import PYRAMID, Cell
from ...elements.point_values import PointValues
from ...forms.api import Space, discrete_space
from ...forms.mixed import Mixed
from ...mesh.mesh import Mesh
from ...space.dirichlet import Dirichlet
from ...space.dofmap import DofMap
from ...space.mixed import MixedSpace
from ...space.pairs import PairSpace
from ..linearisation import Linearisation
from .blocks import Blocks
from .constraints import constraints

_CELLS = 2
"""Along each side of the box. A stable pair has no spurious mode on the cells round one vertex."""
_MOST_UNKNOWNS = 500
"""Of a cell. The check is dense."""


def instability(problem: Linearisation) -> str:
    """A sentence about the first such pair that no term of the pressure's own stabilises, or nothing."""
    if not isinstance(problem.space, MixedSpace) or isinstance(problem.space, PairSpace):
        return ""
    blocks = Blocks(problem)
    for name, constraint in problem.found(constraints).items():
        u, p = (blocks.spaces[part].dofmap for part in (constraint.velocity, name))
        if blocks.diagonal(name) or u.family == "discontinuous" or constraint.dim != problem.space.mesh.dim:
            continue
        if PointValues.family in (u.family, p.family):  # no Space can be asked for that
            continue
        for element in u.elements:
            can_check = element.cell is not PYRAMID and element.size * u.components <= _MOST_UNKNOWNS
            if can_check and (count := _spurious_modes(element.cell, u, p)):
                return (
                    f"The parts {constraint.velocity!r} ({u.family}, degree {u.degree}) and {name!r} ({p.family}, "
                    f"degree {p.degree}) are not a stable pair (the inf-sup condition): in a closed box of the "
                    f"{element.cell.name} cells round one vertex, {name!r} has modes besides the constant that do not "
                    f"act on {constraint.velocity!r} ({count} of them). Raise the degree of {constraint.velocity!r}, "
                    f"or add a term that stabilises {name!r}"
                )
    return ""


def _spurious_modes(cell: Cell, u: DofMap, p: DofMap) -> int:
    ceed, mesh = Ceed("/cpu/ref"), Mesh.box([_CELLS] * cell.dim, cell.name)
    V, Q = (Space(ceed, mesh, part.degree, part.components, family=part.family) for part in (u, p))
    W = Mixed(u=V, p=Q)
    F = W.form(lambda p: {"u": (0, p if u.orientations else p * np.eye(cell.dim))})
    free = np.setdiff1d(np.arange(V.size), Dirichlet(discrete_space(V), {"all": 0.0}).fixed)
    strengths = np.linalg.svd(F.assemble()[free][:, V.size :].toarray(), compute_uv=False)
    return Q.size - 1 - int(np.sum(strengths > 1e-9 * strengths.max(initial=0)))

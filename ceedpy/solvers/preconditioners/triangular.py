"""A block-triangular preconditioner for a mixed space: one sweep of block Gauss-Seidel, with the pressures first.

A pressure's block is its Schur complement. Were that and the velocity's block inverted exactly, GMRES would end in two
iterations (Murphy, Golub and Wathen, 2000).
"""

from collections.abc import Callable
from typing import NamedTuple

from ...interface.errors import CeedError
from ...interface.memory.entrywise import AXPBY, COPY, OfProduct
from ...interface.memory.vector import Vector
from ..linearisation import Linearisation
from ..matrix_free import MatrixFree
from ..mixed.blocks import Blocks
from ..mixed.constants import Centring, floating_parts
from ..mixed.constraints import Constraint, constraints
from ..mixed.schur import SchurForms
from ..replay import Stamp, joined
from ..workspace import run
from .base import Preconditioner
from .cycle import RESIDUAL

Maker = Callable[[Linearisation], Preconditioner]

_SUM = OfProduct(lambda product, v: product + v)


class _Stage(NamedTuple):
    name: str
    inverse: Preconditioner
    coupling: MatrixFree | None
    """To the parts of the earlier stages."""


class BlockTriangular(Preconditioner):
    """`for_block` and `for_pressure` make the preconditioners of a part's own block, and of the Schur forms."""

    is_strong, is_symmetric = True, False
    restart = 100  # with wind, a short cycle stalls; the vectors are made only as they are needed

    def __init__(self, problem: Linearisation, for_block: Maker, for_pressure: Maker) -> None:
        self._problem, blocks = problem, Blocks(problem)
        inverses: dict[str, Preconditioner] = {}
        for name, constraint in (found := problem.found(constraints)).items():
            inverses[name] = _SchurInverse(blocks, constraint, for_pressure)
        velocities = [constraint.velocity for constraint in found.values()]
        for name in dict.fromkeys([*velocities, *blocks.spaces]):
            if name not in inverses:
                if not (integrals := blocks.diagonal(name)):
                    raise CeedError(
                        f"the preconditioner 'block' cannot serve the part {name!r}: its own equation does not depend "
                        'on it, and it is no pressure; use "auto"'
                    )
                inverses[name] = for_block(blocks.on_part(name, integrals))
        order = list(inverses)
        self._stages = [_Stage(n, inverses[n], blocks.coupling(n, order[:k])) for k, n in enumerate(order)]
        self._r, self._z = problem.space.unset(), problem.space.unset()
        self._rs, self._zs = blocks.space.split(self._r), blocks.space.split(self._z)
        self._centrings: dict[str, Centring] = {}

    @staticmethod
    def can_serve(problem: Linearisation) -> bool:
        """Whether each part is a pressure, or has a block of its own."""
        blocks = Blocks(problem)
        return all(blocks.diagonal(name) for name in blocks.spaces.keys() - problem.found(constraints))

    def update(self, thorough: bool) -> None:
        for stage in self._stages:
            stage.inverse.update(thorough)
        known = self._centrings
        self._centrings = {n: known.get(n) or Centring(self._zs[n]) for n in self._problem.found(floating_parts)}
        self.is_singular = any(stage.inverse.is_singular for stage in self._stages)

    def prepare(self) -> Stamp:
        parts = [part for _, *both in self._stages for part in both if part]
        return joined([list(self._centrings.values()), *(part.prepare() for part in parts)])

    def apply(self, r: Vector, z: Vector) -> None:
        run(COPY, [r], self._r)
        for name, inverse, coupling in self._stages:
            if coupling:  # it is zero in the other parts' rows
                coupling.fused(RESIDUAL, [self._z, self._r], self._r)
            inverse.apply(self._rs[name], self._zs[name])
            if name in self._centrings:
                self._centrings[name].apply()
        run(COPY, [self._z], z)


class _SchurInverse(Preconditioner):
    def __init__(self, blocks: Blocks, constraint: Constraint, make: Maker) -> None:
        self._forms = forms = SchurForms(blocks, constraint)
        self._mass, self._laplacian = (make(problem) if problem else None for problem in (forms.mass, forms.laplacian))
        self._source, self._second = (blocks.spaces[constraint.pressure].unset() for _ in range(2))

    def update(self, thorough: bool) -> None:
        self._forms.update()
        for inverse in filter(None, [self._mass, self._laplacian]):
            inverse.update(thorough)

    def prepare(self) -> Stamp:
        return joined(part.prepare() for part in (self._mass, self._laplacian, self._forms.convection) if part)

    def apply(self, r: Vector, z: Vector) -> None:
        first = self._mass or self._laplacian
        assert first
        first.apply(r, z)
        if self._mass and self._laplacian:
            if convection := self._forms.convection:
                convection.fused(_SUM, [z, r], self._source)
            self._laplacian.apply(self._source if convection else r, self._second)
            run(AXPBY, [self._second, z], z, 1.0, 1.0)

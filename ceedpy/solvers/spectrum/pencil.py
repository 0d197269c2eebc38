"""The pair (K, M) on the free unknowns, and the fields that an eigenproblem leaves out."""

import math
from typing import Any

import numpy as np

from ...forms.api import Form, weak_form
from ...interface.errors import CeedError
from ...interface.memory.entrywise import Entrywise
from ...interface.memory.vector import Vector, compute
from ...interface.objects.operator_base import program_of, summed_over
from ...space.dirichlet import Dirichlet
from ..conjugate_gradients import ConjugateGradients
from ..linearisation import Linearisation
from ..matrix_free import MatrixFree
from ..potentials import LinearOnPotentials
from ..preconditioners.polynomial import PolynomialMultigrid
from ..scales import RowScales
from ..workspace import Fixed, like, rough
from .blocks import Block, add, combined, products

_IS_EMPTY_ROW = Entrywise(lambda x, Mx, My: np.where((x != 0) & (Mx == 0) & (My == 0), 1, 0), 0, "sum")
_NOT_DEFINITE = "M must be positive definite on the free unknowns, as a mass matrix is, but "


class Pencil:
    def __init__(self, K: Form, M: Form, dirichlet: Any) -> None:
        self.space = space = weak_form(K).space
        self.dirichlet, self.eps = Dirichlet(space, dirichlet), float(np.finfo(K.dtype).eps)
        if space.total(self.dirichlet.values().any()):
            raise CeedError("an eigenvector is zero where dirichlet holds it, so all of dirichlet's values must be 0")
        (self.K, softness), (self.M, lightness) = (self._checked(name, F) for name, F in (("K", K), ("M", M)))
        x, self._seed = RowScales(self.M).rough(), 1
        self.is_empty = not x.norm()
        if compute(_IS_EMPTY_ROW, [x, Mx := self.M.response(x), self.M.response(self.rough())], []):
            raise CeedError(_NOT_DEFINITE + "some of its rows are zero")
        if not (self.is_empty or x.dot(Mx) > 0):
            raise CeedError(_NOT_DEFINITE + "u·Mu is negative for some u")
        self.largest = (Kx := self.K.response(x)).norm() / (Mx.norm() or 1) or 1.0
        """Of the eigenvalues, in order of magnitude."""
        self.smallest = self.largest / space.total(space.size) ** (2 / space.mesh.dim)
        """Likewise, by Weyl's law."""
        spread = Kx.axpy(-x.dot(Kx) / (x.dot(Mx) or 1), Mx).norm() / (Mx.norm() or 1)
        self.gap = self.smallest * spread / self.largest if spread > 100 * self.eps * self.largest else math.inf
        """Likewise, between the lowest. A multiple of M in K does not change it. Infinite if they are all one."""
        self.usual_share = min(1, 100 * lightness / (softness * self.largest or 1))
        """Of those three, that most rows have. A penalty's few rows make them far too large."""
        self.kernel = Kernel(self) if space.dofmap.orientations and self.K.form.reads("du") else None

    def rough(self) -> Vector:
        """Another one each time."""
        self._seed += 1
        return self.M.held.clear(rough(self.M.state, self._seed))

    def new_directions(self, block: Block, basis: Block, accuracy: float = 0) -> Block:
        """What the block adds to an M-orthonormal basis. Its part in the kernel is cut to `accuracy`."""
        block = self._orthonormal(block, basis, 0)
        if self.kernel:
            negligible = 100 * max(accuracy, self.kernel.best_accuracy)
            block = self._orthonormal([self.kernel.remove(x, accuracy) for x in block], basis, negligible)
        return block

    def _orthonormal(self, block: Block, basis: Block, negligible: float) -> Block:
        """Stathopoulos and Wu's SVQB, again while much cancels. What shrinks to `negligible` is dropped; if that is
        not zero, the vectors had length 1."""
        while block:
            overlaps = products([self.M.response(x) for x in block], basis)
            block = [add(x, basis, -row) for x, row in zip(block, overlaps)]
            gram = products([self.M.response(x) for x in block], block)
            squares = abs(gram.diagonal()) + (overlaps**2).sum(1)
            scales = np.where((squares > 0) & (not negligible), squares, 1) ** -0.5
            sizes, directions = np.linalg.eigh(scales[:, None] * gram * scales)
            if sizes[0] < -math.sqrt(self.eps):
                raise CeedError(_NOT_DEFINITE + "u·Mu is negative for some u")
            is_kept = sizes > max(negligible**2, 10 * self.eps * len(block) * max(sizes[-1], self.eps**0.5))
            block = combined(block, scales[:, None] * directions[:, is_kept] / np.sqrt(sizes[is_kept]))
            if sizes[is_kept].min(initial=1) > 0.01:
                break
        return block

    def _checked(self, name: str, F: Form) -> tuple[Linearisation, float]:
        """With the norm of the reciprocals of its rows' sizes."""
        problem = Linearisation(weak_form(F), self.dirichlet, self.space.unset())
        problem.state.set_value(0)
        if not problem.is_constant or problem.residual(problem.state).norm():
            raise CeedError(f"{name} must be linear in u, with no load; a state can be given to it as a field")
        (scales := RowScales(problem)).update()
        if not scales.is_symmetric():
            raise CeedError(f"{name} must be symmetric, but u·{name}v is not v·{name}u")
        return problem, scales.size


class Kernel:
    """The gradients in a Nédélec space, or the curls in a Raviart-Thomas space. They have one eigenvalue."""

    def __init__(self, pencil: Pencil) -> None:
        self._M, dtype = pencil.M, pencil.M.state.dtype
        self.best_accuracy = pencil.eps**0.7
        """The potentials' operator may be singular, and then CG diverges once it is down to rounding."""
        potentials = LinearOnPotentials(pencil.M, pencil.dirichlet)
        self._held, model = Fixed(potentials.space.context, potentials.fixed), potentials.space.unset()
        self._up = pencil.space.interpolation_from(potentials.space)
        self._down = summed_over(self._up.T, potentials.space.sharing)
        self.value = self._eigenvalue(pencil, self._up @ self._held.clear(rough(model)))
        self._cycle = PolynomialMultigrid(potentials, dtype)
        self._cycle.update(thorough=True)
        laplacian = MatrixFree(program_of(potentials.operator(dtype)), self._held)
        self._method = ConjugateGradients(laplacian, self._cycle, model)

    def remove(self, x: Vector, accuracy: float = 0) -> Vector:
        """Project x, so that its part in the kernel is no more than `accuracy` of its M-norm."""
        accuracy = max(accuracy, self.best_accuracy)
        b = self._held.clear(self._down @ (Mx := self._M.response(x)))
        self._cycle.prepare()
        self._cycle.apply(b, z := like(b))
        if (share := math.sqrt(abs(b.dot(z) / (x.dot(Mx) or 1)))) > accuracy:
            self._method.solve(b, b.norm(), accuracy / share, 1000, lambda *_: False, verifies=False)
            x.axpy(-1, self._M.held.clear(self._up @ self._method.x))
        return x

    @staticmethod
    def _eigenvalue(pencil: Pencil, x: Vector) -> float:
        Kx, Mx = pencil.K.response(x), pencil.M.response(x)
        value = x.dot(Kx) / (x.dot(Mx) or 1)
        if Kx.axpy(-value, Mx).norm() > 1e4 * pencil.eps * pencil.largest * Mx.norm():
            raise CeedError(
                "eigen skips the fields with no curl, or no divergence, but here they are no eigenvectors: K's terms "
                "in u itself must add up to a multiple of M"
            )
        return value

"""Which eigenvalues are sought: the operator whose Ritz pairs find them, and the directions that improve those."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ...forms.api import Form, weak_form
from ...interface.memory.vector import Vector
from ..linearisation import Linearisation
from ..newton import ConvergenceError
from ..solver import Solver
from ..steps import StepSolver
from ..survey import fits_lu
from .pencil import Pencil

_STEPS_BETWEEN_REVIEWS = 6
_ROUGH_SOLVE = 1e-4
_MARGIN = 0.1
"""The least eigenvalue of K + σM that is aimed at, over the width of those in the block."""
_FIRST_STEPS = 3
_CLEARANCE_AT_FIRST, _CLEARANCE = 1000, 30
"""A pole stays that many residuals from the values. In the first steps, a lone one may hide far beyond the rest."""


class Target(ABC):
    """The projected matrix is that of `dual(v)·image(w)`, on an M-orthonormal basis."""

    @abstractmethod
    def image(self, v: Vector) -> Vector: ...

    @abstractmethod
    def dual(self, v: Vector) -> Vector: ...

    @abstractmethod
    def order(self, ritz: np.ndarray) -> np.ndarray:
        """Of ascending Ritz values, with the most wanted first."""

    @abstractmethod
    def correction(self, x: Vector, image: Vector, ritz: float) -> tuple[Vector, float]:
        """A direction in which to improve a Ritz vector, and an estimate of its relative error."""

    def review(self, ritz: np.ndarray) -> None:  # noqa: B027
        """Before each step's corrections."""

    def has_moved(self, ritz: np.ndarray, errors: np.ndarray) -> bool:
        """After them: whether it has become another operator, so that the images are out of date."""
        return False


class Lowest(Target):
    """The preconditioner is what "auto" chooses for K + σM. The shift follows the Ritz values."""

    def __init__(self, pencil: Pencil, K: Form, M: Form) -> None:
        self._pencil, self._forms, self._age, self._gap = pencil, (K, M), 0, math.inf
        # A term in u may make K indefinite. A shift that hid the lowest modes would never learn of them.
        self._shift_by(pencil.largest if pencil.K.form.reads("u") else pencil.smallest)

    def image(self, v: Vector) -> Vector:
        return self._pencil.K.response(v)

    def dual(self, v: Vector) -> Vector:
        return v

    def order(self, ritz: np.ndarray) -> np.ndarray:
        return np.arange(len(ritz))

    def correction(self, x: Vector, image: Vector, ritz: float) -> tuple[Vector, float]:
        r = self._pencil.M.response(x).axpby(1, -ritz, image)
        steps = self._steps
        if steps.preconditioner and not steps.preconditioner.is_symmetric and (norm := r.norm()):  # it needs GMRES
            w = steps.solve(r, norm, _ROUGH_SOLVE, lambda *_: None).step.copy()
        else:
            w = steps.precondition(r)
        height = ritz + self._shift  # a residual turns the vector by its ratio to the gap, which may be far less
        return w, math.sqrt(abs(r.dot(w)) / height) * max(1, _MARGIN * height / self._gap)

    def review(self, ritz: np.ndarray) -> None:
        kernel = self._pencil.kernel
        self._age += 1
        self._gap = max(ritz[-1] - ritz[0], self._pencil.gap)
        floor = min(ritz[0], kernel.value if kernel else 0)
        margin = self._shift + floor
        wanted = max(_MARGIN * (ritz[-1] - floor), 1e3 * self._pencil.eps * self._pencil.largest)
        if margin <= 0 or (self._age > _STEPS_BETWEEN_REVIEWS and not wanted / 100 < margin < 10 * wanted):
            self._shift_by(wanted - floor)

    def _shift_by(self, shift: float) -> None:
        (K, M), pencil, self._shift, self._age = self._forms, self._pencil, shift, 0
        problem = Linearisation(weak_form(K + shift * M), pencil.dirichlet, pencil.K.state)
        self._steps = StepSolver(problem, "auto")
        self._steps.begin()
        load = pencil.M.response(pencil.rough())
        self._steps.solve(load, load.norm(), _ROUGH_SOLVE, lambda *_: None)  # for "auto" to settle
        if pencil.space.context.backend.is_precompiling:
            self._steps.try_every_choice()


class Nearest(Target):
    """Shift and invert: (K − τM)⁻¹M has its eigenvalues of greatest magnitude there.

    From far away they all look alike, so the pole τ moves up to them. The nearest stay the same.
    """

    def __init__(self, pencil: Pencil, K: Form, M: Form, dirichlet: Any, near: float) -> None:
        self._pencil, self._problem, self._farthest = pencil, (K, M, dirichlet), math.inf
        limit = pencil.largest / pencil.eps  # beyond which K is lost in rounding
        near = min(max(near, -limit), limit)
        self._place(near, near - self._beside(near))

    def _beside(self, value: float) -> float:
        """The pole's distance from what may be an eigenvalue. It is not so large that many others come between."""
        pencil = self._pencil
        farthest = max(0.1 * pencil.usual_share * pencil.gap, 1e3 * pencil.eps * abs(value))
        return min(pencil.eps**0.25 * max(abs(value), pencil.usual_share * pencil.smallest), farthest)

    def _place(self, near: float, pole: float) -> None:
        (K, M, dirichlet), self._near, self._pole, self._age = self._problem, near, pole, 0
        self._solver = Solver(K - pole * M, dirichlet, preconditioner="lu" if fits_lu(self._pencil.space) else "auto")

    def image(self, v: Vector) -> Vector:
        try:
            u = self._solver.solve(rhs=self._pencil.M.response(v))
        except ConvergenceError as error:
            raise ConvergenceError(f"eigen with near= has to solve with K - near * M, but {error}") from error
        return self._pencil.kernel.remove(u) if self._pencil.kernel else u

    def dual(self, v: Vector) -> Vector:
        return self._pencil.M.response(v)

    def order(self, ritz: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.argsort(abs(self._pole + 1 / ritz - self._near), kind="stable")

    def review(self, ritz: np.ndarray) -> None:
        self._age, self._farthest = self._age + 1, 1 / float(abs(ritz).min() or math.inf)

    def correction(self, x: Vector, image: Vector, ritz: float) -> tuple[Vector, float]:
        w = image.copy().axpy(-ritz, x)
        return w, max(math.sqrt(abs(w.dot(self.dual(w)))) / abs(ritz), self._pencil.eps) * self._crowding(ritz)

    def has_moved(self, ritz: np.ndarray, errors: np.ndarray) -> bool:
        if not ((ritz > 0).all() or (ritz < 0).all()):
            return False
        height = 1 / float(ritz[0])
        closest, residual = self._pole + height, float(errors[0]) / self._crowding(ritz[0]) * abs(height)
        clearance = residual * (_CLEARANCE if self._age > _FIRST_STEPS else _CLEARANCE_AT_FIRST)
        distance = max(clearance, self._farthest - abs(height), self._beside(closest))
        if is_far := distance < _MARGIN * abs(height):
            self._place(pole := closest - math.copysign(distance, height), pole)
        return is_far

    def _crowding(self, ritz: float) -> float:
        """A residual turns the vector by its ratio to the gap, which may be far less than the distance to the pole."""
        height = 1 / float(ritz)
        return max(1, _MARGIN * abs(height) / max(self._farthest - abs(height), self._beside(self._pole + height)))

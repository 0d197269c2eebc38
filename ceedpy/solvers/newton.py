"""`solve`: Newton's method with a line search. A linear problem takes one step."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..interface import checks
from ..interface.errors import CeedError
from ..interface.vector import Vector
from ..space.form import Form
from .choice import StepSolver
from .krylov import default_rtol
from .linearisation import Linearisation
from .preconditioned import like
from .progress import status_line
from .smoothers import rough

_LOOSEST_STEP = 1e-3
_HALVINGS = 30


class Step(NamedTuple):
    residual: float
    """After the step, relative to the first."""
    iterations: int
    """Of the Krylov method."""
    length: float
    """The share of the full step that the line search took."""
    preconditioner: str


class ConvergenceError(CeedError):
    """`history` has a Step for each of Newton's, and `u` is the last iterate."""

    def __init__(self, message: str, history: tuple[Step, ...] = (), u: Vector | None = None) -> None:
        super().__init__(message)
        self.history, self.u = history, u

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.history)  # a Vector cannot leave its process


def solve(
    F: Form,
    dirichlet: Any = None,
    guess: Any = None,
    rtol: float | None = None,
    *,
    preconditioner: str = "auto",
    max_steps: int = 50,
    monitor: Callable[[Step], None] | None = None,
) -> Vector:
    """A new Vector u with F(u) = 0, and with the values that `dirichlet` gives on its boundaries.

    The residual falls by `rtol`, or a ConvergenceError is raised. The default is 1e-10, or 1e-5 in float32; where
    rounding puts that out of reach, half of its digits are enough. `monitor` gets each of Newton's steps.
    """
    space, max_steps = checks.instance("F", F, Form).space, checks.integer("max_steps", max_steps, 1)
    if rtol is not None and not 0 <= (rtol := checks.real("rtol", rtol)) < 1:
        raise CeedError(f"rtol must be at least 0 and below 1, not {rtol}")
    if monitor is not None and not callable(monitor):
        raise CeedError(f"monitor must be a function, not {checks.describe(monitor)}")
    u = space.ceed.Vector(space.size)
    if guess is None:
        u.set_value(0)
    else:
        u.copy_from(space._function("guess", guess))
    with status_line() as show:
        _Newton(Linearisation(F, dirichlet, u), preconditioner, show).run(rtol, max_steps, guess is not None, monitor)
    return u


class _Newton:
    def __init__(self, problem: Linearisation, preconditioner: str, show: Callable[[str], None]) -> None:
        self.problem, self.u, self.history = problem, problem.state, list[Step]()

        def monitor(iteration: int, residual: float) -> None:
            overall = residual * (self.history[-1].residual if self.history else 1)
            show(f"step {len(self.history) + 1}, {self.solver.name} iteration {iteration}, residual {overall:.1e}")

        self.solver = StepSolver(problem, preconditioner, monitor)
        self.free = problem.scattered(1, 0)

    def run(self, rtol: float | None, max_steps: int, has_guess: bool, monitor: Callable[[Step], None] | None) -> None:
        at_guess = self._impose_conditions()
        r = self._residual(self.u)
        if not math.isfinite(norm := r.norm()):
            self._fail("the residual is not finite at the start; give a guess at which the form is defined")
        first, wanted = max(norm, at_guess), default_rtol(r.dtype) if rtol is None else rtol
        # A guess may be right already, and then nothing can reduce its residual.
        target, forcing = max(wanted * first, self._rounding(r) if has_guess else 0), _LOOSEST_STEP
        if self.problem.is_constant and self._unbalanced(r) > max(target, math.sqrt(wanted) * first):
            self._fail("the load does not sum to zero, and no boundary condition holds u; there is no solution")
        while norm > target:
            if len(self.history) == max_steps:
                self._fail(f"the residual has not fallen by {wanted:g} in {max_steps} steps")
            tolerance = max(0.5 * target / norm, 0 if self.problem.is_constant else forcing)
            step, krylov = self.solver.solve(r, tolerance)
            before, (r, length) = norm, self._search(step.pointwise_mult(step, self.free), r)
            norm = r.norm()
            self.history.append(Step(norm / first, krylov.iterations, length, self.solver.name))
            if monitor:
                monitor(self.history[-1])
            is_slow = norm > max(target, before / 2)
            if (is_slow or not krylov.converged) and target < norm <= self._rounding(r):
                if rtol is None and norm <= math.sqrt(wanted) * first:
                    return
                self._fail(f"rounding keeps the residual from falling by {wanted:g}; is the problem well posed?")
            if is_slow and not krylov.converged:
                self._fail("the linear solver did not converge; is a boundary condition missing?")
            if not length:
                self._fail("no step reduces the residual; try a better guess, or apply the load in stages")
            forcing = min(_LOOSEST_STEP, (norm / before) ** 2)

    def _impose_conditions(self) -> float:
        """Returns the norm of the residual that the Jacobian at the guess predicts, if it was needed."""
        u, values, predicted = self.u, self.problem.scattered(0, self.problem.values), 0.0
        jump = like(u).pointwise_mult(u, self.free).axpy(1, values).axpy(-1, u)
        if not self.problem.is_constant and jump.norm() > 0:
            # Moving the boundary alone would crush the cells next to it, so the inside follows.
            forces = self.problem.jacobian @ jump
            if 0 < forces.pointwise_mult(forces, self.free).norm() < math.inf:
                predicted = self._residual(u).axpy(1, forces).norm()
                u.axpy(-1, self.solver.solve(forces, _LOOSEST_STEP)[0])
        u.pointwise_mult(u, self.free).axpy(1, values)
        return predicted if math.isfinite(predicted) else 0.0

    def _unbalanced(self, r: Vector) -> float:
        """The norm of the residual's mean, if u cannot change that. A Krylov method would take long to give up."""
        if len(self.problem.fixed) or any("u" in s.integral.integrand.needs for s in self.problem.form._summands):
            return 0.0
        response, components = self.problem.jacobian @ rough(r), self.problem.space.components
        sums = [np.asarray(v).reshape(components, -1).sum(1, dtype=float) for v in (response, r)]
        is_conserved = abs(sums[0]) <= 100 * np.finfo(r.dtype).eps * response.norm()
        return math.hypot(*sums[1][is_conserved]) / math.sqrt(len(r) / components)

    def _search(self, step: Vector, r: Vector) -> tuple[Vector, float]:
        """Move back along `step`, and return the new residual and the share taken.

        A good step for a stiff problem can raise the residual, so it is enough that the next step would be shorter.
        """
        trial, norm, distance = like(step), r.norm(), None
        for length in (0.5**n for n in range(_HALVINGS)):
            trial.copy_from(self.u)
            new, share = self._residual(trial.axpy(-length, step)), 1 - 1e-4 * length
            is_better = (new_norm := new.norm()) <= share * norm
            if not is_better and self.problem.is_constant:
                break
            if not is_better and new_norm < 1e4 * norm:
                distance = distance or self.solver.step_length(r)
                is_better = self.solver.step_length(new) <= (1 - length / 2) * distance
            if is_better:
                self.u.copy_from(trial)
                return new, length
        return r, 0.0

    def _residual(self, u: Vector) -> Vector:
        r = self.problem.form @ u
        return r.pointwise_mult(r, self.free)

    def _rounding(self, r: Vector) -> float:
        """How far the residual moves when the last bits of u change."""
        nearby = like(r)
        nearby.copy_from(self.u)
        return 4 * self._residual(nearby.scale(1 + float(np.finfo(r.dtype).eps))).axpy(-1, r).norm()

    def _fail(self, reason: str) -> NoReturn:
        lines = [
            f"\n  step {n}: residual {residual:.2e}, {iterations} iterations ({name}), length {length:g}"
            for n, (residual, iterations, length, name) in enumerate(self.history, 1)
        ]
        raise ConvergenceError(f"solve failed: {reason}{''.join(lines[-10:])}", tuple(self.history), self.u)

"""Newton's method with a line search. A linear problem takes one step."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..interface.errors import CeedError
from ..interface.memory.vector import Vector
from . import accuracy
from .krylov import default_rtol
from .linearisation import Linearisation
from .mixed.constants import Imbalance, gross_flow, imbalances
from .mixed.stability import instability
from .slope_search import level_length
from .start import LOOSEST_STEP, impose_conditions, is_degenerate, start_from_constants, unbalanced
from .steps import StepSolver
from .survey import beyond_lu
from .workspace import NotFiniteError, SingularError, like

_HALVINGS = 30
_KINKS = 5
_NEAR = 1e4
"""An error, in multiples of `rtol`."""
_MOST_NET_FLOW = 1e-3
"""Of the gross flow. Interpolating boundary values leaves some, whatever the tolerance."""
_NOISE = 1e-6
"""A net flow below this share of the answer's own gross flow may be the whole of the boundary's."""


class Step(NamedTuple):
    residual: float
    """After the step, relative to the first."""
    iterations: int
    """Of the Krylov method."""
    length: float
    """The share of the full step that the line search took."""
    preconditioner: str


class ConvergenceError(CeedError):
    """`history` has a Step for each of Newton's, and `u` is the last iterate: in `evolve`, the good state at `t`."""

    def __init__(
        self, message: str, history: tuple[Step, ...] = (), u: Vector | None = None, t: float | None = None
    ) -> None:
        super().__init__(message)
        self.history, self.u, self.t = history, u, t

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.history, None, self.t)  # a Vector cannot leave its process


class NewtonOptions(NamedTuple):
    rtol: float | None
    max_steps: int
    monitor: Callable[[Step], None] | None


class Newton:
    """One solve of F(u) = rhs, which leaves u in the problem's state."""

    def __init__(
        self,
        problem: Linearisation,
        solver: StepSolver,
        options: NewtonOptions,
        rhs: Vector | None,
        show: Callable[[str], None],
    ) -> None:
        self._problem, self._solver, self._options, self._less, self._status = problem, solver, options, rhs, show
        self._u, self.history = problem.state, list[Step]()
        self._wanted = default_rtol(self._u.dtype) if options.rtol is None else options.rtol
        self._first = self._guess_size = 0.0

    def run(self, has_guess: bool) -> None:
        try:
            self._run(has_guess)
        except NotFiniteError as error:
            hint = "" if self._problem.is_constant else "; give a guess at which the form has a derivative"
            self._fail(f"{error}{hint}")
        except SingularError as error:
            self._fail(str(error))

    def _run(self, has_guess: bool) -> None:
        problem = self._problem
        self._solver.begin()
        if not has_guess and not problem.is_constant and is_degenerate(problem, self._residual):
            start_from_constants(problem)
            has_guess = True
        self._guess_size = self._u.norm() if has_guess else 0.0
        doubts = self._balance_flow()
        predicted, iterations = impose_conditions(problem, self._residual, self._solver, self._show)
        r = self._residual(self._u)
        if not math.isfinite(norm := r.norm()):
            self._fail("the residual is not finite at the start; give a guess at which it is, or load in stages")
        self._first = max(norm, predicted)
        target = self._wanted * self._first
        if iterations and norm <= target:  # then that was the only step
            self._record(norm, iterations, 1.0)
        if excess := self._balance():
            r, target = self._residual(self._u), target - (0 if self._options.rtol is None else excess)
            norm = r.norm()
        self._converge(r, norm, target, has_guess)
        for doubt in doubts:
            if doubt.net > _NOISE * gross_flow(problem, doubt.name, self._u):
                self._judge(doubt)

    def _converge(self, r: Vector, norm: float, target: float, has_guess: bool) -> None:
        """A guess may be right already, and then nothing can reduce its residual: rounding is its floor."""
        problem = self._problem
        for _ in range(_KINKS):
            floor = accuracy.rounding(problem, self._residual, r, thorough=False) if has_guess else 0.0
            r, norm, has_fallen = self._reduce(r, norm, max(target, floor), has_guess)
            may_be_kink = not problem.is_constant and norm > target  # there the floor is far too high
            if may_be_kink and accuracy.leave_kink(problem, self._residual, r):
                norm = (r := self._residual(self._u)).norm()
                continue
            r = self._settle(r, max(target, floor, norm), has_fallen) if norm else r
            if not (may_be_kink and norm <= floor and self.history):
                return
            if (norm := r.norm()) <= max(target, 4 * accuracy.rounding(problem, self._residual, r, thorough=False)):
                return
        self._fail("u keeps returning to a kink of the form, where it has no root; smooth the kink, or use float64")

    def _balance(self) -> float:
        """Take off the little that quadrature leaves of a load whose exact integral is zero, and return its norm."""
        if (found := unbalanced(self._problem, self._residual)) is None or not (excess := found[0].norm()):
            return 0.0
        mean, load = found
        if excess > load * (math.sqrt(self._wanted) if self._options.rtol is None else self._wanted):
            self._fail(
                f"the load does not sum to zero (its mean is {excess / load:.1e} of it), and no boundary condition "
                "holds u; add one, or subtract the load's mean"
            )
        self._less = mean if self._less is None else mean.axpy(1, self._less)
        return excess

    def _balance_flow(self) -> list[Imbalance]:
        """Take off the little net flow that boundary values leave in a closed box. Returns what only the answer can
        tell from noise, since the parts may differ in their units."""
        found = list(imbalances(self._problem, self._residual))
        for imbalance in found:
            if not imbalance.may_be_noise:
                self._judge(imbalance)
            self._less = imbalance.mean if self._less is None else imbalance.mean + self._less
        return [imbalance for imbalance in found if imbalance.may_be_noise]

    def _judge(self, imbalance: Imbalance) -> None:
        rule = f"nothing holds the constant in {imbalance.name!r}, so its equations must sum to zero"
        if (share := imbalance.share()) > _MOST_NET_FLOW:
            self._fail(
                f"{rule}, but {share:.1e} of their terms is left. For a pressure, make what the boundary "
                "values and the sources bring in equal to what they take out, refine the mesh if they are, or leave "
                "an outlet free"
            )
        if share > max(self._wanted, math.sqrt(default_rtol(self._u.dtype))):
            # Only the power of ten is told, so that a run of time steps warns once.
            warnings.warn(
                f"{rule}, but up to 1e{math.ceil(math.log10(share))} of their terms was left, and has been "
                "taken off. If a finer mesh leaves as much, the boundary values or the sources do not balance",
                stacklevel=1,
            )

    def _reduce(self, r: Vector, norm: float, target: float, has_guess: bool) -> tuple[Vector, float, bool]:
        """Take steps until the residual is down to `target` or to rounding. With it come its norm, and whether it has
        fallen far enough to count as evidence."""
        problem, forcing = self._problem, LOOSEST_STEP
        while norm > target:
            if len(self.history) == self._options.max_steps:
                self._fail(f"the residual has not fallen by {self._wanted:g} in {len(self.history)} steps")
            tolerance = 0.9 * target / norm if problem.is_constant else max(0.5 * target / norm, forcing)
            if not self.history:  # the target may be rounding, which lets a smooth error through that one step removes
                tolerance = min(tolerance, max(LOOSEST_STEP, 0.9 * self._wanted))
            step, iterations, converged = self._solver.solve(r, norm, tolerance, self._show)
            before, (r, norm, length) = norm, self._search(step, r, norm)
            self._record(norm, iterations, length)
            is_slow = norm > max(target, before / 2)
            if (is_slow or not converged) and target < norm <= accuracy.rounding(problem, self._residual, r):
                if self._options.rtol is not None and (problem.is_constant or not has_guess):
                    self._fail_by_rounding()
                return r, norm, norm <= math.sqrt(self._wanted) * self._first
            if is_slow and not converged:
                self._fail_to_converge()
            if not length:
                self._fail("no step reduces the residual; try a better guess, or apply the load in stages")
            forcing = min(LOOSEST_STEP, (norm / before) ** 2)  # Eisenstat and Walker's second choice
        return r, norm, True

    def _search(self, step: Vector, r: Vector, norm: float) -> tuple[Vector, float, float]:
        """Move back along `step`, and return the new residual, its norm and the share taken.

        Deuflhard's natural monotonicity test: a good step for a stiff problem can raise the residual, so it is enough
        that the next step would be shorter.
        """
        trial, distance = like(step), None
        if self._problem.has_history and (found := self._search_by_slope(step, r, norm)):
            return found
        for length in (0.5**n for n in range(1 if self._problem.is_constant else _HALVINGS)):
            trial.copy_from(self._u)
            new = self._residual(trial.axpy(-length, step))
            is_better = (new_norm := new.norm()) <= (1 - 1e-4 * length) * norm
            if not is_better and new_norm < 1e4 * norm:
                distance = distance or self._solver.precondition(r).norm()
                is_better = self._solver.precondition(new).norm() <= (1 - length / 2) * distance
            if is_better:
                self._u.copy_from(trial)
                return new, new_norm, length
        return r, norm, 0.0

    def _search_by_slope(self, step: Vector, r: Vector, norm: float) -> tuple[Vector, float, float] | None:
        trial, new = like(step), r

        def slope(length: float) -> float:
            nonlocal new
            trial.copy_from(self._u)
            new = self._residual(trial.axpy(-length, step))
            return 0.0 if new.norm() <= norm / 2 else step.dot(new)

        if (length := level_length(slope, step.dot(r))) is None:
            return None
        self._u.copy_from(trial)
        return new, new.norm(), length

    def _settle(self, r: Vector, ceiling: float, has_fallen: bool) -> Vector:
        """Go on until the estimate of u's error is small, or else show that it is small enough. Returns the residual.

        A penalty, a far guess or a much stiffer component makes the first residual so large that it hides the rest.
        """
        problem, solver, wanted, trial = self._problem, self._solver, self._wanted, like(r)
        loose = max(10 * wanted, math.sqrt(default_rtol(r.dtype)))
        if not self.history:
            solver.prepare_estimate()
        # An error that is just too large, as a pressure's often is, falls with the residual of the same linear solve.
        is_linear = problem.is_constant and self.history and self.history[-1].length == 1
        last = math.inf if is_linear else 0.0
        while True:
            size = self._u.norm()
            error = accuracy.error(problem, solver, r, 10 * wanted * size, wanted)
            if error <= 10 * wanted * size:
                return r
            if size < self._guess_size and self._is_zero_a_root():  # no error is small beside that
                size = self._guess_size
                if error <= 10 * wanted * size:
                    return r
            if len(self.history) == self._options.max_steps:
                if not error <= loose * size:
                    self._fail(f"the residual has fallen, but u is still changing after {len(self.history)} steps")
                return r
            is_near = error < min(last, _NEAR * wanted * size)
            if is_near and (further := solver.go_on(5 * wanted * size / error, self._show)):
                last, r = error, self._residual(self._u.axpy(-1, further.step))
                self._record(r.norm(), further.iterations, 1.0)
                continue
            last = 0.0
            # Each digit of a saddle point takes several iterations.
            needed = max(LOOSEST_STEP, min(0.1, 3 * wanted * size / error) if solver.name == "block" else 0)
            step, iterations, converged = solver.solve(r, r.norm(), needed, self._show, weighted=True)
            before = accuracy.error(problem, solver, r, 0, wanted)
            for length in (0.5**n for n in range(1 if problem.is_constant else 8)):
                trial.copy_from(self._u)
                new = self._residual(trial.axpy(-length, step))
                if (
                    new.norm() <= 4 * ceiling
                    and accuracy.error(problem, solver, new, 0, wanted) <= (1 - length / 4) * before
                ):
                    break
            else:
                break
            self._u.copy_from(trial)
            r = new
            self._record(r.norm(), iterations, length)
        is_rounding = solver.scales.norm(r) <= 16 * np.finfo(r.dtype).eps * max(size, self._guess_size)
        if min(before, step.norm() if converged else math.inf) <= loose * size or (has_fallen and is_rounding):
            return r
        if not has_fallen:
            self._fail_by_rounding()
        share = before / (size or 1)
        self._fail(f"the residual has fallen, but u may be wrong by {share:.0e} of itself, and no step reduces that")

    def _is_zero_a_root(self) -> bool:
        (zero := like(self._u)).set_value(0)
        return not self._problem.impose(zero).norm() and self._residual(zero).norm() == 0

    def _residual(self, u: Vector) -> Vector:
        return self._problem.residual(u, self._less)

    def _record(self, norm: float, iterations: int, length: float) -> None:
        self.history.append(Step(norm / (self._first or 1), iterations, length, self._solver.name))
        if self._options.monitor:
            self._options.monitor(self.history[-1])

    def _show(self, name: str, iteration: int, residual: float) -> None:
        overall = residual * (self.history[-1].residual if self.history else 1)
        self._status(f"step {len(self.history) + 1}, {name} iteration {iteration}, residual {overall:.1e}")

    def _fail_by_rounding(self) -> NoReturn:
        hint = ", and coarse enough for float32" if self._u.dtype == "float32" else ""
        self._fail(f"rounding keeps the residual from falling by {self._wanted:g}; is the problem well posed{hint}?")

    def _fail_to_converge(self) -> NoReturn:
        problem, reason = self._problem, "the linear solver did not converge"
        if problem.is_floating:
            reason += "; no Dirichlet condition is given and the form does not read u, so nothing holds it"
        elif self._solver.name != "lu":
            reason += beyond_lu(problem.space)
        self._fail(
            reason if problem.is_constant else f"{reason}. If the derivative is singular here, give another guess."
        )

    def _fail(self, reason: str) -> NoReturn:
        lines = [
            f"\n  step {n}: residual {residual:.2e}, {iterations} iterations ({name}), length {length:g}"
            for n, (residual, iterations, length, name) in enumerate(self.history, 1)
        ]
        if cause := instability(self._problem):
            reason = f"{reason.rstrip('.')}. {cause}"
        (u := like(self._u)).copy_from(self._u)
        raise ConvergenceError(f"solve failed: {reason}{''.join(lines[-10:])}", tuple(self.history), u)

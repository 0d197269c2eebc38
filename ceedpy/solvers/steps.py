"""Newton's linear systems: which Krylov method solves them, and when the preconditioner is renewed or replaced."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..interface.memory.entrywise import AXPBY, COPY, DOT, FILL, LARGEST_MAGNITUDE, PRODUCT, SCALE, SUM_OF_SQUARES
from ..interface.memory.vector import Vector
from . import choice
from .choice import Choice, Verdict
from .conjugate_gradients import ConjugateGradients
from .flexible_gmres import FlexibleGmres
from .lag import Lag, Pace
from .linearisation import Linearisation
from .method import Method
from .preconditioners.base import Preconditioner
from .scales import PROBING, RowScales
from .workspace import ROUGHENING, IndefiniteError, NotFiniteError, compile_ahead, like

_FLOAT32_UNSAFE, _FLOAT32_DOUBTFUL = 2.0, 0.02
"""The condition number, times float32's rounding error."""
_FLOAT32_RANGE = 1e20
"""Of the Jacobian's rows. The rest of its range is for the residual's entries, and for the condition number."""
_ARITHMETIC = FILL, COPY, SUM_OF_SQUARES, AXPBY, LARGEST_MAGNITUDE, DOT, SCALE, PRODUCT

Show = Callable[[str, int, float], None]
"""From the preconditioner's name, the iteration and its relative residual."""


class Solved(NamedTuple):
    step: Vector
    """It is overwritten by the next solve."""
    iterations: int
    converged: bool


@dataclass
class _InUse:
    choice: Choice
    M: Preconditioner | None
    method: Method | None = None
    lag: Lag | None = None
    """None while the preconditioner is due for a thorough update."""
    amplification: float = 0.0

    @property
    def is_stale(self) -> bool:
        return self.M is not None and self.lag is not None and self.lag.is_stale


class StepSolver:
    def __init__(self, problem: Linearisation, preconditioner: Any, loan: Preconditioner | None = None) -> None:
        """A `loan` from a similar problem is tried first."""
        choice.check(preconditioner)
        self._loan = loan
        self._problem, self._given, self.scales = problem, preconditioner, RowScales(problem)
        self._choices: choice.Choices | None = None
        self._version: list[object] | None = None
        self._is_symmetric = self._is_definite = True
        self._using, self._has_tried_all = _InUse(Choice("none"), None), False
        context, programs = problem.space.context, [problem.function, problem.constrained.program]
        compile_ahead(context, programs, [*_ARITHMETIC, *ROUGHENING, *PROBING])
        ConjugateGradients.compile_ahead(problem.constrained)
        if not problem.is_constant:  # its Jacobian is seldom symmetric
            FlexibleGmres.compile_ahead(problem.constrained)

    @property
    def name(self) -> str:
        """As users know it. The precision and the smoother that "auto" has chosen make no other name."""
        if self._given == "multigrid-float32":
            return "multigrid-float32"
        return "multigrid" if self._using.choice.name == "schwarz" else self._using.choice.name

    @property
    def preconditioner(self) -> Preconditioner | None:
        return self._using.M

    @property
    def lag(self) -> Lag | None:
        return self._using.lag

    @property
    def is_strong(self) -> bool:
        return self._using.M is not None and self._using.M.is_strong

    @property
    def amplification(self) -> float:
        """About the largest ratio of an error to its weighted residual; 0 where that is not known."""
        return self._using.amplification

    def begin(self) -> None:
        """Before each nonlinear solve. What failed in an earlier one may serve in this."""
        if self._choices is None:
            self._version, self._is_definite = None, True
            choices = choice.choices(self._problem, self._given)
            choices = choice.after_loan(choices) if self._loan else choices
            self._take(next(choices))
            self._choices = choices

    def solve(self, b: Vector, norm: float, rtol: float, show: Show, weighted: bool = False) -> Solved:
        """With the Jacobian at the present state. `norm` is b's. `weighted` measures residuals by the rows' scales."""
        if weighted and self._using.M is None:  # with no scaling at all, the Krylov method cannot tell the rows apart
            self._take(Choice("jacobi", self._using.choice.most))
            self._choices = None
        iterations = 0
        while True:
            error, step, residual, pace = "", b, math.inf, Pace(rtol)
            try:
                lag, chosen = self._catch_up(), self._using.choice
                pace = Pace(rtol, lag.patience(rtol) if self._using.M else math.inf, chosen.trial)
                if self._float32_error() < _FLOAT32_UNSAFE:
                    step, residual = self._attempt(b, norm, rtol, pace, show, weighted)
            except NotFiniteError as caught:  # a smoother can overflow where convection dominates
                error = str(caught)
            iterations += pace.iterations
            is_at_rounding = not pace.gave_up and pace.iterations < self._using.choice.most and residual <= 1e-3
            if residual <= rtol or is_at_rounding:
                lag.note(pace.iterations, residual)
                return Solved(step, iterations, residual <= rtol)
            blames_float32 = bool(error) or not self._float32_error() < _FLOAT32_DOUBTFUL
            if not self._replace(Verdict(-math.inf if error else pace.rate, blames_float32)):
                if error:
                    raise NotFiniteError(error)
                return Solved(step, iterations, False)

    def go_on(self, rtol: float, show: Show) -> Solved | None:
        """A further step of the last solve, if that was by GMRES, and its own step has been taken in full."""
        method = self._using.method
        if isinstance(method, FlexibleGmres) and (iterations := method.go_on(rtol, partial(show, self.name))):
            return Solved(method.x, iterations, True)
        return None

    def _catch_up(self) -> Lag:
        """Refresh what depends on the Jacobian, if that has changed."""
        using, scales, version = self._using, self.scales, self._problem.version()
        if self._problem.space.total(version != self._version):
            self._version = None  # until all is done
            scales.update()
            if using.lag and not using.lag.serves(scales.size):
                using.lag = None
            self._is_symmetric = self._is_definite and (self._is_symmetric or not using.lag) and scales.is_symmetric()
            if using.lag and using.M:
                using.M.update(thorough=False)
        if using.lag is None:
            if using.M:
                using.M.update(thorough=True)
            if using.M and using.M.is_strong:  # a singular one would leave out that very load
                response = 0 if using.M.is_singular else self._applied(scales.smooth_load()).norm()
                using.amplification = response / math.sqrt(scales.count)
            using.lag = Lag(scales.size)
        self._version = version
        return using.lag

    def is_symmetric(self) -> bool:
        """Of the Jacobian at the present state, with which the preconditioner catches up."""
        self.prepare_estimate(may_lag=True)
        return self._is_symmetric or self.scales.is_symmetric()

    def prepare_estimate(self, may_lag: bool = False) -> None:
        """Where no solve has put the preconditioner to the test, it may be blind to the smoothest errors.

        A nonlinear problem's stays lagged, or it would be renewed in each solve at a steady state.
        """
        while True:
            try:
                self._catch_up()
                is_due = self._problem.is_constant and self._using.is_stale and not may_lag
                if self._float32_error() < _FLOAT32_UNSAFE and not is_due:
                    return
            except NotFiniteError:
                if not self._using.choice.is_single or self._given != "auto":
                    raise
            if not self._replace(Verdict(-math.inf, True)):
                return

    def precondition(self, r: Vector) -> Vector:
        """Roughly, the step that the last Jacobian would take for this residual."""
        if self._version is None or self._using.lag is None:
            self._catch_up()
        return self._applied(r)

    def _applied(self, r: Vector) -> Vector:
        if (M := self._using.M) is None:
            return like(r).pointwise_mult(r, self.scales.weights)
        scaled, z, norm = like(r), like(r), r.norm() or 1.0
        scaled.copy_from(r)
        M.prepare()
        M.apply(scaled.scale(1 / norm), z)  # within the range of float32
        return z.scale(norm)

    def _take(self, chosen: Choice) -> None:
        self._using = _InUse(Choice("none"), None)  # its memory goes first
        M = self._loan if chosen.name == "forward" else choice.make(self._problem, chosen, self._given)
        self._using = _InUse(chosen, M)

    def _replace(self, verdict: Verdict) -> bool:
        """After a failure: whether there is anything else to try."""
        using, choices = self._using, self._choices
        if using.is_stale:
            using.lag = None
            return True
        self._choices = None
        if choices is None:
            return False
        try:
            chosen = choices.send(verdict)
            while chosen.name in ("schwarz", "lor") and not self._is_symmetric and chosen.is_on_trial:
                chosen = choices.send(Verdict(-math.inf, False))
        except StopIteration:
            return False
        if chosen.is_like(using.choice):
            using.choice = chosen
        else:
            del using
            self._take(chosen)
        self._choices = choices
        return True

    def _attempt(
        self, b: Vector, norm: float, rtol: float, pace: Pace, show: Show, weighted: bool
    ) -> tuple[Vector, float]:
        using, weights = self._using, None
        if weighted:
            (weights := like(b)).copy_from(self.scales.weights)
            weights.scale(norm / (self.scales.norm(b) or 1))
        verifies = not 0 < 100 * np.finfo(b.dtype).eps * using.amplification < rtol

        def watch(iteration: int, residual: float) -> bool:
            show(self.name, iteration, residual)
            return pace.is_hopeless(iteration, residual)

        while True:
            is_symmetric = self._is_symmetric and (using.M is None or using.M.is_symmetric)
            kind = ConjugateGradients if is_symmetric else FlexibleGmres
            if not isinstance(using.method, kind):
                options: dict[str, Any] = {"restart": using.M.restart} if using.M and not is_symmetric else {}
                using.method = None  # its memory goes first
                using.method = kind(self._problem.constrained, using.M, b, **options)
            try:
                outcome = using.method.solve(b, norm, rtol, using.choice.most, watch, weights, verifies)
                return using.method.x, outcome.residual
            except IndefiniteError:
                if using.is_stale or self._float32_error() > _FLOAT32_DOUBTFUL:  # the preconditioner may be at fault
                    return using.method.x, math.inf
                self._is_symmetric = self._is_definite = False

    def _float32_error(self) -> float:
        """Of a preconditioner that "auto" has put in float32: its rounding error, times the condition number."""
        problem, M = self._problem, self._using.M
        if not (M and self._using.choice.is_single and self._given == "auto"):
            return 0.0
        is_in_range = 1 / _FLOAT32_RANGE < self.scales.size / math.sqrt(self.scales.count) < _FLOAT32_RANGE
        if not is_in_range or (M.is_singular and not problem.is_floating):  # a weak hold on u is lost in rounding
            return math.inf
        return self.amplification * float(np.finfo(np.float32).eps)

    def try_every_choice(self) -> None:
        """A bundle is built on a small mesh, and has to serve large ones and hard ones."""
        if self._has_tried_all:
            return
        self._has_tried_all, r = True, self.scales.rough()
        self._problem.constrained.prepare()
        self._problem.constrained.energy.program.prepare()
        for chosen in choice.reachable(self._problem, self._given):
            with suppress(NotFiniteError):
                M = choice.make(self._problem, chosen, self._given)
                assert M
                M.update(thorough=True)
                M.prepare()
                M.apply(r, like(r))

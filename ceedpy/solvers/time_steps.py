"""`evolve`: steps in time."""

import math
from collections.abc import Generator, Iterator
from typing import Any

from ..forms.api import Form, weak_form
from ..forms.complex_api import real_form, to_pairs
from ..interface import checks
from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.memory.vector import Vector
from ..space.dirichlet import Dirichlet
from ..space.timed import at_time, has_positional_time
from . import choice
from .complex_edges import preconditioner_in, steps_in
from .krylov import default_rtol
from .linearisation import Linearisation
from .newton import ConvergenceError
from .progress import progress_bar
from .solver import checked_rtol
from .stages import ExplicitStages, SolvedStages, State, check_is_invertible, set_time
from .time_methods import METHODS, TimeMethod

_STEPS_BETWEEN_CHECKS = 32
"""Of explicit steps on a GPU, where the host has to wait to learn whether u is finite."""
_SLIVER = 1e-6
"""Of a step. What is left over by less than this is rounding, and gets no step of its own."""


@checks.enough_memory("to step in time")
def evolve(
    M: Form,
    F: Form,
    u0: Any,
    *,
    end: float,
    dt: float,
    method: str = "bdf2",
    dirichlet: Any = None,
    start: float = 0.0,
    rtol: float | None = None,
    preconditioner: Any = "auto",
    max_steps: int = 50,
) -> Iterator[tuple[float, Vector]]:
    """Solve d/dt M(u) + F(u) = 0 from `u0` at `start`, and yield the time and a new Vector after each step.

    `method` is "backward-euler", "bdf2" or "sdirk3", which allow a singular M, or the explicit "ssprk3" or "rk4". The
    parameter `t` of the forms, their fields and the Dirichlet functions is set to the time. The last step is cut short
    at `end`. The other options are those of `solve`. A step that fails raises a ConvergenceError with the last good
    `t` and `u`.
    """
    V = (checks.instance("M", M, Form) + checks.instance("F", F, Form)).space  # they have one space
    start, end, dt = (checks.real(name, value) for name, value in {"start": start, "end": end, "dt": dt}.items())
    M, F, u0 = real_form(M), real_form(F), to_pairs(V, "u0", at_time(u0, start))
    form = weak_form(M)
    if not 0 < dt < math.inf:
        raise CeedError(f"dt must be above 0 and finite, not {dt}")
    if not 0 <= end - start < math.inf:
        raise CeedError(f"end must be finite and no earlier than start, but they are {end} and {start}")
    if dt <= 2 * math.ulp(max(abs(start), abs(end))):
        raise CeedError(f"dt is {dt}, which is lost in the rounding of times between {start} and {end}")
    if not isinstance(method, str) or method not in METHODS:
        raise CeedError(f"method must be one of {', '.join(METHODS)}, not {checks.describe(method)}")
    scheme, rtol, space = METHODS[method], checked_rtol(rtol), form.space
    choice.check(preconditioner)

    mass = Linearisation(form, Dirichlet(space, dirichlet), u := space.unset())
    _check_can_set_time(M + F, mass.dirichlet)
    u.copy_from(space.function("u0", u0))
    for parameters in form.parameters, mass.dirichlet.parameters:
        set_time(parameters, start)
    if not math.isfinite(mass.impose(u).norm()):
        raise CeedError("u0 has entries that are not finite")
    if scheme.is_explicit and mass.is_constant and "t" not in form.parameters:
        check_is_invertible(mass)
    if scheme.is_explicit and ExplicitStages.can_serve(mass):
        stages: ExplicitStages | SolvedStages = ExplicitStages(mass, F, rtol or default_rtol(u.dtype))
    else:
        options = {"rtol": rtol, "preconditioner": preconditioner_in(V, preconditioner), "max_steps": max_steps}
        stages = SolvedStages(M, F, scheme, dirichlet, options)
    return steps_in(V, _steps(scheme, stages, State(start, u), end, dt))


def _check_can_set_time(F: Form, dirichlet: Dirichlet) -> None:
    """A positional `t` would keep its default for ever."""
    integrals = [summand.integral for summand in weak_form(F).summands]
    values = [(c.part.what, c.part.value) for c in dirichlet.conditions]
    values += [(k.what, k.value) for integral in integrals for k in integral.timed_fields]
    frozen = [integral.integrand.name for integral in integrals if "t" in integral.integrand.constants]
    frozen += [f"the function for {what}" for what, value in values if has_positional_time(value)]
    for name in frozen:
        raise CeedError(
            f"{name} has a positional argument t, which evolve cannot set; "
            "make it keyword-only, as in (..., *, t=0.0), or rename it if it is not the time"
        )


def _steps(
    scheme: TimeMethod, stages: ExplicitStages | SolvedStages, good: State, end: float, dt: float
) -> Generator[tuple[float, Vector], None, None]:
    start, known, before = good.t, [good] * scheme.memory, math.inf
    count = max(math.ceil((end - start) / dt - _SLIVER), end > start)
    between_checks = 1 if Context.of(good.u).backend.memory.on_host else _STEPS_BETWEEN_CHECKS
    with progress_bar(count) as show:
        for number in range(1, count + 1):
            now, then = known[-1].t, end if number == count else start + number * dt
            length = dt if abs(then - now - dt) < _SLIVER * dt or number < count else then - now
            try:
                stages.begin_step()
                for stage in scheme.stages(length / before):
                    t = then if stage.time == 1 else now + stage.time * length
                    known.append(stages.take(stage, known, t, length))
            except ConvergenceError as error:
                raise _failure(good, then, str(error), error.history) from error
            known, before = [*known[1 : scheme.memory], known[-1]], length
            if isinstance(stages, SolvedStages) or number % between_checks == 0 or number == count:
                if scheme.is_explicit and not math.isfinite(known[-1].u.norm()):
                    raise _failure(good, then, "u is no longer finite; an explicit method needs a small enough dt")
                good = known[-1]
            show(number, f"t = {then:.6g}")
            yield then, known[-1].u


def _failure(good: State, t: float, reason: str, history: tuple[Any, ...] = ()) -> ConvergenceError:
    message = f"evolve failed between t = {good.t:g}, whose state is this error's `u`, and t = {t:g}: {reason}"
    return ConvergenceError(message, history, good.u, good.t)

"""What comes before Newton's first step: a state to start from, its boundary values, and a load that can be met."""

import math

import numpy as np

from ..interface.memory.entrywise import Entrywise
from ..interface.memory.vector import Vector, compute
from .accuracy import Residual
from .linearisation import Linearisation
from .steps import Show, StepSolver
from .workspace import compile_ahead, like, rough

LOOSEST_STEP = 1e-3
"""The largest relative residual at which a linear solve stops."""

_NONZERO_LESS_ZERO = Entrywise(lambda x: np.where(x == 0, -1, 1), 0, "sum")


def is_degenerate(problem: Linearisation, residual: Residual) -> bool:
    """Whether zero is no place to start, as where a conductivity is a power of u, or radiation alone holds u."""
    u = problem.state
    compile_ahead(problem.space.context, [], [_NONZERO_LESS_ZERO])
    norm = residual(u).norm()
    if norm == 0 and not problem.space.total(problem.dirichlet.values().any()):
        return False
    response = problem.jacobian @ rough(u)
    if not math.isfinite(norm + response.norm()) or compute(_NONZERO_LESS_ZERO, [response], []) < 0:
        return True
    if problem.is_held or not problem.form.reads("u"):
        return False
    (ones := like(u)).set_value(1)
    return (problem.jacobian @ ones).norm() <= 100 * np.finfo(u.dtype).eps * response.norm()


def start_from_constants(problem: Linearisation) -> None:
    """For each component, the mean of its Dirichlet values, or 1 if it has none."""
    counts, values = problem.space.counts, problem.dirichlet.values()
    given = np.split(values, np.searchsorted(problem.fixed, np.cumsum(counts)[:-1]))
    totals = problem.space.total([(ours.sum(), len(ours)) for ours in given])
    problem.state.set_array(np.repeat([total / number if number else 1.0 for total, number in totals], counts))


def impose_conditions(problem: Linearisation, residual: Residual, solver: StepSolver, show: Show) -> tuple[float, int]:
    """Returns the norm of the residual that the Jacobian at the guess predicts, and the iterations that it took."""
    u, predicted, iterations = problem.state, 0.0, 0
    if problem.is_held and not problem.is_constant:
        (jump := like(u)).copy_from(u)
        # Moving the boundary alone would crush the cells next to it, so the inside follows.
        if problem.impose(jump).axpy(-1, u).norm() > 0:
            forces = problem.response(jump)
            if 0 < (norm := forces.norm()) < math.inf:
                predicted = residual(u).axpy(1, forces).norm()
                step, iterations, _ = solver.solve(forces, norm, LOOSEST_STEP, show)
                u.axpy(-1, step)
    problem.impose(u)
    return predicted if math.isfinite(predicted) else 0.0, iterations


def unbalanced(problem: Linearisation, residual: Residual) -> tuple[Vector, float] | None:
    """The residual's mean, if u cannot change that, and the norm of the load. A Krylov method would take long to give
    up. Both are taken at zero where that is possible, since a guess's own residual would hide them."""
    if not problem.is_floating:
        return None
    (zero := like(problem.state)).set_value(0)
    if not math.isfinite((r := residual(zero)).norm()):
        r = residual(problem.state)
    response, space = problem.jacobian @ rough(r), problem.space
    sums = [space.sums(np.asarray(v)) for v in (response, r, np.ones(len(r)))]
    is_conserved = abs(sums[0]) < 100 * np.finfo(r.dtype).eps * response.norm()
    if not problem.is_constant and math.isfinite(size := (far := residual(rough(r))).norm()):
        # A source such as |∇u|² has no derivative at zero, and still changes the sum.
        is_conserved &= abs(space.sums(np.asarray(far)) - sums[1]) <= math.sqrt(np.finfo(r.dtype).eps) * size
    return space.vector(np.repeat(sums[1] * is_conserved / sums[2], space.counts)), r.norm()

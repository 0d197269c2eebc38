"""The solve behind `Space.project`."""

from ..forms.api import Form
from ..forms.projection import Inverse, invert_with
from .solver import Solver


def mass_inverse(M: Form) -> Inverse:
    """A mass matrix is well conditioned, so two more digits than usual take few iterations."""
    solver = Solver(M, rtol=1e-12 if M.dtype == "float64" else None)
    return lambda b: solver.solve(rhs=b)


invert_with(mass_inverse)

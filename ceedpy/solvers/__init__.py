"""Solvers whose vectors stay on the device."""

from .gmres import gmres
from .krylov import Convergence, cg
from .multigrid import Multigrid
from .newton import ConvergenceError, Step, solve
from .smoothers import Chebyshev, Jacobi

__all__ = ["Chebyshev", "Convergence", "ConvergenceError", "Jacobi", "Multigrid", "Step", "cg", "gmres", "solve"]

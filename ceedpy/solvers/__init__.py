"""Solvers whose vectors stay on the device."""

from .krylov import Convergence, cg

__all__ = ["Convergence", "cg"]

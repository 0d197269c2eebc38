"""The CEED bake-off problems BP1 to BP6, on a warped cube."""

from .case import Case
from .problem import Problem

__all__ = ["Case", "Problem"]

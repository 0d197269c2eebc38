"""Operations on the entries of vectors, written as traced functions."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import numpy as np

from .plan import VectorPlan
from .tracing.trace import trace


class Entrywise:
    """Positional arguments are entries of the inputs, and keyword-only ones are scalars.

    The function returns an entry of each output and then, with a reduction, the number to reduce.
    """

    def __init__(
        self, function: Callable[..., Any], outputs: int = 1, reduction: Literal["sum", "max"] | None = None
    ) -> None:
        self.function, self.outputs, self.reduction = function, outputs, reduction
        self.plan = cache(self._plan)

    def _plan(self, dtype: np.dtype) -> VectorPlan:
        spec = inspect.getfullargspec(self.function)
        results = dict.fromkeys(map(str, range(self.outputs + (self.reduction is not None))), ())
        graph = trace(self.function, [()] * len(spec.args), results, dict.fromkeys(spec.kwonlyargs, ()))
        return VectorPlan(graph, dtype.name, self.reduction)


FILL = Entrywise(lambda *, value: value)
COPY = Entrywise(lambda x: x)
SCALE = Entrywise(lambda x, *, alpha: alpha * x)
AXPBY = Entrywise(lambda x, y, *, alpha, beta: alpha * x + beta * y)
PRODUCT = Entrywise(lambda x, y: x * y)
RECIPROCAL = Entrywise(lambda x: np.where(abs(x) > 1e-16, 1 / x, x))
DOT = Entrywise(lambda x, y: x * y, 0, "sum")
SUM_OF_SQUARES = Entrywise(lambda x, *, scale: (scale * x) ** 2, 0, "sum")
SUM_OF_MAGNITUDES = Entrywise(lambda x: abs(x), 0, "sum")
LARGEST_MAGNITUDE = Entrywise(lambda x: abs(x), 0, "max")

"""Functions at scattered points of known cells, on the host and in double precision. Points are the last axis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from ..elements.pullbacks import CellMap, Pullback, identity
from ..elements.sampling import sampled
from ..interface.constants import EVAL_INTERP, EvalMode
from ..interface.tracing.graph import Graph
from ..interface.tracing.trace import Shape, trace
from .cell_unknowns import by_cell
from .dofmap import DofMap
from .space import DiscreteSpace


@dataclass(frozen=True)
class Sites:
    """Points in the cells of one block: each one's cell, and its `reference` coordinates as [axis, point]."""

    space: DiscreteSpace
    block: int
    rows: np.ndarray
    reference: np.ndarray

    @property
    def x(self) -> np.ndarray:
        return self._geometry[0]

    @property
    def tangents(self) -> np.ndarray:
        """As [axis, coordinate, point]."""
        return self._geometry[1:]

    def function(self, dofmap: DofMap, vector: np.ndarray, modes: Sequence[EvalMode]) -> list[np.ndarray]:
        """Its values or derivatives in physical space, as [component, direction, point]."""
        element, unknowns = dofmap.elements[self.block], by_cell(dofmap, vector, self.block, self.rows)
        rows = sampled(element, unknowns.astype(np.result_type(unknowns, float), copy=False), self.reference)
        by_mode = dict(zip(element.modes, np.split(rows, [np.prod(element.value_shape, dtype=int)])))
        return [self._physical(element.pullbacks[mode], by_mode[mode]).swapaxes(0, 1) for mode in modes]

    def shape_functions(self, dofmap: DofMap) -> np.ndarray:
        """Their values in physical space, as [direction, unknown, point]."""
        element = dofmap.elements[self.block]
        values = element.tabulate(self.reference.T)[: np.prod(element.value_shape, dtype=int)].swapaxes(1, 2)
        return self._physical(element.pullbacks[EVAL_INTERP], values)

    def _physical(self, pullback: Callable[[CellMap], Pullback], reference: np.ndarray) -> np.ndarray:
        """Of [direction, function, point]."""
        if pullback is identity:
            return reference
        tangents, unit = self.tangents, self.space.coordinates.unit
        graph = _push_forward(pullback, tangents.shape[:2], len(reference), unit)
        return on_host(graph, [*np.concatenate(tangents / unit), *reference], (), reference.shape[1:])

    @cached_property
    def _geometry(self) -> np.ndarray:
        """The points and then the tangents, as [1 + axis, coordinate, point]."""
        parts, element = self.space.mesh.parts, self.space.coordinates.dofmap.elements[self.block]
        nodes = np.moveaxis(parts.points.take(parts.blocks[self.block].nodes[self.rows].T, 0), 2, 0)
        rows = sampled(element, np.subtract(nodes, nodes[:, :1], order="C"), self.reference)
        rows[0] += nodes[:, 0]
        return rows


def on_host(graph: Graph, inputs: Sequence[np.ndarray], parameters: Sequence[float], shape: Shape) -> np.ndarray:
    """A traced function's results, each of that shape. As in a kernel, both branches of a `where` are computed."""
    with np.errstate(all="ignore"):
        results: list[Any] = graph.evaluate(inputs, parameters, np.float64, lambda name, *x: getattr(np, name)(*x))
    return np.array([np.broadcast_to(result, shape) for result in results], float)


@cache
def _push_forward(pullback: Callable[[CellMap], Pullback], tangents: Shape, directions: int, unit: float) -> Graph:
    size = tangents[1] if directions == tangents[0] else directions

    def physical(dx: np.ndarray, reference: np.ndarray) -> np.ndarray:
        return pullback(CellMap(dx, 1, unit)).physical(reference)

    return trace(physical, [tangents, (directions,)], {"physical": (size,)}, {})

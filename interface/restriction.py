"""Element restrictions: from a global vector to each element's nodes, and back."""

from functools import cached_property
from typing import Any

import numpy as np

from . import checks, limits
from .action import Action, Binding, checked_run, transfer
from .constants import (
    COPY_VALUES,
    MEM_DEVICE,
    MEM_HOST,
    NOTRANSPOSE,
    REQUEST_IMMEDIATE,
    TRANSPOSE,
    CopyMode,
    MemType,
    TransposeMode,
)
from .context import Context
from .errors import CeedError
from .index_map import IndexMap, index_dtype
from .vector import Vector


class Restriction:
    """What all restrictions can do. Element vectors are laid out as [element][component][node]."""

    def __init__(self, context: Context, index_map: IndexMap) -> None:
        self._context, self._map = context, index_map

    def __repr__(self) -> str:
        m = self._map
        return f"<{type(self).__name__} from {m.length} to {m.elements} elements of {m.components} x {m.nodes}>"

    def apply(self, u: Vector, v: Vector, tmode: TransposeMode = NOTRANSPOSE, request: Any = REQUEST_IMMEDIATE) -> None:
        """Overwrite the element vector `v`; or, transposed, add to the global vector `v`."""
        transposed = checks.choice("tmode", tmode, TransposeMode) == TRANSPOSE
        checked_run(self._actions[transposed], [("u", u)], [("v", v)], add=transposed)

    @property
    def T(self) -> "TransposeElemRestriction":
        return TransposeElemRestriction(self)

    transpose = T

    def create_vector(self, createLvec: bool = True, createEvec: bool = True) -> list[Vector | None]:
        """A global vector and an element vector, both unset."""
        lengths = (createLvec, self._map.length), (createEvec, self._map.entries)
        return [Vector(self._context, length) if wanted else None for wanted, length in lengths]

    def get_multiplicity(self) -> Vector:
        """How many times each entry of the global vector is used."""
        ones, counts = Vector(self._context, self._map.entries), Vector(self._context, self._map.length)
        ones.set_value(1)
        self.apply(ones, counts, TRANSPOSE)
        return counts

    def get_e_layout(self) -> np.ndarray:
        """The element vector's strides between nodes, components and elements."""
        return np.array(self._element_strides)

    @property
    def _element_strides(self) -> tuple[int, int, int]:
        return 1, self._map.nodes, self._map.nodes * self._map.components

    @cached_property
    def _actions(self) -> tuple[Action, Action]:
        m = self._map
        by_element = IndexMap(m.elements, m.nodes, m.components, m.entries, strides=self._element_strides)
        whole, parts = Binding("global", m.components, m), Binding("element", m.components, by_element)
        return transfer(self._context, whole, parts, m.nodes), transfer(self._context, parts, whole, m.nodes)


class TransposeElemRestriction:
    def __init__(self, restriction: Restriction) -> None:
        self._restriction = restriction

    def apply(self, u: Vector, v: Vector, request: Any = REQUEST_IMMEDIATE) -> None:
        self._restriction.apply(u, v, TRANSPOSE)


def _sizes(nelem: int, elemsize: int, ncomp: int, lsize: int) -> tuple[int, int, int, int]:
    return (
        checks.integer("nelem", nelem),
        checks.integer("elemsize", elemsize, 1, limits.ELEMENT_VALUES),
        checks.integer("ncomp", ncomp, 1, limits.POINT_VALUES),
        checks.integer("lsize", lsize),
    )


class ElemRestriction(Restriction):
    """Component c of node i of element e is entry `offsets[e * elemsize + i] + c * compstride`.

    The offsets are checked once and always copied, so a later change to the array has no effect.
    """

    def __init__(
        self,
        context: Context,
        nelem: int,
        elemsize: int,
        ncomp: int,
        compstride: int,
        lsize: int,
        offsets: Any,
        memtype: MemType = MEM_HOST,
        cmode: CopyMode = COPY_VALUES,
    ) -> None:
        elements, nodes, components, length = _sizes(nelem, elemsize, ncomp, lsize)
        compstride = checks.integer("compstride", compstride, int(components > 1 and elements > 0))
        checks.choice("cmode", cmode, CopyMode)
        if checks.choice("memtype", memtype, MemType) == MEM_DEVICE and context.backend.memory.is_native(offsets):
            offsets = context.backend.memory.to_host(offsets)
        table = checks.integer_array("offsets", offsets)[: elements * nodes]
        if table.size < elements * nodes:
            raise CeedError(f"offsets has {table.size} entries, but {elements} elements of {nodes} nodes need more")
        reach = (components - 1) * compstride
        for at in (int(table.argmin()), int(table.argmax())) if table.size else ():
            if not 0 <= int(table[at]) < length - reach:
                raise CeedError(
                    f"offsets[{at}] (element {at // nodes}) is {table[at]}, but with lsize {length}, ncomp "
                    f"{components} and compstride {compstride} an offset must be in range({length - reach})"
                )
        table = table.astype(index_dtype(length)).reshape(1, elements, nodes)
        compstride = compstride if reach and elements else 0
        super().__init__(context, IndexMap(elements, nodes, components, length, table, compstride))


class StridedElemRestriction(Restriction):
    """`strides` are those between nodes, components and elements; STRIDES_BACKEND leaves them to the backend."""

    def __init__(self, context: Context, nelem: int, elemsize: int, ncomp: int, lsize: int, strides: Any) -> None:
        elements, nodes, components, length = _sizes(nelem, elemsize, ncomp, lsize)
        steps = [checks.integer("a stride", step) for step in checks.integer_array("strides", strides)]
        if len(steps) != 3:
            raise CeedError(f"strides must be three integers (node, component, element), but it has {len(steps)}")
        last = sum(step * (count - 1) for step, count in zip(steps, (nodes, components, elements)))
        needed = last + 1 if any(steps) else elements * nodes * components
        if elements and needed > length:
            raise CeedError(
                f"{elements} elements of {nodes} nodes and {components} components with strides {steps} need an "
                f"lsize of {needed}, but it is {length}"
            )
        chosen = (steps[0], steps[1], steps[2]) if any(steps) else None
        super().__init__(context, IndexMap(elements, nodes, components, length, strides=chosen))

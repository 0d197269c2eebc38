"""The end of an explicit stage: a sum of the known states, less h M⁻¹F, in one pass over the vectors.

The pass is bound by memory. So components with the same nodes go through it side by side, and where their masses are
in proportion they read one diagonal between them.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..forms.form import WeakForm
from ..interface.backend import BoundEntrywise, Buffer
from ..interface.context import Context
from ..interface.ir.plan import VectorPlan
from ..interface.memory.entrywise import Entrywise
from ..interface.memory.parts import Divisible, Window
from ..interface.memory.vector import Vector, state_of
from ..interface.tracing.derivatives import combination
from ..interface.tracing.graph import Builder, Graph
from ..space.space import DiscreteSpace
from .nodal_parts import CellParts, NodalFunction, like_parts, nodal_parts
from .workspace import like

_MOST_COMPONENTS = 12
"""Each is up to eight of a kernel's arguments."""
_LEAST_ON_HOST, _LEAST_ON_DEVICE = 2**14, 2**21
"""Unknowns. With fewer, the time goes into Python, and whole vectors take less of it."""
_LARGEST_RATIO = Entrywise(lambda a, b, where: np.where(where == 0, 0, abs(a / b)), 0, "max")
_ROUNDING = 32
"""In last bits. Atomic sums leave equal diagonals about that far apart."""


def pays_to_divide(space: DiscreteSpace) -> bool:
    """The same on every rank."""
    least = _LEAST_ON_HOST if space.context.backend.memory.on_host else _LEAST_ON_DEVICE
    return space.total(space.size - least) >= 0


class ExplicitSum:
    """With `is_lumped`, M is diagonal, so that F may be left out of the cells where it is nodal. That, and sharing a
    diagonal, needs `may_divide`, and a device whose kernels can take a part of a vector."""

    def __init__(self, M: WeakForm, F: WeakForm, is_lumped: bool, may_divide: bool) -> None:
        space, memory = M.space, M.space.context.backend.memory
        may_divide &= memory.on_host or isinstance(memory, Divisible)
        is_divided = may_divide and 1 < space.components <= _MOST_COMPONENTS
        nodal = nodal_parts(M, F) if is_divided and is_lumped else []
        self.cells = CellParts(F, nodal) if nodal else None
        """What gives the force, if not F itself."""
        self.force = (self.cells.space if self.cells else space).unset()
        self._passes = [_Pass(space, [None], [None])]
        if is_divided:
            rest = [name for name in space.dofmap.parts if name not in nodal]
            whole, forces = _components(space, list(space.dofmap.parts)), _components(space, rest)
            self._passes = []
            for names in dict.fromkeys(tuple(like_parts(space, name)) for name in whole):
                windows = [window for name in names for window in whole[name]]
                sources = [window for name in names for window in forces.get(name, [])]
                self._passes.append(_Pass(space, windows, sources))
                if own := [name for name in names if name in nodal]:
                    is_nodal = [name in nodal for name in names for _ in whole[name]]
                    self._passes[-1].nodal = is_nodal, NodalFunction(M, own, own), NodalFunction(F, own, names)

    def use(self, diagonal: Vector) -> None:
        """It multiplies the force, and is zero at the fixed unknowns. Call this again when it or M has changed."""
        for each in self._passes:
            each.use(diagonal)

    def __call__(
        self, weights: Sequence[float], known: Sequence[Vector], h: float, force: Vector, last: Vector
    ) -> Vector:
        """`force` and the nodal parts' equations are taken at `last`. There is a weight for each of the `known`."""
        result = like(last)
        state, pairs = state_of(result), [(w, state_of(u).storage.buffer()) for w, u in zip(weights, known) if w]
        buffers = state_of(force).storage.buffer(), state_of(last).storage.buffer(), state.storage.reserve()
        state.will_change()
        for each in self._passes:
            each.run(pairs, h, *buffers)
        state.buffer_changed()
        return result


def _components(space: DiscreteSpace, names: Sequence[str]) -> dict[str, list[Window]]:
    """In a vector of these parts alone."""
    found, start = {}, 0
    for name in names:
        part = space.dofmap.parts[name]
        found[name] = [Window(space.context, start + c * part.count, part.count) for c in range(part.components)]
        start += part.size
    return found


def _within(window: Window | None, buffer: Buffer) -> Buffer:
    found = window.within(buffer) if window else buffer
    assert found
    return found


class _Pass:
    """Over components of one length, in `windows` of the states. Those that are not nodal have `sources` in the force.

    None stands for a whole vector.
    """

    def __init__(
        self, space: DiscreteSpace, windows: Sequence[Window | None], sources: Sequence[Window | None]
    ) -> None:
        self._space, self._windows, self._sources = space, windows, sources
        self._length = windows[0].length if windows[0] else space.size
        self.nodal: tuple[list[bool], NodalFunction, NodalFunction] | None = None
        """Which components are, and their M and F."""
        self._diagonals: list[Buffer] = []
        self._factors: list[float] = []
        self._kernels: dict[int, BoundEntrywise] = {}
        self._views: dict[Buffer, list[Buffer]] = {}
        """The components of the vectors that the next stage will read."""

    @property
    def _is_nodal(self) -> list[bool]:
        return self.nodal[0] if self.nodal else [False] * len(self._windows)

    def use(self, diagonal: Vector) -> None:
        """Only pointers and scalars follow the values, so one kernel serves whatever they are."""
        buffer, context = state_of(diagonal).storage.buffer(), Context.of(diagonal)
        slopes = iter(self.nodal[1].slopes() if self.nodal else [])
        self._diagonals, self._factors = [], []
        for window, is_nodal in zip(self._windows, self._is_nodal):
            if is_nodal:
                self._factors.append(1 / next(slopes))
                continue
            own = _within(window, buffer)
            ratio = self._ratio(context, own, self._diagonals[0]) if self._diagonals else None
            self._diagonals.append(self._diagonals[0] if ratio else own)
            self._factors.append(ratio or 1.0)

    def _ratio(self, context: Context, own: Buffer, first: Buffer) -> float | None:
        """If it is the same at all of the own free unknowns, on every rank."""
        kernel = partial(context.backend.vector_kernel(_LARGEST_RATIO.plan(context.dtype)), self._length)
        largest = self._space.sharing.largest if self._space.sharing else float
        most, reciprocal = (largest(kernel([a, b, own], [], ())) for a, b in ((own, first), (first, own)))
        is_even = 0 < most * reciprocal <= 1 + _ROUNDING * float(np.finfo(context.dtype).eps)
        return math.sqrt(most / reciprocal) if is_even else None

    def run(self, known: Sequence[tuple[float, Buffer]], h: float, force: Buffer, last: Buffer, result: Buffer) -> None:
        context, rates, views = self._space.context, self.nodal[2] if self.nodal else None, self._views
        states = [*(u for _, u in known), *([last] if rates else [])]
        for u in *states, result:
            views[u] = views.get(u) or [_within(window, u) for window in self._windows]
        views[force] = views.get(force) or [_within(source, force) for source in self._sources]
        inputs = [*(view for u in (*states, force) for view in views[u]), *self._diagonals]
        scalars = [*(rates.parameters() if rates else []), *(w for w, _ in known), *(h * f for f in self._factors)]
        if (count := len(known)) not in self._kernels:
            graph = _graph(count, self._is_nodal, rates.graph if rates else None)
            self._kernels[count] = context.backend.vector_kernel(VectorPlan(graph, context.dtype.name))
        self._kernels[count](self._length, inputs, views[result], scalars)
        self._views = {u: views[u] for u in (states[0], force, result)}


def _graph(count: int, is_nodal: Sequence[bool], rates: Graph | None) -> Graph:
    """For that many known states."""
    width, first = len(is_nodal), rates.parameters if rates else 0
    builder = Builder(0, first + count + width)
    weights, steps = builder.parameters[first:][:count], builder.parameters[first + count :]

    def read(number: int) -> list[int]:
        return [builder.new_input() for _ in range(number)]

    known = [read(width) for _ in range(count)]
    at_nodes = iter(builder.replay(rates, read(width)) if rates else [])
    forces, diagonals = (read(width - sum(is_nodal)) for _ in range(2))
    in_cells = map(partial(builder.apply, "multiply"), diagonals, forces)
    outputs = []
    for values, step, nodal in zip(zip(*known), steps, is_nodal):
        change = builder.apply("multiply", step, next(at_nodes if nodal else in_cells))
        outputs.append(builder.apply("subtract", combination(builder, weights, values), change))
    return builder.finish(outputs)

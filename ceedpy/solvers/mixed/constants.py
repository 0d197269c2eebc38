"""The parts of a mixed problem to which a constant can be added, such as the pressure in a closed box."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ...interface.constants import NORM_1, NORM_MAX
from ...interface.context import Context
from ...interface.memory.device_scalar import Queued, ScalarTable
from ...interface.memory.vector import Vector
from ...space.mixed import MixedSpace
from ..linearisation import Linearisation
from ..workspace import like, rough

_ROUNDING = 1e4
"""In last bits. Small cells lose some in their shapes."""
_SUMS = Queued(lambda x: x, 0, "sum")
_SIZE = Queued(lambda x: 1, 0, "sum")
_CENTRED = Queued(lambda x, *, total, count: x - total / count)


class Response(NamedTuple):
    """One part's rows of the Jacobian, times functions of another."""

    to_constant: Vector
    size: float
    """The largest entry for a rough function."""


class Imbalance(NamedTuple):
    name: str
    mean: Vector
    """Of the residual in that part, on the whole space."""
    net: float
    """The magnitude of their sum."""
    share: Callable[[], float]
    """That, over the sum of the terms' magnitudes. It takes an application of the Jacobian."""
    may_be_noise: bool
    """Whether it is lost beside the other parts' loads, as when the boundary values are zero but for rounding."""


def responses(problem: Linearisation, name: str) -> dict[str, Response]:
    space = problem.space
    assert isinstance(space, MixedSpace)
    ones = _ones(space, name)
    even, uneven = (space.split(problem.response(x)) for x in (ones, like(ones).pointwise_mult(ones, rough(ones))))
    return {row: Response(even[row], uneven[row].norm(NORM_MAX)) for row in even}


def floating_parts(problem: Linearisation) -> list[str]:
    space = problem.space
    assert isinstance(space, MixedSpace)
    noise, names = _ROUNDING * np.finfo(problem.state.dtype).eps, []
    for name, window in space.windows.items():
        first, last = np.searchsorted(problem.fixed, [window.start, window.start + window.length])
        if space.spaces[name].value_size == 1 and not space.total(last - first):
            found = responses(problem, name).values()
            if any(size for _, size in found) and all(r.norm(NORM_MAX) <= noise * size for r, size in found):
                names.append(name)
    return names


def _conserving_parts(problem: Linearisation) -> list[str]:
    """The floating parts whose equations have one sum for any u."""
    space = problem.space
    assert isinstance(space, MixedSpace)

    def conserves(name: str) -> bool:
        ones = _ones(space, name)
        moved = space.split(problem.response(problem.held.clear(rough(ones))))[name]
        return abs(moved.dot(space.split(ones)[name])) <= _ROUNDING * np.finfo(ones.dtype).eps * moved.norm()

    return list(filter(conserves, problem.found(floating_parts)))


def imbalances(problem: Linearisation, residual: Callable[[Vector], Vector]) -> Iterator[Imbalance]:
    """The sums that no u can change, such as the net flow out of a closed box."""
    space = problem.space
    if not isinstance(space, MixedSpace) or problem.is_floating:  # then every part is balanced as a plain space is
        return
    for name in problem.found(_conserving_parts):
        ones, r = _ones(space, name), residual(_on_boundary(problem))
        if net := r.dot(ones):
            share = partial(_share, problem, name, abs(net), space.split(r)[name].norm(NORM_1))
            may_be_noise = abs(net) <= np.finfo(r.dtype).eps ** 0.5 * r.norm(NORM_1)
            yield Imbalance(name, ones.scale(net / ones.dot(ones)), abs(net), share, may_be_noise)


def _on_boundary(problem: Linearisation) -> Vector:
    """With u zero inside, the boundary's flows do not cancel."""
    (u := like(problem.state)).set_value(0)
    return problem.impose(u)


def _share(problem: Linearisation, name: str, net: float, across: float) -> float:
    """Shaking the boundary's values shows the flows along a wall too."""
    return net / (across + gross_flow(problem, name, _on_boundary(problem)))


def gross_flow(problem: Linearisation, name: str, u: Vector) -> float:
    """The size of u's terms in that part's equations, which are shaken so that they do not cancel."""
    assert isinstance(problem.space, MixedSpace)
    return problem.space.split(problem.response(like(u).pointwise_mult(u, rough(u))))[name].norm(NORM_1)


class Centring:
    """Takes the mean of a part's unknowns off them. The host does not wait for it."""

    def __init__(self, part: Vector) -> None:
        self._part, self._table = part, ScalarTable(Context.of(part), 2)
        self._table.write(0)
        self._table.run(_SIZE, [part], [], into=self._table[1])
        self._table.settle()

    def apply(self) -> None:
        self._table.run(_SUMS, [self._part], [], into=self._table[0])
        self._table.run(_CENTRED, [self._part], [self._part], self._table[0], self._table[1])


def _ones(space: MixedSpace, name: str) -> Vector:
    (ones := space.unset()).set_value(0)
    space.split(ones)[name].set_value(1)
    return ones

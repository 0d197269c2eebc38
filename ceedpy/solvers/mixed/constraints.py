"""Which part of a mixed form is a pressure for which other, and the coefficients that tie the two.

A pressure p is a scalar part that pushes on a vector part u by its gradient, and whose equation has u's divergence.
Either may be integrated by parts. The coefficients are derivatives of the pointwise functions, so nothing depends on
the parts' names, order or signs, or on how the terms are spread over forms.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...forms.integral import Integral
from ...interface.tracing.arrays import array
from ...interface.tracing.derivatives import substitute, tangents
from ...interface.tracing.graph import Builder
from ...interface.tracing.scalar import Scalar, node_of
from ...space.dofmap import DofMap
from ...space.mixed import MixedSpace
from ...space.patches import Patch
from ..linearisation import Linearisation
from .blocks import Blocks


class Symbol(NamedTuple):
    """The Jacobian at a point, as the coefficients of

    inertia u + wind·∇u − viscosity Δu − div(push p)  and  dilation : ∇u.
    """

    viscosity: Any
    """Against compression, so for an elastic solid it is twice the shear modulus."""
    inertia: Any
    wind: Any
    push: Any
    dilation: Any

    def flat(self) -> np.ndarray:
        return np.concatenate([np.ravel(entries) for entries in self])

    @classmethod
    def of(cls, flat: np.ndarray, dim: int) -> "Symbol":
        viscosity, inertia, wind, push, dilation = np.split(flat, np.cumsum([1, dim**2, dim, dim**2]))
        return cls(viscosity[0], inertia.reshape(dim, dim), wind, push.reshape(dim, dim), dilation.reshape(dim, dim))


class Constraint:
    """A pair of parts. `has` says which of its Symbol's entries are not plainly zero."""

    def __init__(self, space: MixedSpace, integrals: list[Integral], velocity: str, pressure: str) -> None:
        self._spaces, self.velocity, self.pressure = space.spaces, velocity, pressure
        self.dim = space.coordinates.dofmap.components
        self._symbols = [replace(i, integrand=i.integrand.rewritten(self._entries)) for i in integrals]
        given = {int(entry) for symbol in self._symbols for entry in symbol.integrand.gives}
        self._is_kept = np.array([entry in given for entry in range(1 + self.dim + 3 * self.dim**2)])
        self.has = Symbol.of(self._is_kept, self.dim)

    @property
    def is_coupled(self) -> bool:
        has = self.has
        return bool(has.push.any() and has.dilation.any() and (has.viscosity or has.inertia.diagonal().all()))

    def integrals(self, blocks: Blocks, unknown: DofMap) -> list[Integral]:
        """Loads of the entries that it `has`."""

        def kept(entries: Mapping[str, Any]) -> tuple[Any, Any]:
            return np.stack(list(entries.values()))[self._is_kept], 0

        return [blocks.rewritten(symbol, kept, unknown) for symbol in self._symbols]

    def unpacked(self, kept: Any) -> Symbol:
        flat = np.zeros(len(self._is_kept), object)
        flat[self._is_kept] = kept
        return Symbol.of(array(flat), self.dim)

    def _entries(self, builder: Builder, values: Mapping[str, Any], results: Mapping[str, Any]) -> dict[str, Any]:
        return {str(number): entry for number, entry in enumerate(self._symbol(builder, values, results).flat())}

    def _symbol(self, builder: Builder, values: Mapping[str, Any], results: Mapping[str, Any]) -> Symbol:
        dim, eye = self.dim, np.eye(self.dim)
        (u, du), (p, dp) = (self._spaces[n].dofmap.arguments(n) for n in (self.velocity, self.pressure))
        f0, f1, g0, g1 = (results[f"f{k} of {n}"] for n in (self.velocity, self.pressure) for k in (0, 1))
        has_div = self._spaces[self.velocity].dofmap.family == "raviart-thomas"
        f1 = f1 * eye if has_div else f1

        def nodes(entries: Any) -> list[int]:
            return [node_of(builder, entry) for entry in np.ravel(entries)]

        def slopes(of: Any, by: str, *shape: int) -> Any:
            """With the axes of the result, and then those of the argument."""
            if by not in values:
                return np.zeros(shape, object)
            columns = [tangents(builder, nodes(of), {node: builder.constant(1)}) for node in nodes(values[by])]
            entries = np.array([[Scalar(builder, node) for node in row] for row in zip(*columns)], object)
            return (entries[..., None] * eye.ravel() if has_div and by == du else entries).reshape(shape)

        # Without ∇u, since the derivative of convection is no inertia.
        at_rest = dict.fromkeys(nodes(values.get(du, [])), builder.constant(0))
        inertia = slopes([Scalar(builder, node) for node in substitute(builder, nodes(f0), at_rest)], u, dim, dim)
        stiffness = slopes(f1, du, dim, dim, dim, dim)
        transport = slopes(f0, du, dim, dim, dim) - slopes(f1, u, dim, dim, dim).transpose(0, 2, 1)
        return Symbol(
            sum(stiffness[d, d, d, d] for d in range(dim)) / dim,
            (inertia + inertia.T) / 2,
            [transport[d - 1, d - 1, d] for d in range(dim)],
            slopes(f1, p, dim, dim) - slopes(f0, dp, dim, dim),
            slopes(g0, du, dim, dim) - slopes(g1, u, dim, dim).T,
        )


def constraints(problem: Linearisation) -> dict[str, Constraint]:
    """By the names of their pressures."""
    space, found = problem.space, dict[str, Constraint]()
    assert isinstance(space, MixedSpace)
    in_cells = [integral for integral, _ in problem.integrals if type(integral.patches[0]) is Patch]
    for velocity, pressure in _candidates(space):
        taken = {*found, *(constraint.velocity for constraint in found.values())}
        if pressure not in taken and velocity not in found:
            found |= {pressure: pair} if (pair := Constraint(space, in_cells, velocity, pressure)).is_coupled else {}
    return found


def _candidates(space: MixedSpace) -> Iterator[tuple[str, str]]:
    dim = space.coordinates.dofmap.components
    by_degree = sorted(space.spaces.items(), key=lambda part: -part[1].degree)  # on a line, both are scalars
    for (velocity, V), (pressure, Q) in itertools.permutations(by_degree, 2):
        if V.value_size == dim and V.dofmap.family != "nedelec" and Q.value_size == 1:
            yield velocity, pressure

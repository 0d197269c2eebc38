"""A function, or a pointwise function of it, at a user's points."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..interface.parameters import flattened, shapes_of
from ..interface.tracing.trace import Shape, trace
from ..space.dofmap import Coefficient
from ..space.patches import Patch
from ..space.points import Quantity, checked_points, value_of, values_at
from ..space.sites import Sites, on_host
from ..space.space import DiscreteSpace
from .integral import cell_sizes
from .integrand import Integrand

_ADVICE = "; to allow that, give a value for such points, as in outside=np.nan"


def evaluate(space: DiscreteSpace, u: Any, points: Any, outside: Any) -> Any:
    """A mixed space gives a mapping from its parts."""
    x, parts = checked_points(points, space), space.dofmap.parts
    values = values_at(space, x, value_of(parts.values(), np.asarray(space.function("u", u))), outside, _ADVICE)
    each = np.split(values, np.cumsum([math.prod(part.shape) for part in parts.values()])[:-1])
    found = {name: rows.reshape(*part.shape, x.shape[1]) for (name, part), rows in zip(parts.items(), each)}
    return found if len(found) > 1 else found["u"]


def evaluate_pointwise(
    space: DiscreteSpace,
    u: Any,
    points: Any,
    outside: Any,
    f: Callable[..., Any],
    offered: Mapping[str, Shape],
    fields: Mapping[str, Coefficient],
) -> np.ndarray:
    """`f` is traced as a form's function is, and its graph runs on arrays of points."""
    x, integrand = checked_points(points, space), Integrand(f, offered, {"f0": None})
    shape = integrand.results["f0"]
    functions = {name: (k.dofmap, k.vector) for name, k in fields.items()}
    if u is not None:
        vector = space.function("u", u)
        functions |= {name: (part, vector) for name, part in space.dofmap.parts.items()}
    reads = [
        (dofmap, np.asarray(vector), needed)
        for name, (dofmap, vector) in functions.items()
        if (needed := {a: mode for a, mode in dofmap.arguments(name).items() if a in integrand.needs})
    ]
    names = [argument for _, _, needed in reads for argument in needed]
    geometry = sorted(integrand.needs - {*names})
    names += geometry

    def pointwise(anchor: Any, /, *values: Any, **_: Any) -> Any:
        return integrand(anchor.builder, dict(zip(names, values)))["f0"]

    graph = trace(pointwise, [(), *(offered[name] for name in names)], {"f0": shape}, shapes_of(integrand.parameters))
    parameters = flattened(integrand.parameters).tolist()
    blocks = [Patch(block) for block in range(len(space.coordinates.dofmap.elements))] if "h" in geometry else []
    sizes = [np.asarray(h, float) for h in cell_sizes(space, blocks).values()] if blocks else []

    def at(sites: Sites) -> np.ndarray:
        arrays = [a for dofmap, vector, needed in reads for a in sites.function(dofmap, vector, [*needed.values()])]
        arrays += [sizes[sites.block][sites.rows] if name == "h" else sites.x for name in geometry]
        rows = [row for array in arrays for row in array.reshape(-1, len(sites.rows))]
        return on_host(graph, [np.zeros(()), *rows], parameters, sites.rows.shape)

    cost = len(graph.nodes) + value_of([dofmap for dofmap, _, _ in reads], np.zeros(0)).cost
    return values_at(space, x, Quantity(at, math.prod(shape), cost), outside, _ADVICE).reshape(*shape, x.shape[1])

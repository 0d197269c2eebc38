"""The terms between cells that only a jump brings to life. The levels below a discontinuous space can do without."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..forms.integral import Integral
from ..interface.tracing.derivatives import substitute, tangents
from ..interface.tracing.fingerprints import Fingerprints
from ..interface.tracing.graph import Builder
from ..interface.tracing.scalar import node_of


def needs_jumps(integral: Integral) -> bool:
    """Whether its Jacobian is zero where u and the test functions are continuous, as for a penalty or upwinding."""
    return len(integral.patches[0].sides) > 1 and not integral.integrand.rewritten(_without_jumps).gives


def _without_jumps(builder: Builder, arguments: Mapping[str, Any], results: Mapping[str, Any]) -> dict[str, Any]:
    """One number, which is zero if the derivatives of all that continuous functions test are."""

    def nodes(entries: Any) -> list[int]:
        return [node_of(builder, entry) for entry in np.ravel(entries)]

    near, far = map(nodes, arguments.get("u", [[], []]))
    tested = nodes(results["f0"][0] + results["f0"][1]) + nodes(results["f1"])
    tested, prints, one = substitute(builder, tested, dict(zip(far, near))), Fingerprints(builder), builder.constant(1)
    slopes = (slope for by in near + nodes(arguments.get("du", [])) for slope in tangents(builder, tested, {by: one}))
    return {"is left": float(any(prints.signed(slope)[0] for slope in slopes))}

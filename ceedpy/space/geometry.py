"""Whether a form stores what does not depend on the unknown, or computes it in each application."""

from ..interface.errors import CeedError
from ..interface.operators.base import OperatorBase

GEOMETRIES = ("auto", "stored", "recomputed")


def with_geometry(recomputing: OperatorBase, geometry: str) -> OperatorBase:
    if not isinstance(geometry, str) or geometry not in GEOMETRIES:
        raise CeedError(f"geometry must be one of {', '.join(GEOMETRIES)}, not {geometry!r}")
    return recomputing

"""Matrix-free finite-element operators with Python physics, on CPUs and GPUs."""

from .ceed import Ceed
from .interface.basis import Basis
from .interface.constants import (
    BASIS_NONE,
    COPY_VALUES,
    ELEMRESTRICTION_NONE,
    EVAL_GRAD,
    EVAL_INTERP,
    EVAL_NONE,
    EVAL_WEIGHT,
    GAUSS,
    GAUSS_LOBATTO,
    HEX,
    LINE,
    MEM_DEVICE,
    MEM_HOST,
    NORM_1,
    NORM_2,
    NORM_MAX,
    NOTRANSPOSE,
    OWN_POINTER,
    PRISM,
    PYRAMID,
    QUAD,
    REQUEST_IMMEDIATE,
    REQUEST_ORDERED,
    STRIDES_BACKEND,
    TET,
    TRANSPOSE,
    TRIANGLE,
    USE_POINTER,
    VECTOR_ACTIVE,
    VECTOR_NONE,
)
from .interface.errors import BackendUnavailableError, CeedError
from .interface.operators.composite import CompositeOperator
from .interface.operators.operator import Operator
from .interface.qfunction import QFunction
from .interface.restriction import ElemRestriction
from .interface.tracing.arrays import array
from .interface.vector import Vector
from .interface.version import VERSION as __version__
from .mesh.mesh import Mesh
from .space.form import Form
from .space.space import Space

__all__ = [
    "BASIS_NONE",
    "COPY_VALUES",
    "ELEMRESTRICTION_NONE",
    "EVAL_GRAD",
    "EVAL_INTERP",
    "EVAL_NONE",
    "EVAL_WEIGHT",
    "GAUSS",
    "GAUSS_LOBATTO",
    "HEX",
    "LINE",
    "MEM_DEVICE",
    "MEM_HOST",
    "NORM_1",
    "NORM_2",
    "NORM_MAX",
    "NOTRANSPOSE",
    "OWN_POINTER",
    "PRISM",
    "PYRAMID",
    "QUAD",
    "REQUEST_IMMEDIATE",
    "REQUEST_ORDERED",
    "STRIDES_BACKEND",
    "TET",
    "TRANSPOSE",
    "TRIANGLE",
    "USE_POINTER",
    "VECTOR_ACTIVE",
    "VECTOR_NONE",
    "BackendUnavailableError",
    "Basis",
    "Ceed",
    "CeedError",
    "CompositeOperator",
    "ElemRestriction",
    "Form",
    "Mesh",
    "Operator",
    "QFunction",
    "Space",
    "Vector",
    "__version__",
    "array",
]

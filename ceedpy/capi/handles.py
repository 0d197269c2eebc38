"""What C's handles have in common, and the register of the functions that the library offers."""

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..backends.runtimes.gpu.memory import GpuMemory
from ..ceed import Ceed
from ..interface import checks, constants
from ..interface.constants import MEM_DEVICE, MEM_HOST, OWN_POINTER, CopyMode, MemType
from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.locks import Lock
from . import pointers

Function = TypeVar("Function", bound=Callable[..., Any])

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""By their C names. Each takes the C function's arguments and returns its results, as declarations.py describes."""
ADDING = Lock()
"""Palace's threads each lend one array to a Vector of their own, and add into it. They take turns."""
NO_MESSAGE = b"No error message stored"


def offered(function: Function) -> Function:
    FUNCTIONS[function.__name__] = function
    return function


def offer(prefix: str, **functions: Callable[..., Any]) -> None:
    FUNCTIONS.update({prefix + name: function for name, function in functions.items()})


class UnsupportedError(CeedError):
    """What libCEED can do and this library cannot."""


class Marker:
    """A constant such as CEED_VECTOR_ACTIVE."""

    def __init__(self, inner: constants.Marker | None) -> None:
        self.inner: Any = inner


VECTOR_ACTIVE, VECTOR_NONE = Marker(constants.VECTOR_ACTIVE), Marker(constants.VECTOR_NONE)
RESTRICTION_NONE, BASIS_NONE = Marker(constants.ELEMRESTRICTION_NONE), Marker(constants.BASIS_NONE)
QFUNCTION_NONE = Marker(None)


class Handle:
    """The object to which a C handle points. `inner` is ceedpy's own."""

    inner: Any
    tabs = 0

    def __init__(self, ceed: "CeedHandle") -> None:
        self._ceed = ceed
        ceed.has_objects = True

    @property
    def ceed(self) -> "CeedHandle":
        return self._ceed

    def text(self) -> str:
        return str(self.inner)

    def view(self, stream: int, text: str | None = None) -> None:
        lines = (self.text() if text is None else text).splitlines(keepends=True)
        pointers.write(stream, "".join("  " * self.tabs + line for line in lines))

    def set_tabs(self, tabs: int) -> None:
        self.tabs = checks.integer("num_tabs", tabs)

    def check_destroy(self) -> None:
        """Raise if the last reference cannot go yet."""


class CeedHandle(Handle):
    def __init__(self, resource: str) -> None:
        self.start(resource)
        self.has_objects = False
        self.handler = 0
        self.message = ctypes.create_string_buffer(NO_MESSAGE, 8192)
        self.source_roots: list[str] = []
        self.defines: list[str] = []

    def start(self, resource: str, **options: Any) -> None:
        self.inner = Ceed(resource, **options)
        if self.inner.dtype != pointers.REAL:
            raise UnsupportedError("CeedScalar is double, so the resource cannot choose another dtype")
        self.memory = Context.of(self.inner).backend.memory
        # Other devices' buffers have no address that the caller could use.
        self.gpu = self.memory if isinstance(self.memory, GpuMemory) else None

    @property
    def ceed(self) -> "CeedHandle":
        return self

    def is_on_device(self, mem_type: int, copy_mode: int = 0) -> bool:
        """`checks.choice` takes microseconds, so it only words the refusals."""
        if not 0 <= copy_mode <= OWN_POINTER:
            checks.choice("copy_mode", copy_mode, CopyMode)
        if mem_type == MEM_HOST:
            return False
        if mem_type != MEM_DEVICE:
            checks.choice("mem_type", mem_type, MemType)
        if self.gpu is None:
            raise UnsupportedError(f"{self.inner.resource} takes no device pointers; use CEED_MEM_HOST")
        if copy_mode == OWN_POINTER:
            raise UnsupportedError("a device pointer cannot be owned; use CEED_USE_POINTER or CEED_COPY_VALUES")
        return True

    def table(self, what: str, address: int, count: int, dtype: np.dtype, mem_type: int, copy_mode: int) -> np.ndarray:
        """On the host, to be copied from at once."""
        if self.is_on_device(mem_type, copy_mode):
            return self.memory.to_host(DeviceArray(address, count, dtype))
        return pointers.array_at(what, address, count, dtype, owns=copy_mode == OWN_POINTER)


class DeviceArray:
    """A caller's pointer to a GPU's memory."""

    def __init__(self, address: int, count: int, dtype: np.dtype) -> None:
        self.shape = (count,)
        self.__cuda_array_interface__ = {"shape": self.shape, "typestr": dtype.str, "data": (address, False)}


for _kind in "", "Object", "Vector", "ElemRestriction", "Basis", "QFunction", "QFunctionContext", "Operator":
    offer(
        f"Ceed{_kind}",
        View=Handle.view,
        SetNumViewTabs=Handle.set_tabs,
        GetNumViewTabs=lambda handle: handle.tabs,
    )
    if _kind not in ("", "QFunctionContext"):
        offer(f"Ceed{_kind}", GetCeed=lambda handle: handle.ceed, ReturnCeed=lambda handle: handle.ceed)

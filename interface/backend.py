"""What the objects need from a backend."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from .ir.index_map import IndexMap
from .ir.plan import Plan, VectorPlan


class Buffer:
    """Memory that a backend's kernels can reach. `address` is 0 where an API hides addresses."""

    __slots__ = ("address", "handle", "nbytes")

    def __init__(self, handle: Any, address: int, nbytes: int) -> None:
        self.handle, self.address, self.nbytes = handle, address, nbytes

    def overlaps(self, other: "Buffer") -> bool:
        if not self.address:
            return self is other and self.nbytes > 0
        return self.address < other.address + other.nbytes and other.address < self.address + self.nbytes


class Memory(Protocol):
    """One device's memory. Every call takes effect in order with the kernels."""

    on_host: bool
    """A buffer's handle is a NumPy array, and nothing ever has to be copied."""

    def allocate(self, length: int, dtype: np.dtype) -> Buffer: ...

    def zero(self, buffer: Buffer) -> None: ...

    def upload(self, buffer: Buffer, array: np.ndarray) -> None:
        """Copy a contiguous array, which the caller may change as soon as this returns."""

    def download(self, buffer: Buffer, array: np.ndarray) -> None: ...

    def is_native(self, array: object) -> bool:
        """Whether this is an array in the device's memory."""

    def to_host(self, array: Any) -> np.ndarray:
        """A native array's values."""

    def adopt(self, what: str, array: Any, dtype: np.dtype, share: bool) -> Buffer:
        """A buffer over a native array if `share`, else over a converted copy of it."""

    def view(self, what: str, array: Any, dtype: np.dtype) -> Buffer:
        """A buffer to read a native array through: over the array itself if it has the right form."""

    def expose(self, buffer: Buffer) -> Any:
        """A flat native array over the buffer, in order with the caller's own work on the device."""

    def expect_writes(self) -> None:
        """Put later kernels behind whatever the caller has done to arrays from `expose`."""

    def synchronize(self) -> None: ...


class Partials(NamedTuple):
    """Entries of a buffer that add up to one number."""

    buffer: Buffer
    start: int
    length: int


class TableArguments(NamedTuple):
    """Where a queued kernel's scalars lie. It first enters the sum of `addends`, from their buffer's start, there."""

    table: Buffer
    places: Sequence[int]
    summed: int
    """That sum's place, or -1."""
    addends: Partials


Record = Callable[[Callable[[], None]], AbstractContextManager[Callable[[], None]]]
"""From a function that only launches kernels and zeroes memory, to a quicker one with the same effect."""


class BoundOperator(Protocol):
    partials: int
    """How many numbers it writes for its Plan's total."""
    constants: Sequence[float]
    """Those of its Plan that it reads at run time. They follow the Plan's parameters in their buffer."""

    def __call__(
        self,
        inputs: Sequence[Buffer],
        outputs: Sequence[Buffer],
        add: Sequence[bool],
        parameters: Buffer,
        total: Partials | None = None,
    ) -> None:
        """Add to each output, or overwrite it. One that is overwritten is exactly as long as its maps say."""


class BoundEntrywise(Protocol):
    def __call__(
        self, length: int, inputs: Sequence[Buffer], outputs: Sequence[Buffer], scalars: Sequence[float]
    ) -> float:
        """Return the reduction, if the plan has one. An output may also be an input."""


class QueuedKernel(Protocol):
    """A vector kernel that leaves its sum on the device. Its scalars come from a table there."""

    def partials(self, length: int) -> int:
        """How many numbers it writes for its sum."""

    def __call__(
        self,
        length: int,
        inputs: Sequence[Buffer],
        outputs: Sequence[Buffer],
        scalars: TableArguments,
        partials: Buffer | None,
    ) -> None: ...


class SparseRows(NamedTuple):
    """A CSR matrix, with 64-bit starts and 32-bit columns. Those from `own` on multiply `ghosts`, not the vector."""

    rows: int
    entries: int
    starts: Buffer
    columns: Buffer
    values: Buffer
    ghosts: Buffer
    own: int


SparseKernel = Callable[[SparseRows, Sequence[Buffer], Sequence[Buffer], Sequence[float]], None]
"""From the matrix, the inputs, the outputs and the scalars. No output may be the first input."""

IndexedSum = Callable[[Buffer, Buffer], None]
"""From a source to a target."""


class Costs(NamedTuple):
    """A backend's prices, by which an operator stores what it would otherwise compute."""

    byte: float
    """The operations that take as long as reading one byte."""
    passive: Callable[[int, int, int], float]
    """How many times its arithmetic a passive field's interpolation takes, from its P and Q and the unknown's
    components."""
    by_cell: bool = False
    """Whether an affine cell's geometry counts as one value for the cell. It is then stored once, as is all else that
    is the same at each point, and a polynomial on parallelepipeds gets the smallest rule that is exact."""
    computes_by_cell: bool = False
    """Whether its kernels work out such a value once for the cell, where it is not stored. This only states a fact."""
    contended_byte: float = 0.0
    """The least operations that a byte from main memory takes, where several threads share the way to it."""
    cached_bytes: int = 0
    """An operator that reads no more finds it in those threads' caches."""


class Backend(Protocol):
    resource: str
    """The name of what really runs."""
    device: str
    """The hardware, in words."""
    identity: object
    """Objects can be used together if their backends have equal identities."""
    memory: Memory
    record: Record | None
    """If the device has graphs, or the host can replay its calls."""
    layout_follows_precision: bool
    costs: Costs
    is_precompiling: bool
    """Whether it notes Plans for a bundle. Then a choice of kernels by size or by data should try every option."""

    def compile_ahead(self, plans: Iterable[Plan | VectorPlan]) -> None:
        """A hint, which returns at once: these will soon be used, so they can compile side by side, in this order."""

    def bind(self, plan: Plan, maps: Sequence[IndexMap]) -> BoundOperator: ...

    def source(self, plan: Plan, maps: Sequence[IndexMap]) -> str: ...

    def vector_kernel(self, plan: VectorPlan) -> BoundEntrywise: ...

    def queued_kernel(self, plan: VectorPlan) -> QueuedKernel: ...

    def sparse_kernel(self, plan: VectorPlan) -> SparseKernel: ...

    def indexed_sum(self, dtype: np.dtype, entries: np.ndarray, starts: np.ndarray, order: np.ndarray) -> IndexedSum:
        """Overwrites `target[entries[i]]` with the sum of `source[order[starts[i]:starts[i + 1]]]`, which depends on
        those numbers and their order alone. No list is empty, and the target's other entries stay."""

    def layout(self, elements: int, nodes: int, components: int, dtype: np.dtype) -> np.ndarray:
        """Where each entry of data with the backend's own strides lies, as [element, component, node]."""

"""All that the generator and hoisting know about a device."""

from dataclasses import dataclass
from typing import Literal

from ..interface.backend import Costs


@dataclass(frozen=True)
class Target:
    name: str
    """The real architecture, as in sm_90; never the word "native"."""
    schedule: Literal["lanes", "blocks"]
    vector_bytes: int = 16
    """Lanes: the width of a SIMD register."""
    warp: int = 32
    """Blocks: threads that run in step."""
    threads: int = 1024
    """Blocks: the most threads in a block."""
    shared_bytes: int = 48 * 1024
    """Blocks: the most shared memory in a block."""
    shared_pool: int = 64 * 1024
    """Blocks: the bytes of shared memory that the blocks on one multiprocessor divide among them."""
    registers: int = 65536
    """Blocks: 32-bit registers that the blocks on one multiprocessor share."""
    atomics: bool = True
    """Blocks: whether floating-point numbers can be added atomically."""
    async_copies: bool = False
    """Blocks: whether global memory can be copied to shared memory in the background."""
    tensor_cores: bool = False
    """Blocks: whether it has tensor cores that are fast in float64."""
    ordered_blocks: bool = False
    """Blocks: whether they start in the order of their numbers, so that one may wait for an earlier one."""
    counters: bool = False
    """Blocks: whether a count in global memory can tell one block that it may read what another wrote."""
    contractions: Literal["float64", "tf32", "bf16"] = "float64"
    """Blocks: what tensor cores round a float32 kernel's unknowns and tables to."""

    @property
    def lets_blocks_wait(self) -> bool:
        return self.ordered_blocks or self.counters


_CROWDED_LINE = 18


def _crowded_registers(P: int, Q: int, components: int) -> int:
    """On a GPU a coefficient competes for registers with each of the unknown's components. Only a linear one stays
    out of the tiles in shared memory, and beside a short line its arithmetic hides behind the loads."""
    if P > 2:
        return 2 * components
    return components if components * Q >= _CROWDED_LINE else 0


COSTS = {
    "lanes": Costs(1.0, lambda P, Q, components: 1, by_cell=True, computes_by_cell=True),
    "blocks": Costs(4.1, _crowded_registers, by_cell=True),
}
"""What memory costs, by a target's schedule. Hoisting weighs it against arithmetic."""


_SATURATING_THREADS = 16
"""A machine with more cores has more channels to its memory too."""


def costs_of(target: Target, threads: int) -> Costs:
    """One thread is bound by its arithmetic, and many by the bandwidth that they share."""
    if target.schedule == "blocks" or threads == 1:
        return COSTS[target.schedule]
    return COSTS["lanes"]._replace(contended_byte=min(threads, _SATURATING_THREADS) / 4, cached_bytes=threads * 2**20)


def bundle_costs(target: Target) -> Costs:
    """A bundle serves bent cells and affine ones alike, so its kernels must not depend on which they are."""
    return COSTS[target.schedule]._replace(by_cell=False)

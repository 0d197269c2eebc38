"""The thresholds behind the default Tuning that no model of the resources predicts, for each architecture."""

from collections.abc import Container, Mapping
from dataclasses import dataclass

from ....interface.limits import NODES_1D
from ...target import Target

SHORT_PHYSICS = 100
"""A `code_size`: about the Laplacian's, with its geometry."""
_ANY = 2**31


@dataclass(frozen=True)
class Dense:
    """The part of `Measured` for a basis with one factor."""

    whole: tuple[int, int]
    """The most values at an element's nodes that one thread holds: with half of the registers, and with all."""
    few_points: int
    small_product: int
    """Up to so many points, or multiplications for all points, a thread beats tensor cores."""
    quad: tuple[int, int]
    """As `whole`, for four threads on tensor cores: with 128 registers, and with 168."""
    two_elements: int
    """The most multiplications for a point at which those four have room for two elements."""
    operations: tuple[int, int]
    """The `code_size` from which a thread gets more registers: on tensor cores, and without."""


@dataclass(frozen=True)
class Measured:
    """A length is the number of points on a line along x."""

    hide_copies: Container[int]
    """Lengths at which a scalar field's interpolation takes long enough to hide the copying of data at the points."""
    gather_ahead: Container[int]
    """Lengths at which double buffering gains more than the registers and the L1 cache that it takes."""
    adjacent_copies: int
    """The most points on a line at which copies that share copied data are better as neighbouring threads."""
    whole_line: tuple[int, int, int]
    """The most registers for a line of all components, above which they are split: with stored geometry, with
    recomputed geometry, and with that where the lines fill whole warps."""
    light_and_heavy: tuple[int, int]
    """The `code_size` below which the physics is light, and that above which, with its data, it is heavy."""
    registers: Mapping[str, Mapping[int, int]]
    """For each of `_Work.kind`, from the most that a line takes to what its thread gets. A longer line gets all."""
    large_block: int
    large_block_linear: Container[int]
    """The length from which light physics on a scalar field is better in blocks of 256 threads, and those at which it
    is beside a linear field."""
    little_data: int
    """Up to so many numbers at a point, if they are copied early, reading them ahead is worth more than the registers
    that a fence spares. Without the copy, leaving the fence out gives 0.69 to 1.14 of the rate, by no known rule."""
    short_line: int
    """The most length at which light physics needs no more registers for a linear field."""
    keep_indices: tuple[int, int]
    """The most length at which a scatter's indices stay in registers: without copies in the background, and with."""
    whole_hexahedra: Mapping[tuple[int, int], Mapping[tuple[int, int], int]]
    """By the nodes and points on a line: from the most results at a point and the most `code_size`, to the registers of
    a thread that takes a whole element."""
    planes: Mapping[tuple[int, int], tuple[int, int]]
    """Likewise for a plane of a scalar field, beside a linear one: the most results at a point, and the registers."""
    dense: Dense


MEASURED = {
    # An H100, on BP1 to BP6 at degrees 1 to 8, the fitted cases of benchmarks/physics.py, and forms on simplices.
    # benchmarks/features.py times one choice on and off, and docs/performance.md has its ratios; the option `tune`
    # searches them all. Longer lines follow degree 8.
    "sm_90": Measured(
        hide_copies=range(9, NODES_1D + 1),
        gather_ahead={6},
        adjacent_copies=6,
        whole_line=(90, 108, 180),
        light_and_heavy=(60, 200),
        registers={
            "heavy": {120: 128, 205: 168},
            "curved": {66: 96, 90: 128, 120: 168},
            "light": {18: 64, 24: 96, _ANY: 128},
            "light, linear, short": {48: 64, _ANY: 128},
            "light, linear": {24: 96, _ANY: 128},
            "copied": {60: 96, 72: 128, 108: 168},
            "linear": {36: 96, 84: 128, 120: 168},
            "linear, 2D": {32: 80, 56: 96, 90: 128, 140: 168},
            "plain": {0: 96, 72: 128, 108: 168},
        },
        large_block=7,
        large_block_linear={7, 9},
        little_data=4,
        short_line=7,
        keep_indices=(6, 8),
        whole_hexahedra={(2, 2): {(4, SHORT_PHYSICS): 128, (9, 200): 255}, (2, 3): {(4, SHORT_PHYSICS): 255}},
        planes={(3, 3): (3, 168), (3, 4): (1, 128)},
        dense=Dense(
            whole=(36, 72), few_points=6, small_product=400, quad=(96, 132), two_elements=160, operations=(100, 200)
        ),
    ),
}
"""By the target's name. An architecture that has not been measured borrows sm_90's."""


def measured_on(target: Target) -> Measured:
    return MEASURED.get(target.name, MEASURED["sm_90"])

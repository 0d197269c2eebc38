"""Timing, with the device synchronised."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

from ..ceed import Ceed

Call = Callable[[], object]

_LARGER_THAN_CACHES = 2**25
_BATCH_SECONDS = 0.01
"""Long enough to hide the wait for the device."""


def batch_seconds(call: Call, wait: Call, repeats: int = 1) -> float:
    """The mean time of a call, over `repeats` of them and one wait."""
    wait()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    wait()
    return (time.perf_counter() - start) / repeats


def median_seconds(calls: Sequence[Call], wait: Call, rounds: int = 5, comm: Any = None) -> list[float]:
    """The time of each call, once warm. They take turns, so that a change in the machine's load meets them all."""
    for call in calls:
        call()
    repeats = [math.ceil(_BATCH_SECONDS / batch_seconds(call, wait)) for call in calls]
    repeats = repeats if comm is None else comm.bcast(repeats)  # the calls wait for each other
    times = [[batch_seconds(call, wait, count) for call, count in zip(calls, repeats)] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times)]


def copy_bandwidth(ceed: Ceed) -> float:
    """Bytes read and written in a second by a copy from one Vector to another."""
    source, target = ceed.Vector(_LARGER_THAN_CACHES), ceed.Vector(_LARGER_THAN_CACHES)
    source.set_value(1)
    [seconds] = median_seconds([lambda: target.copy_from(source)], ceed.synchronize)
    return 2 * len(source) * source.dtype.itemsize / seconds

"""CUDA and HIP graphs: launches that are recorded once, and then queued by one call."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from .gpu_api import Gpu


@contextlib.contextmanager
def recorded(gpu: Gpu, work: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """`work` does not run here. It may only launch kernels and zero memory, and its buffers must outlive the block."""
    graph = gpu.call(_record, gpu, work)
    try:
        yield lambda: gpu.call(gpu.launch_graph, graph)
    finally:
        gpu.call(gpu.synchronize)
        gpu.call(gpu.destroy_graph, graph)


def _record(gpu: Gpu, work: Callable[[], None]) -> Any:
    """On a stream of its own: the default one cannot capture, and other threads may be using the Ceed's."""
    stream = gpu.capture.stream = gpu.begin_capture()
    try:
        work()
    except BaseException:
        with contextlib.suppress(*gpu.errors):  # the first error is the cause
            gpu.destroy_graph(gpu.end_capture(stream))
        raise
    finally:
        gpu.capture.stream = None
    return gpu.end_capture(stream)

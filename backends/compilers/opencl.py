"""An OpenCL driver's compiler. Unlike the others, it needs its device. A module is the driver's program binary."""

import warnings
from typing import Any

import pyopencl as cl

from ...interface.errors import CeedError
from ..dialects.dialect import Dialect
from ..dialects.opencl import ENABLE_FLOAT64, OpenCl
from ..runtimes.opencl_queue import Queue
from . import external


class OpenClCompiler:
    def __init__(self, queue: Queue) -> None:
        self._queue, handle = queue, queue.handle
        # Compute capability 6 brought atomic addition of float64.
        ptx = "cl_nv_device_attribute_query" in queue.device.extensions and handle.platform.vendor.startswith("NVIDIA")
        self.dialect: Dialect = OpenCl(ptx and handle.compute_capability_major_nv >= 6)
        self.target = queue.device.target()
        divides_exactly = handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
        self._flags = ["-w", *["-cl-fp32-correctly-rounded-divide-sqrt"] * bool(divides_exactly)]
        self.identity = " ".join([handle.platform.version, handle.version, handle.driver_version, *self._flags])

    def compile(self, source: str) -> bytes:
        queue = self._queue
        if source.startswith(ENABLE_FLOAT64) and not queue.device.has_float64:
            raise CeedError(queue.device.no_float64())
        with queue:
            return bytes(self.build(cl.Program(queue.context, source)).binaries[0])

    def build(self, program: Any) -> Any:
        """A program that was made from a binary has to be built too."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", cl.CompilerWarning)  # given for any output at all
                return program.build(self._flags, cache_dir=False)
        except cl.Error as error:
            raise external.build_error(f"The OpenCL compiler of {self._queue.device}", str(error)) from None

"""NVIDIA's architectures and compilers."""

import re
from typing import Any

from ...interface.errors import BackendUnavailableError, CeedError
from ..dialects.cuda import Cuda
from ..generator.syntax.dialect import Dialect
from ..target import Target
from . import external

INSTALL = "pip install 'ceedpy[cuda13]', or 'ceedpy[cuda12]' for a CUDA 12 driver or a GPU before Turing"

_SHARED_KIB = {96: (70, 72), 64: (75,), 163: (80, 87), 99: (86, 88, 89, 120, 121), 227: (90, 100, 101, 103, 110)}
"""The most shared memory that a block can ask for, and the compute capabilities that have it. All have 48 KiB."""
_RAN_BLOCKS_IN_ORDER = (90,)
"""CUDA promises no order of blocks. These compute capabilities have passed the tests of kernels that rely on one."""


def cuda_target(arch: str) -> Target:
    if not re.fullmatch("sm_[0-9]{2,3}", arch):
        raise CeedError(f"a CUDA architecture is written like sm_90, not {arch!r}")
    capability = int(arch[3:])
    kib = next((size for size, capabilities in _SHARED_KIB.items() if capability in capabilities), 48)
    return Target(
        arch,
        "blocks",
        shared_bytes=1024 * kib,
        shared_pool=1024 * kib,
        atomics=capability >= 60,
        async_copies=capability >= 80,
        tensor_cores=capability in (80, 90, 100),
        ordered_blocks=capability in _RAN_BLOCKS_IN_ORDER,
        counters=capability >= 70,
    )


class Nvrtc:
    log = ""
    """The messages of the latest compilation, with the registers and spills that ptxas reports."""

    def __init__(self, target: Target) -> None:
        try:
            from cupy.cuda import nvrtc

            version, capabilities = nvrtc.getVersion(), nvrtc.getSupportedArchs()
        except (ImportError, OSError, RuntimeError) as error:
            raise BackendUnavailableError(f"NVRTC could not be loaded through CuPy ({error}); {INSTALL}") from None
        name = "NVRTC {}.{}".format(*version)
        if int(target.name[3:]) not in capabilities:
            known = ", ".join(f"sm_{capability}" for capability in capabilities)
            raise BackendUnavailableError(f"{name} does not compile for {target.name}, only for {known}")
        self._nvrtc: Any = nvrtc
        self._flags = [f"--gpu-architecture={target.name}", "--std=c++17", "--ptxas-options=-v"]
        if version >= (12, 9):
            self._flags.append("--no-cache")  # its own cache would start the driver, and drop the log
        self._flags.append("--device-as-default-execution-space")  # for the plain helpers of C QFunctions
        self.target = target
        self.dialect: Dialect = Cuda()
        self.identity = " ".join([name, *self._flags])

    def compile(self, source: str) -> bytes:
        nvrtc = self._nvrtc
        program = nvrtc.createProgram(source, "kernel.cu", [], [])
        try:
            nvrtc.compileProgram(program, self._flags)
            self.log = nvrtc.getProgramLog(program)
            return nvrtc.getCUBIN(program) + b"\0"  # CuPy takes the last byte for a string's end, and drops it
        except nvrtc.NVRTCError as error:
            self.log = nvrtc.getProgramLog(program)
            raise external.build_error("NVRTC", f"{error}\n{self.log}") from None
        finally:
            nvrtc.destroyProgram(program)


class Nvcc:
    log = ""

    def __init__(self, target: Target) -> None:
        program = external.find("nvcc", "CUDA_PATH", "/usr/local/cuda")
        self._command = [program, "--cubin", f"--gpu-architecture={target.name}", "--std=c++17", "--ptxas-options=-v"]
        self.target = target
        self.dialect: Dialect = Cuda()
        self.identity = " ".join([external.version([program]), *self._command])

    def compile(self, source: str) -> bytes:
        module, self.log = external.build(self._command, source, ".cu")
        return module


def cuda_compiler(arch: str) -> Nvrtc | Nvcc:
    return external.first_available(cuda_target(arch), Nvrtc, Nvcc)

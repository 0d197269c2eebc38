"""What each of OCCA's modes builds for, and how. OCCA compiles and caches a kernel itself, when it is loaded."""

from dataclasses import replace
from typing import Any

from ..dialects.dialect import Dialect
from ..dialects.okl import Okl
from ..generator.kernel import BlocksKernel
from ..target import Target
from .cuda import cuda_target
from .hip import hip_target

HOST_TARGET = Target("occa-host", "blocks", threads=256, atomics=False)  # OCCA 1 has 256 of each @exclusive


def gpu_target(arch: str) -> Target:
    """OCCA launches with no dynamic shared memory, which leaves CUDA 48 KiB."""
    return replace(cuda_target(arch), shared_bytes=48 * 1024) if arch.startswith("sm_") else hip_target(arch)


def build_properties(mode: str, target: Target, kernel: BlocksKernel) -> dict[str, Any]:
    if mode == "CUDA":  # OKL's launch bounds leave out the number of blocks
        return {"compiler_flags": f"-O3 -Xptxas --minnctapersm={kernel.resident_blocks}"}
    if mode == "HIP":
        return {"compiler_flags": "-O3" + " -munsafe-fp-atomics" * target.name.startswith("gfx")}
    return {} if mode == "OpenCL" else {"serial": {"include_std": True}}


class OklCompiler:
    """A module is the OKL itself."""

    identity = "OKL"

    def __init__(self, mode: str, target: Target) -> None:
        self.target = target
        self.dialect: Dialect = Okl(mode)

    def compile(self, source: str) -> bytes:
        return source.encode()

"""CUDA C++."""

from ..generator.kernel import BlocksKernel
from .dialect import BarrierDialect


class Cuda(BarrierDialect):
    inline = "static __device__ __forceinline__"
    barrier = "__syncthreads();"
    block_number = "blockIdx.x"
    thread_number = "threadIdx.x"

    def heading(self, kernel: BlocksKernel) -> str:
        return f'extern "C" __global__ void __launch_bounds__({kernel.threads}, {kernel.resident_blocks})'

    def tile(self, kernel: BlocksKernel) -> str:
        return "extern __shared__ real tile[];"

    def load_once(self, entry: str) -> str:
        return f"__ldcs(&{entry})"

    def atomic_add(self, entry: str, value: str) -> str:
        return f"atomicAdd(&{entry}, {value});"

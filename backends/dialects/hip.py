"""HIP. It does not derive from CUDA's dialect, whose inline assembly AMD's compiler would refuse."""

from ..generator.kernel import BlocksKernel
from .dialect import BarrierDialect


class Hip(BarrierDialect):
    inline = "static __device__ __forceinline__"
    constant_space: str | None = "__constant__"
    barrier = "__syncthreads();"
    block_number = "blockIdx.x"
    thread_number = "threadIdx.x"

    def heading(self, kernel: BlocksKernel) -> str:
        # AMD's compiler weighs occupancy against spills by itself. A second bound would force it to spill.
        return f'extern "C" __global__ void __launch_bounds__({kernel.threads})'

    def tile(self, kernel: BlocksKernel) -> str:
        return "extern __shared__ real tile[];"

    def load_once(self, entry: str) -> str:
        return f"__builtin_nontemporal_load(&{entry})"

    def atomic_add(self, entry: str, value: str) -> str:
        return f"atomicAdd(&{entry}, {value});"

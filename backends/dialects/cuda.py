"""CUDA C++."""

from collections.abc import Sequence

from ..generator.kernel import BlocksKernel
from .dialect import BarrierDialect


class Cuda(BarrierDialect):
    inline = "static __device__ __forceinline__"
    constant_space: str | None = "__constant__"  # a float64 literal takes two instructions each time
    speaks_ptx = has_matrix_products = True
    barrier = "__syncthreads();"
    block_number = "blockIdx.x"
    thread_number = "threadIdx.x"

    def heading(self, kernel: BlocksKernel) -> str:
        return f'extern "C" __global__ void __launch_bounds__({kernel.threads}, {kernel.resident_blocks})'

    def tile(self, kernel: BlocksKernel) -> str:
        return "extern __shared__ real tile[];"

    def load_once(self, entry: str) -> str:
        return f"__ldcs(&{entry})"

    def start_copy(self, shared: str, entry: str, itemsize: int) -> str:
        addresses = f'"r"((unsigned)__cvta_generic_to_shared(&{shared})), "l"(__cvta_generic_to_global(&{entry}))'
        return f'asm volatile("cp.async.ca.shared.global [%0], [%1], {itemsize};" :: {addresses});'

    def finish_copies(self) -> str:
        return 'asm volatile("cp.async.wait_all;" ::: "memory");'

    def count_up(self, counter: str) -> str:
        return f'asm volatile("red.release.gpu.add.s32 [%0], 1;" :: "l"(&{counter}) : "memory");'

    def await_count(self, counter: str, count: str) -> str:
        load = f'asm volatile("ld.acquire.gpu.s32 %0, [%1];" : "=r"(seen) : "l"(&{counter}) : "memory");'
        return f"for (int seen = -1; seen < {count};) {load}"

    def multiply_matrices(self, sums: Sequence[str], left: str, right: str) -> str:
        product = "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        return f'asm volatile("{product}" : "+d"({sums[0]}), "+d"({sums[1]}) : "d"({left}), "d"({right}));'

    def atomic_add(self, entry: str, value: str) -> str:
        return f"atomicAdd(&{entry}, {value});"

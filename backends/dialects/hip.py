"""HIP. It does not derive from CUDA's dialect, whose inline assembly AMD's compiler would refuse."""

from ..generator.syntax.dialect import BarrierDialect, ForeignSource
from ..generator.syntax.kernel import BlocksKernel, Kernel


class Hip(BarrierDialect):
    foreign = ForeignSource(
        has_standard_headers=False,
        around_source=("#pragma clang force_cuda_host_device begin", "#pragma clang force_cuda_host_device end"),
    )
    inline = "static __device__ __forceinline__"
    constant_space: str | None = "COEFFICIENT"
    has_claims = True
    barrier = "__syncthreads();"
    block_number = "blockIdx.x"
    thread_number = "threadIdx.x"

    def preamble(self, kernel: Kernel) -> list[str]:
        # On AMD they have to fold into literals: loaded ones are kept in scalar registers, and overflow them.
        spaces = [
            "#ifdef __HIP__",
            "#define COEFFICIENT constexpr",
            "#else",
            "#define COEFFICIENT __constant__",
            "#endif",
        ]
        has_coefficients = isinstance(kernel, BlocksKernel) and kernel.coefficients
        return [*(spaces if has_coefficients else ()), *super().preamble(kernel)]

    def heading(self, kernel: BlocksKernel) -> str:
        # AMD's compiler weighs occupancy against spills by itself. A second bound would force it to spill.
        return f'extern "C" __global__ void __launch_bounds__({kernel.threads})'

    def tile(self, kernel: BlocksKernel) -> str:
        return "extern __shared__ real tile[];"

    def load_once(self, entry: str) -> str:
        return f"__builtin_nontemporal_load(&{entry})"

    def count_up(self, counter: str) -> str:
        return f"__hip_atomic_fetch_add(&{counter}, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);"

    def read_count(self, result: str, counter: str) -> str:
        return f"const int {result} = __hip_atomic_load(&{counter}, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);"

    def atomic_add(self, entry: str, value: str) -> str:
        return f"atomicAdd(&{entry}, {value});"

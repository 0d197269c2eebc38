"""CUDA C++, and the PTX that NVIDIA's OpenCL shares with it."""

from collections.abc import Sequence

from ..generator.syntax.dialect import BarrierDialect, ForeignSource
from ..generator.syntax.kernel import BlocksKernel

# One cubic step from a guess of 20 bits. If the guess is 0 or infinite the error is NaN, which `min` makes finite.
_RECIPROCAL = (
    "{ .reg .f64 guess, error; .reg .b32 low, high; rcp.approx.ftz.f64 guess, %1;"
    " neg.f64 error, %1; fma.rn.f64 error, error, guess, 1.0;"
    " mov.b64 {low, high}, error; min.f32 high, high, 1.0; mov.b64 error, {low, high};"
    " fma.rn.f64 error, error, error, error; fma.rn.f64 %0, error, guess, guess; }"
)


def _float64(entries: Sequence[str]) -> list[str]:
    return [f'"d"((double){entry})' for entry in entries]


def _tf32(entries: Sequence[str]) -> list[str]:
    """Tensor cores drop the last 13 bits, so adding half of that rounds."""
    return [f'"r"(__float_as_uint({entry}) + 0x1000)' for entry in entries]


def _bf16(entries: Sequence[str]) -> list[str]:
    rounded = [f"__float_as_uint({entry}) + 0x8000" for entry in entries] + ["0"] * (len(entries) % 2)
    return [f'"r"(__byte_perm({low}, {high}, 0x7632))' for low, high in zip(rounded[::2], rounded[1::2])]


_FRAGMENTS = {
    "float64": ("f64.f64.f64.f64", _float64),
    "tf32": ("f32.tf32.tf32.f32", _tf32),
    "bf16": ("f32.bf16.bf16.f32", _bf16),
}
"""A product's types in PTX, and its operands for a thread's entries of one row or column."""


class Ptx(BarrierDialect):
    """What only NVIDIA's assembly language can say."""

    spells_nvidia_features = True
    shared_address: str
    """The 32-bit address of the entry `{}` of the tile."""
    global_address: str

    def start_copy(self, shared: str, entry: str, size: int) -> str:
        cache = "cg" if size == 16 else "ca"  # only the widest copy can go past L1
        addresses = f'"r"({self.shared_address.format(shared)}), "l"({self.global_address.format(entry)})'
        return f'asm volatile("cp.async.{cache}.shared.global [%0], [%1], {size};" : : {addresses});'

    def close_copies(self) -> str:
        return 'asm volatile("cp.async.commit_group;" : : : "memory");'

    def await_copies(self, but: int) -> str:
        return f'asm volatile("cp.async.wait_group {but};" : : : "memory");'

    def conceal(self, name: str) -> str:
        return f'asm volatile("" : "+r"({name}));'

    def reciprocal(self, result: str, value: str, dtype: str) -> str:
        text, register = (_RECIPROCAL, "d") if dtype == "float64" else ("rcp.approx.f32 %0, %1;", "f")
        return f'value {result}; asm("{text}" : "={register}"({result}) : "{register}"({value}));'

    def count_up(self, counter: str) -> str:
        address = self.global_address.format(counter)
        return f'asm volatile("red.release.gpu.global.add.s32 [%0], 1;" : : "l"({address}) : "memory");'

    def read_count(self, result: str, counter: str) -> str:
        operands = f'"=r"({result}) : "l"({self.global_address.format(counter)})'
        return f'int {result}; asm volatile("ld.acquire.gpu.global.s32 %0, [%1];" : {operands} : "memory");'


class Cuda(Ptx):
    foreign = ForeignSource(has_standard_headers=False)
    inline = "static __device__ __forceinline__"
    constant_space: str | None = "__constant__"  # a float64 literal takes two instructions each time
    trap = 'asm volatile("trap;");'
    has_claims = has_matrix_products = True
    barrier = "__syncthreads();"
    block_number = "blockIdx.x"
    thread_number = "threadIdx.x"
    shared_address = "(unsigned)__cvta_generic_to_shared(&{})"
    global_address = "__cvta_generic_to_global(&{})"

    def heading(self, kernel: BlocksKernel) -> str:
        return f'extern "C" __global__ void __launch_bounds__({kernel.threads}, {kernel.resident_blocks})'

    def tile(self, kernel: BlocksKernel) -> str:
        return "extern __shared__ __align__(16) real tile[];"

    def load_once(self, entry: str) -> str:
        return f"__ldcs(&{entry})"

    def multiply_matrices(
        self, precision: str, sums: Sequence[Sequence[str]], left: Sequence[Sequence[str]], right: Sequence[str]
    ) -> str:
        types, pack = _FRAGMENTS[precision]
        held = [f'"+{"d" if precision == "float64" else "f"}"({entry})' for row in sums for entry in row]
        a, b = [register for step in zip(*map(pack, left)) for register in step], pack(right)
        depth = 4 * len(b) * (2 if precision == "bf16" else 1)
        numbers = iter(range(len(held + a + b)))
        c, *factors = ("{" + ", ".join(f"%{next(numbers)}" for _ in group) + "}" for group in (held, a, b))
        product = f"mma.sync.aligned.m{8 * len(left)}n8k{depth}.row.col.{types} {', '.join([c, *factors, c])};"
        return f'asm volatile("{product}" : {", ".join(held)} : {", ".join(a + b)});'

    def atomic_add(self, entry: str, value: str) -> str:
        return f"atomicAdd(&{entry}, {value});"

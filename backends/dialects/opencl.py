"""OpenCL C 1.2."""

from ..generator.kernel import BlocksKernel, Kernel
from .dialect import BarrierDialect

ENABLE_FLOAT64 = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable"

_ADD_BY_EXCHANGE = """\
static inline void add_atomically(__global real *entry, real addend) {{
  volatile __global {bits} *word = (volatile __global {bits} *)entry;
  {bits} expected, found = 0;
  do {{
    expected = found;
    found = {exchange}(word, expected, as_{bits}(as_{real}(expected) + addend));
  }} while (found != expected);
}}"""
_ADD_IN_PTX = """\
static inline void add_atomically(__global real *entry, real addend) {{
  asm volatile("red.global.add.{type} [%0], %1;" : : "l"(entry), "{register}"(addend));
}}"""


class OpenCl(BarrierDialect):
    """OpenCL cannot add reals atomically. NVIDIA's compiler takes `ptx` that does; others compare and exchange."""

    int64 = "long"
    inline = "static inline __attribute__((always_inline))"
    restrict = "restrict"
    global_space = "__global"
    float_suffix = ""
    barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"  # a tile that is too large lies in global memory
    block_number = "get_group_id(0)"
    thread_number = "get_local_id(0)"

    def __init__(self, ptx: bool = False) -> None:
        self._ptx = ptx

    def preamble(self, kernel: Kernel) -> list[str]:
        assert isinstance(kernel, BlocksKernel)
        is_double = kernel.dtype == "float64"
        lines = [ENABLE_FLOAT64] * is_double + super().preamble(kernel)
        if not any("add_atomically(" in line for phase in kernel.phases for line in phase.lines):
            return lines
        if self._ptx:
            return [*lines, _ADD_IN_PTX.format(type="f64" if is_double else "f32", register="d" if is_double else "f")]
        if is_double:
            add = _ADD_BY_EXCHANGE.format(real="double", bits="long", exchange="atom_cmpxchg")
            return [*lines, "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable", add]
        return [*lines, _ADD_BY_EXCHANGE.format(real="float", bits="int", exchange="atomic_cmpxchg")]

    def heading(self, kernel: BlocksKernel) -> str:
        return f"__kernel __attribute__((reqd_work_group_size({kernel.threads}, 1, 1))) void"

    def tile(self, kernel: BlocksKernel) -> str:
        return f"__local real tile[{kernel.shared}];"

    def atomic_add(self, entry: str, value: str) -> str:
        return f"add_atomically(&{entry}, {value});"

"""HIP, which is CUDA C++ but for a few words."""

from ..generator.kernel import BlocksKernel
from .cuda import Cuda
from .dialect import Dialect


class Hip(Cuda):
    constant_space = None
    prefetch = Dialect.prefetch

    def heading(self, kernel: BlocksKernel) -> str:
        # AMD's compiler weighs occupancy against spills by itself. A second bound would force it to spill.
        return f'extern "C" __global__ void __launch_bounds__({kernel.threads})'

    def load_once(self, entry: str) -> str:
        return f"__builtin_nontemporal_load(&{entry})"

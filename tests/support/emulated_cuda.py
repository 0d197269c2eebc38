"""CUDA's kernels on the CPU, one block at a time. Each `mma.sync` is worked out from the layouts of its fragments."""

import ctypes
import re
import struct
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import ceedpy
from ceedpy.backends.compilers import external
from ceedpy.backends.compilers.cuda import cuda_target
from ceedpy.backends.dialects.cuda import Cuda
from ceedpy.backends.generated import GeneratedBackend
from ceedpy.backends.registry import resources
from ceedpy.backends.runtime import word_formats
from ceedpy.plugin import ENTRY, Buffer, HostMemory

PRELUDE = Path(__file__).with_suffix(".h").read_text()
PRODUCT = re.compile(r'asm volatile\("mma\.sync\.aligned\.m(\d+)n8k(\d+)\.row\.col\.(\S+) .*?" : (.*?) : (.*)\);')


def as_call(match):
    m, k, types, sums, factors = match.groups()
    sums, factors = re.sub(r'"\+[df]"', "&", sums), re.sub('"[dr]"', "", factors)
    return f"product({m}, {k}, {int('bf16' in types)}, {{{sums}}}, {{{factors}}});"


class PlainCuda(Cuda):
    """With no assembly but the products."""

    trap = "__builtin_trap();"

    def reciprocal(self, result, value, dtype):
        return ""

    def count_up(self, counter):
        return f"{counter}++;"

    def read_count(self, result, counter):
        return f"int {result} = {counter};"


class Compiler:
    dialect, identity = PlainCuda(), PRELUDE

    def __init__(self, arch):
        self.target = replace(cuda_target(arch), async_copies=False, ordered_blocks=False)

    def compile(self, source):
        count = re.search(rf"{ENTRY}\((.*?)\)", source, re.DOTALL)[1].count(",") + 1
        words = ", ".join(f"Word{{words + {8 * i}}}" for i in range(count))
        call = f"static void call(const char *words) {{ {ENTRY}({words}); }}"
        text = PRELUDE + PRODUCT.sub(as_call, source) + call
        return external.build(["c++", "-std=c++17", "-shared", "-fPIC"], text, ".cpp")[0]


class Runtime:
    resource, device = "/cpu/emulated", "fibers"

    def __init__(self, arch, order):
        self.memory, self.compiler, self.identity, self.order = HostMemory(), Compiler(arch), arch, order

    def load(self, module, kernel):
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(module)
            file.flush()
            function = ctypes.CDLL(file.name).launch
        formats = "=" + "".join(word_formats(kernel, "d" if kernel.dtype == "float64" else "f4x"))

        def launch(blocks, arguments):
            words = struct.pack(formats, *[each.address if isinstance(each, Buffer) else each for each in arguments])
            for block in self.order(blocks):
                function(words, int(block), kernel.threads)

        return launch


def emulated(arch="sm_90", dtype="float64", deterministic=False, contractions="float64", order=range):
    """`order` gives the blocks' numbers, from their count."""
    backend = GeneratedBackend(Runtime(arch, order), deterministic)
    backend.target = replace(backend.target, contractions=contractions)
    with resources.redirected(lambda *_: (backend, np.dtype(dtype))):
        return ceedpy.Ceed()

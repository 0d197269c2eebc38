"""AMD's architectures and compilers."""

import os
import re
from dataclasses import replace
from functools import partial
from typing import Any

from ...interface.errors import BackendUnavailableError
from ..dialects.cuda import Cuda
from ..dialects.hip import Hip
from ..generator.syntax.dialect import Dialect
from ..target import Target
from . import external
from .cuda import cuda_target

INSTALL = "install ROCm 6 or later, name its folder in ROCM_PATH, and pip install 'ceedpy[hip]'"

# The width of a wavefront, the vector registers of a compute unit, and the architectures that have them.
_FAMILIES = [
    (64, 65536, "gfx900 gfx906 gfx908"),
    (64, 131072, "gfx90a gfx942 gfx950"),
    (32, 65536, "gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036"),
    (32, 65536, "gfx1102 gfx1103 gfx1150 gfx1152"),
    (32, 98304, "gfx1100 gfx1101 gfx1151 gfx1200 gfx1201"),
]
_TARGETS = {
    arch: Target(arch, "blocks", warp=warp, shared_bytes=64 * 1024, registers=registers, counters=True)
    for warp, registers, names in _FAMILIES
    for arch in names.split()
}
_NEEDS_HIP = {"gfx950": (7, 0), **dict.fromkeys(["gfx1150", "gfx1151", "gfx1152", "gfx1200", "gfx1201"], (6, 3))}


def hip_target(arch: str) -> Target:
    """Features such as :xnack- are dropped, since code that is built without them runs with any.

    An architecture that is not listed gets the least that any of its generation has.
    """
    if arch.startswith("sm_"):  # HIP over CUDA, whose modules cannot ask for more shared memory
        return replace(cuda_target(arch), shared_bytes=48 * 1024)
    if (name := arch.partition(":")[0]) in _TARGETS:
        return _TARGETS[name]
    if not re.fullmatch("gfx(9|[1-8][0-9])[0-9][0-9a-f]", name):
        raise BackendUnavailableError(f"ceedpy knows no AMD architecture {arch!r}; it needs gfx900 or a later one")
    return Target(name, "blocks", warp=64 if name.startswith("gfx9") else 32, shared_bytes=64 * 1024)


def hip_dialect(target: Target) -> Dialect:
    """On NVIDIA's devices HIP is CUDA."""
    return Cuda() if target.name.startswith("sm_") else Hip()


def _flags(target: Target) -> list[str]:
    # Hardware atomics are "unsafe" only on fine-grained memory, which hipMalloc does not give.
    return [f"--offload-arch={target.name}", "-O3", "-std=c++17", "-munsafe-fp-atomics"]


class StatusError(Exception):
    def __init__(self, status: Any) -> None:
        super().__init__(status.name)
        self.status = status


def checked(result: tuple[Any, ...]) -> Any:
    """What a call of hip-python returned besides its status."""
    if result[0]:
        raise StatusError(result[0])
    return result[1] if len(result) == 2 else result[1:]


class Hiprtc:
    def __init__(self, target: Target, is_present: bool = False) -> None:
        """`is_present` says that the runtime has such a device, and so knows its architecture."""
        try:
            from hip import hip, hiprtc

            checked(hiprtc.hiprtcVersion())  # the same in every release, but it loads the library
            version = checked(hip.hipRuntimeGetVersion())
        except (ImportError, RuntimeError, StatusError) as error:
            raise BackendUnavailableError(f"hiprtc could not be loaded ({error}); {INSTALL}") from None
        # hiprtc crashes on an architecture that it does not know.
        if not (is_present or target.name in _TARGETS or target.name.startswith("sm_")):
            raise BackendUnavailableError(f"hiprtc may not know {target.name}, so it is used only beside such a device")
        needed, found = _NEEDS_HIP.get(target.name, (6, 0)), divmod(version // 100_000, 100)
        if found < needed:
            raise BackendUnavailableError("{} needs HIP {}.{}, not {}.{}".format(target.name, *needed, *found))
        self._hiprtc: Any = hiprtc
        self.target = target
        self.dialect = hip_dialect(target)
        self.identity = " ".join([f"hiprtc {version}", *_flags(target)])

    def compile(self, source: str) -> bytes:
        try:
            program = checked(self._hiprtc.hiprtcCreateProgram(source.encode(), b"kernel.hip", 0, [], []))
            try:
                return self._build(program)
            finally:
                checked(self._hiprtc.hiprtcDestroyProgram(program.createRef()))
        except StatusError as error:
            raise external.build_error("hiprtc", str(error)) from None

    def _build(self, program: Any) -> bytes:
        hiprtc, flags = self._hiprtc, [flag.encode() for flag in _flags(self.target)]
        (status,) = hiprtc.hiprtcCompileProgram(program, len(flags), flags)
        if status:
            log = bytearray(checked(hiprtc.hiprtcGetProgramLogSize(program)) + 1)
            checked(hiprtc.hiprtcGetProgramLog(program, log))
            raise external.build_error("hiprtc", status.name + "\n" + log.rstrip(b"\0").decode(errors="replace"))
        module = bytearray(checked(hiprtc.hiprtcGetCodeSize(program)))
        checked(hiprtc.hiprtcGetCode(program, module))
        return bytes(module)


class Hipcc:
    def __init__(self, target: Target) -> None:
        program = external.find("hipcc", "ROCM_PATH", "/opt/rocm")
        self._command = [program, "--genco", *_flags(target)]
        self._environment = {**os.environ, "HIP_PLATFORM": "amd"}
        self.target = target
        self.dialect: Dialect = Hip()
        # With an architecture named, it does not look for a device.
        version = external.version([program, _flags(target)[0]], self._environment)
        self.identity = " ".join([version, *self._command])

    def compile(self, source: str) -> bytes:
        source = "#include <hip/hip_runtime.h>\n" + source
        return external.build(self._command, source, ".hip", environment=self._environment)[0]


def hip_compiler(arch: str, is_present: bool = False) -> Hiprtc | Hipcc:
    return external.first_available(hip_target(arch), partial(Hiprtc, is_present=is_present), Hipcc)

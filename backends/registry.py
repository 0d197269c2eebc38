"""From a resource string to a backend. A backend's modules are imported only when it is asked for."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..interface import checks
from ..interface.backend import Backend
from ..interface.errors import BackendUnavailableError, CeedError
from .compilers.c import CCompiler, NoCompilerError
from .options import Options, parse
from .runtime import Runtime


@dataclass(frozen=True)
class Entry:
    resource: str
    create: Callable[[Options], Backend]
    """Raises BackendUnavailableError, which says what to install, if this machine cannot run it."""
    options: tuple[str, ...] = ()
    """Those that it takes besides dtype and deterministic."""
    aliases: str = ""
    """A pattern for libCEED's names for it."""
    deterministic_aliases: str = ""
    """The same, for those of them that promise the same bits on every run."""
    automatic: bool = False
    """Whether `auto` tries it."""


def _generated(runtime: Runtime, deterministic: bool) -> Backend:
    from .generated import GeneratedBackend

    return GeneratedBackend(runtime, deterministic)


def _reference(_: Options) -> Backend:
    from .reference import ReferenceBackend

    return ReferenceBackend()


def _cpu(options: Options) -> Backend:
    from .runtimes.cpu import CpuRuntime

    return _generated(CpuRuntime(CCompiler(), options.threads), True)


def _cuda(options: Options) -> Backend:
    from .compilers.cuda import cuda_compiler
    from .runtimes.cuda import CudaGpu
    from .runtimes.gpu import GpuRuntime

    gpu = CudaGpu(options)
    return _generated(GpuRuntime(gpu, cuda_compiler(gpu.arch)), options.deterministic)


def _opencl(kind: str, options: Options) -> Backend:
    from .runtimes.opencl import OpenClRuntime

    return _generated(OpenClRuntime(kind, options), options.deterministic)


# Best first: `auto` and prefixes take the first that works.
ENTRIES = [
    Entry(
        "/gpu/cuda",
        _cuda,
        ("device_id", "stream"),
        aliases="/gpu/cuda/gen",
        deterministic_aliases="/gpu/cuda/(ref|shared)",
        automatic=True,
    ),
    Entry("/gpu/opencl", partial(_opencl, "gpu"), ("platform", "device_id"), automatic=True),
    Entry(
        "/cpu/self",
        _cpu,
        ("threads",),
        deterministic_aliases="/cpu/self/(gen|(ref|opt|avx|sve|xsmm|memcheck)(/serial|/blocked)?)",
        automatic=True,
    ),
    Entry("/cpu/opencl", partial(_opencl, "cpu"), ("platform", "device_id")),
    Entry("/cpu/ref", _reference),
]


def create_backend(resource: str, **options: Any) -> tuple[Backend, np.dtype]:
    name, given = parse(resource, options)
    entries, settings = select(name, given)
    reasons = []
    for entry in entries:
        try:
            return _create(entry, settings), settings.dtype
        except BackendUnavailableError as error:
            if isinstance(error, NoCompilerError) and entry.resource == "/cpu/self":
                warnings.warn(f"/cpu/self runs on NumPy, which is far slower: {error}", RuntimeWarning, stacklevel=3)
                return _reference(settings), settings.dtype
            reasons.append(f"{entry.resource} is not available: {error}")
    raise BackendUnavailableError("\n".join(reasons))


def survey() -> list[tuple[str, bool, str]]:
    """Each resource, whether it is available, and its device or the reason why not."""
    rows = []
    for entry in ENTRIES:
        try:
            rows.append((entry.resource, True, _create(entry, Options()).device))
        except CeedError as error:
            rows.append((entry.resource, False, str(error)))
    return rows


def select(name: str, given: dict[str, Any]) -> tuple[list[Entry], Options]:
    """The entries that a name may mean, best first, and the options for them."""
    entries, deterministic = _match(name.rstrip("/") or name)
    taken = ["dtype", "deterministic", *dict.fromkeys(option for entry in entries for option in entry.options)]
    for option in given:
        if option not in taken:
            raise CeedError(f"{name} does not take the option {option}; it takes {', '.join(taken)}")
    return entries, Options(**{"deterministic": deterministic, **given})


def _match(name: str) -> tuple[list[Entry], bool]:
    if name == "auto":
        return [entry for entry in ENTRIES if entry.automatic], False
    if name.startswith("/"):
        for entry in ENTRIES:
            if name == entry.resource or re.fullmatch(entry.aliases, name):
                return [entry], False
            if re.fullmatch(entry.deterministic_aliases, name):
                return [entry], True
        if entries := [entry for entry in ENTRIES if entry.resource.startswith(name + "/")]:
            return entries, False
    if magma := re.fullmatch("(/gpu/(?:cuda|hip))/magma(/det)?", name):
        raise CeedError(f"ceedpy has no MAGMA backend; use {magma[1]}{':deterministic=1' * bool(magma[2])}")
    resources = ", ".join(entry.resource for entry in ENTRIES)
    raise CeedError(f"there is no resource {checks.describe(name)}; the resources are auto, {resources}")


def _create(entry: Entry, options: Options) -> Backend:
    try:
        return entry.create(options)
    except (CeedError, Warning):
        raise
    except Exception as error:  # a broken vendor library can raise anything, and must not stop the others
        raise BackendUnavailableError(f"it failed to start, with {type(error).__name__}: {error}") from error

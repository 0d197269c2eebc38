"""The table of ceedpy's own backends. A backend's modules are imported only when it is asked for."""

import pkgutil
import platform
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ...interface.backend import Backend
from ...interface.errors import BackendUnavailableError, CeedError
from ..compilers.c import CCompiler
from ..options import Options
from ..runtime import AnyRuntime, Compiler


@dataclass(frozen=True)
class Entry:
    resource: str
    create: Callable[[Options], Backend]
    """Raises BackendUnavailableError, which says what to install, if this machine cannot run it."""
    options: tuple[str, ...] = ()
    """Those that it takes besides dtype, deterministic and tune."""
    aliases: str = ""
    """A pattern for libCEED's names for it."""
    deterministic_aliases: str = ""
    """The same, for those of them that promise the same bits on every run."""
    automatic: bool = False
    """Whether `auto` tries it."""
    compiler: Callable[[str | None, Options], Compiler] | None = None
    """For `ceedpy precompile`: the compiler for an architecture, or for the device that is here."""
    driver_file: str = ""
    """Where it exists, `auto` warns if it has to pass over this entry for the CPU."""


def generated_backend(runtime: AnyRuntime, options: Options, kind: Callable[..., Any] | None = None) -> Backend:
    """`kind` makes a subclass of GeneratedBackend."""
    from ..generated import GeneratedBackend

    on_lanes = runtime.compiler.target.schedule == "lanes"
    deterministic = on_lanes or options.deterministic
    backend = (kind or GeneratedBackend)(runtime, options.deterministic)
    bundle = backend.bundle
    if options.contractions != "float64":
        refusal = f"{runtime.resource} cannot contract in {options.contractions} on tensor cores"
        if options.uses_bundle:
            raise CeedError(f"{refusal}: a bundle has no such kernels")
        if not backend.target.tensor_cores:
            raise CeedError(f"{refusal}: it uses those of sm_80, sm_90 and sm_100 only")
        backend.target = replace(backend.target, contractions=options.contractions)
    if options.tune and options.deterministic and not on_lanes:
        raise CeedError(
            f"{runtime.resource} cannot both tune and be deterministic: the kernel that wins a search can change from "
            "run to run, and the order of sums with it; give tune=0 or deterministic=0"
        )
    if not deterministic and (options.tune or (options.tune is None and bundle and bundle.tuned)):
        from ..autotune.tuner import Tuner

        backend.tuner = Tuner(backend, bool(options.tune) and options.jit, bundle)
    return backend


def reference_backend(_: Options) -> Backend:
    from ..reference import ReferenceBackend

    return ReferenceBackend()


def _runtime(name: str, *arguments: str) -> Callable[[Options], Any]:
    """An entry's `create`. `name` is "module:factory" in runtimes/, which is given `arguments` and the options."""

    def create(options: Options) -> Backend:
        factory = pkgutil.resolve_name(f"ceedpy.backends.runtimes.{name}")
        return generated_backend(factory(*arguments, options), options)

    return create


def _present(create: Callable[[Options], Any], options: Options, example: str) -> Any:
    """The backend on the device that is here, for `ceedpy precompile` without --arch."""
    try:
        return create(options)
    except BackendUnavailableError as error:
        raise CeedError(
            f"name the architecture, as in --arch {example}, since no device can tell it: {error}"
        ) from None


def _gpu_entry(api: str, example_arch: str, driver_file: str, *own: str) -> Entry:
    def compiler(arch: str | None, options: Options) -> Compiler:
        factory = pkgutil.resolve_name(f"ceedpy.backends.compilers.{api}:{api}_compiler")
        return factory(arch) if arch else _present(create, options, example_arch).runtime.compiler

    create, options = _runtime(f"gpu.{api}:create_runtime"), ("device_id", "stream", "modules", "jit", *own)
    aliases = f"/gpu/{api}/gen", f"/gpu/{api}/(ref|shared)"
    return Entry(f"/gpu/{api}", create, options, *aliases, automatic=True, compiler=compiler, driver_file=driver_file)


def _magma_entry(api: str) -> Entry:
    def create(options: Options) -> Backend:
        from ..runtimes.magma import backend, library

        instead = f"/gpu/{api}:deterministic=1" if options.deterministic else f"/gpu/{api}"
        with library.advising(instead):
            kind = partial(backend.MagmaBackend, library.load(api))
        runtime = pkgutil.resolve_name(f"ceedpy.backends.runtimes.gpu.{api}:create_runtime")(options)
        with library.advising(instead):
            return generated_backend(runtime, options, kind)

    resource = f"/gpu/{api}/magma"
    return Entry(resource, create, ("device_id", "stream"), deterministic_aliases=f"{resource}/det")


def present_compiler(create: Callable[[Options], Any], who: str, arch: str | None, options: Options) -> Compiler:
    """An entry's `compiler`, for a backend that builds only for the device on which it runs."""
    compiler = create(options).runtime.compiler
    if arch not in (None, compiler.target.name):
        raise CeedError(f"{who} compiles only for a device that is here, {compiler.target.name}; leave out --arch")
    return compiler


def _opencl_entry(kind: str) -> Entry:
    create, options = _runtime("opencl.runtime:OpenClRuntime", kind), ("platform", "device_id", "modules", "jit")
    compiler = partial(present_compiler, create, "OpenCL")
    return Entry(f"/{kind}/opencl", create, options, automatic=kind == "gpu", compiler=compiler)


def _occa_entry(kind: str, mode: str, alias: str, *options: str) -> Entry:
    create = _runtime("occa.runtime:OccaRuntime", kind, mode)
    return Entry(f"/{kind}/occa/{mode.lower()}", create, options, deterministic_aliases=f"/{kind}/{alias}/occa")


def _sycl_entry(kind: str, aliases: str = "") -> Entry:
    create = _runtime("sycl.runtime:SyclRuntime", kind)
    return Entry(f"/{kind}/sycl", create, ("device_id",), aliases, f"/{kind}/sycl/(ref|shared)")


def _openmp_entry(kind: str, option: str) -> Entry:
    def compiler(arch: str | None, options: Options) -> Compiler:
        from ..compilers.openmp import HOST_TARGET, Clang, gpu_target

        if kind == "gpu":
            return Clang(gpu_target(arch or _present(create, options, "sm_90").target.name))
        if arch is not None:
            raise CeedError(f"/cpu/openmp builds for any {platform.machine()} processor; leave out --arch")
        return Clang(HOST_TARGET)

    create = _runtime("openmp.runtime:OpenMpRuntime", kind)
    return Entry(f"/{kind}/openmp", create, (option, "modules", "jit"), compiler=compiler)


# Best first: `auto` and prefixes take the first that works.
ENTRIES = [
    _gpu_entry("cuda", "sm_90", "/dev/nvidiactl", "contractions"),
    _gpu_entry("hip", "gfx90a", "/dev/kfd"),
    _opencl_entry("gpu"),
    _occa_entry("gpu", "CUDA", "cuda", "device_id"),
    _occa_entry("gpu", "HIP", "hip", "device_id"),
    _occa_entry("gpu", "OpenCL", "opencl", "platform", "device_id"),
    _sycl_entry("gpu", "/gpu/sycl/gen"),
    _openmp_entry("gpu", "device_id"),
    _magma_entry("cuda"),
    _magma_entry("hip"),
    Entry(
        "/cpu/self",
        _runtime("cpu.runtime:CpuRuntime"),
        ("threads", "modules", "jit"),
        deterministic_aliases="/cpu/self/(gen|(ref|opt|avx|sve|xsmm|memcheck)(/serial|/blocked)?)",
        automatic=True,
        compiler=lambda arch, _: CCompiler(arch),
    ),
    _opencl_entry("cpu"),
    _occa_entry("cpu", "OpenMP", "openmp"),
    _occa_entry("cpu", "Serial", "self"),
    _occa_entry("cpu", "OpenCL", "opencl", "platform", "device_id"),
    _sycl_entry("cpu"),
    _openmp_entry("cpu", "threads"),
    Entry("/cpu/ref", reference_backend),
]

"""The real hip-python, over a stand-in for the HIP library that runs the generated kernels on the CPU.

hip-python reads ROCM_PATH once, so each test is a process of its own. .ci/toolchains/hip.sh runs the conformance
suite's core in the same way.
"""

import importlib.util
import os
import shutil
import subprocess
import sys

import pytest
from checkout import SUPPORT, python_path

pytestmark = [
    pytest.mark.skipif(not importlib.util.find_spec("hip"), reason="hip-python is not installed"),
    pytest.mark.skipif(bool(importlib.util.find_spec("rocm_sdk")), reason="rocm_sdk's libraries come before ROCM_PATH"),
    pytest.mark.skipif(not shutil.which("c++"), reason="there is no C++ compiler"),
]
START = """
import ceedpy, numpy as np, oracle, pytest
def check(ceed):
    oracle.helmholtz(ceed, oracle.lagrange(3, 2, 3), oracle.scrambled(ceed, 5, 8)).check()
"""


@pytest.fixture(scope="module")
def rocm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rocm")
    subprocess.run([SUPPORT / "hip_stand_in" / "build.sh", folder], check=True)
    return folder


@pytest.fixture
def run(rocm, tmp_path):
    """Runs Python, and returns the calls that reached the library as (name, stream) pairs."""

    def run(*arguments, **changes):
        log = tmp_path / "calls"
        log.write_text("")
        paths = python_path("solvers")
        environment = {**os.environ, "ROCM_PATH": str(rocm), "HIP_STAND_IN_LOG": str(log), "PYTHONPATH": paths}
        subprocess.run([sys.executable, *arguments], env=environment | changes, check=True, timeout=300)
        return [(name, int(stream)) for name, stream in map(str.split, log.read_text().splitlines())]

    return run


def test_the_second_device_with_narrow_wavefronts(run):
    code = """
from hip import hip
first, second = ceedpy.Ceed("/gpu/hip"), ceedpy.Ceed("/gpu/hip:device_id=1")
assert "gfx1100" in second.device and "device 1" in second.device
check(second)
assert hip.hipGetDevice()[1] == 0
with oracle.vector(second, np.ones(3)).array_read(memtype=ceedpy.MEM_DEVICE) as array:
    with pytest.raises(ceedpy.CeedError, match="on device 1, but this Ceed runs on device 0"):
        first.Vector(3).set_array(array, ceedpy.MEM_DEVICE)
"""
    assert ("hipModuleLoadData", 0) in run("-c", START + code, HIP_STAND_IN_ARCH="gfx1100")


def test_work_goes_to_the_chosen_stream_and_waits_for_an_arrays_own(run):
    code = """
from types import SimpleNamespace
ceed = ceedpy.Ceed("/gpu/hip", stream=64)
holder, vector = oracle.vector(ceed, np.ones(3)), ceed.Vector(3)
interface = holder.get_array_read(ceedpy.MEM_DEVICE).__cuda_array_interface__
vector.set_array(SimpleNamespace(__cuda_array_interface__=interface | {"stream": 128}), ceedpy.MEM_DEVICE)
assert vector.norm(ceedpy.NORM_1) == 3
del holder, vector
"""
    calls = run("-c", START + code)
    assert {stream for name, stream in calls if name.endswith(("Async", "LaunchKernel", "Synchronize"))} == {64}
    wait = calls.index(("hipEventRecord", 128))
    assert calls[wait + 1] == ("hipStreamWaitEvent", 64)
    copy = calls.index(("hipMemcpyAsync", 64), wait)
    assert wait < copy < calls.index(("hipStreamWaitEvent", 128))
    assert calls.count(("hipFree", 0)) >= 2


@pytest.mark.slow
def test_a_bundle_is_loaded_with_hipModuleLoad_and_no_compiler(run, tmp_path):
    script, bundle = tmp_path / "script.py", tmp_path / "bundle"
    script.write_text(START + f"check(ceedpy.Ceed({f'/gpu/hip:modules={bundle}:jit=0'!r}))")
    run("-m", "ceedpy", "precompile", "--resource", "/gpu/hip", "--arch", "gfx90a", "--output", bundle, script)
    names = {name for name, _ in run(script, PATH="", CEEDPY_CACHE=str(tmp_path / "empty"))}
    assert {"hipModuleLoad", "hipModuleLaunchKernel"} <= names
    assert not {"hipModuleLoadData", "hiprtcCompileProgram"} & names
    code = f"""
with pytest.raises(ceedpy.CeedError, match="is for gfx90a, but the device is gfx942.*--arch gfx942 --output"):
    ceedpy.Ceed("/gpu/hip", modules={str(bundle)!r})
"""
    run("-c", START + code, HIP_STAND_IN_ARCH="gfx942")


def test_explicit_steps_with_a_source_in_time_do_not_wait(run):
    code = """
V = ceedpy.Space(ceedpy.Ceed("/gpu/hip"), ceedpy.Mesh.box((3,)), 2)
M, F = V.form(lambda u: (u, 0), quadrature="lobatto"), V.form(lambda *, t: (-2 * t, 0), quadrature="lobatto")
*_, (_, u) = ceedpy.evolve(M, F, 0, end={0}, dt=1, method="rk4", dirichlet={{"left": lambda x, *, t=0.0: t**2}})
oracle.assert_close(u, np.full(7, {0}**2))
"""
    few, many = ([name for name, _ in run("-c", START + code.format(steps))] for steps in (4, 12))
    assert many.count("hipModuleLaunchKernel") > few.count("hipModuleLaunchKernel")
    assert many.count("hipStreamSynchronize") == few.count("hipStreamSynchronize")


def test_a_small_solve_is_captured_once_on_a_stream_of_its_own(run):
    code = """
from test_solvers import cg, diagonal
ceed, entries = ceedpy.Ceed("/gpu/hip", stream=64), np.arange(1.0, 201)
x, convergence = cg(diagonal(ceed, entries), oracle.vector(ceed, np.ones(200)), max_iterations=70)
ref = ceedpy.Ceed("/cpu/ref")
expected, _ = cg(diagonal(ref, entries), oracle.vector(ref, np.ones(200)), max_iterations=70)
assert convergence.iterations == 70
oracle.assert_close(x, np.asarray(expected))
"""
    calls = run("-c", START + code)
    [private] = (stream for name, stream in calls if name == "hipStreamBeginCapture")
    assert private not in (0, 64)
    captured = calls[
        calls.index(("hipStreamBeginCapture", private)) + 1 : calls.index(("hipStreamEndCapture", private))
    ]
    assert captured == [("hipModuleLaunchKernel", private)] * 3 * 16
    assert calls.count(("hipGraphLaunch", 64)) == 3  # the first batch and the last six iterations are plain
    assert calls.count(("hipStreamDestroy", private)) == calls.count(("hipGraphExecDestroy", 0)) == 1


def test_an_old_device_is_unavailable(run):
    code = """
with pytest.raises(ceedpy.BackendUnavailableError, match="no AMD architecture 'gfx803'"):
    ceedpy.Ceed("/gpu/hip")
"""
    run("-c", START + code, HIP_STAND_IN_ARCH="gfx803")


def test_an_unlisted_device_runs(run):
    code = """
from ceedpy.backends.compilers.hip import Hiprtc, hip_target
check(ceedpy.Ceed("/gpu/hip"))
with pytest.raises(ceedpy.BackendUnavailableError, match="only beside such a device"):
    Hiprtc(hip_target("gfx1299"))
"""
    run("-c", START + code, HIP_STAND_IN_ARCH="gfx1153")


def test_a_graph_zeroes_with_a_kernel(run):
    code = """
from ceedpy.interface.context import Context
backend = Context.of(ceedpy.Ceed("/gpu/hip")).backend
buffer, values = backend.memory.allocate(5, np.dtype(float)), np.ones(5)
with backend.record(lambda: backend.memory.zero(buffer)) as replay:
    backend.memory.upload(buffer, values)
    replay()
    backend.memory.download(buffer, values)
assert not values.any()
"""
    names = [name for name, _ in run("-c", START + code)]
    assert "hipMemsetAsync" not in names
    assert names.index("hipModuleLoadData") < names.index("hipStreamBeginCapture")


def test_modules_are_unloaded_after_a_wait(run):
    code = """
from ceedpy.backends.runtimes import kernels
kernels.BATCH = 1
oracle.vector(ceedpy.Ceed("/gpu/hip"), np.ones(3)).scale(2)
import gc; gc.collect()
assert oracle.vector(ceedpy.Ceed("/gpu/hip"), [3, 4]).norm() == 5
"""
    names = [name for name, _ in run("-c", START + code)]
    assert names[names.index("hipModuleUnload") - 1] == "hipDeviceSynchronize"


@pytest.mark.parametrize("is_first", [True, False])
def test_the_runtime_of_another_package_is_shared_or_named(run, rocm, tmp_path, is_first):
    shutil.copytree(rocm, tmp_path / "torch", symlinks=True)
    (tmp_path / "torch" / "__init__.py").write_text(
        "import ctypes, pathlib; ctypes.CDLL(str(pathlib.Path(__file__).with_name('lib') / 'libamdhip64.so'))"
    )
    code = f"""
import os, sys
sys.path.insert(0, {str(tmp_path)!r})
if {is_first}:
    import torch
x = oracle.vector(ceedpy.Ceed("/gpu/hip"), [3, 4])
import torch
assert x.norm() == 5 and os.environ["ROCM_PATH"] == {str(rocm)!r}
if {is_first}:
    x.get_array_read(ceedpy.MEM_DEVICE)
    assert {str(rocm)!r} not in open("/proc/self/maps").read()
else:
    with pytest.raises(ceedpy.CeedError, match="two HIP runtimes.*torch.*before making a Ceed"):
        x.get_array_read(ceedpy.MEM_DEVICE)
"""
    run("-c", START + code)


@pytest.mark.slow
def test_the_adapters_share_memory_and_order_the_streams(run):
    """Vectors stand for the other library's arrays, and 128 for its stream."""
    code = """
from types import SimpleNamespace
from ceedpy.adapters.calls import Call, fill, gift
from ceedpy.adapters.models import model_of
V = ceedpy.Space(ceedpy.Ceed("/gpu/hip", stream=64), ceedpy.Mesh.box([2]))
call = Call(model_of(V.form(lambda u, *, a=1.0: (a * u**2, 0)), "a"))
vectors = [oracle.vector(V.ceed, values) for values in ([2.0] * 3, [3.0], [1.0] * 3, [0.0] * 3, [0.0])]
u, a, seed, *targets = (
    SimpleNamespace(shape=shape, __dlpack__=x.__dlpack__, __dlpack_device__=x.__dlpack_device__)
    for x, shape in zip(vectors, [(3,), (), (3,), (3,), ()])
)
fill(targets, lambda *arrays: call.backward(1, arrays, seed, seed, [0, 1]), [u, a], call.memory, lambda: 128)
assert [np.sum(x) for x in vectors[-2:]] == pytest.approx([12, 4])
value = call.forward(1, [u, a], None)
capsule = gift(value, call.gpu, 192)
assert np.sum(value) == pytest.approx(12)
del capsule
"""
    calls = run("-c", START + code)
    launches = [number for number, (name, _) in enumerate(calls) if name == "hipModuleLaunchKernel"]
    taken, handed = calls.index(("hipEventRecord", 128)), calls.index(("hipStreamWaitEvent", 128))
    assert calls[taken + 1] == ("hipStreamWaitEvent", 64)
    assert taken < launches[0] < launches[1] < handed < launches[-1] < calls.index(("hipStreamWaitEvent", 192))
    assert calls.index(("hipStreamWaitEvent", 192)) < calls.index(("hipEventRecord", 192))

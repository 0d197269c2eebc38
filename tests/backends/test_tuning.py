"""The option `tune`. A made-up clock decides which kernel is faster, but the kernels really run and are checked."""

import itertools
import json
import math
import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import (
    Problem,
    assert_close,
    backend_strided,
    box_offsets,
    direct,
    helmholtz,
    interp,
    lagrange,
    scrambled,
    vector,
    with_offsets,
)

import ceedpy
from ceedpy import CeedError
from ceedpy.backends.autotune import search, tuner
from ceedpy.backends.autotune.trial import Trial
from ceedpy.backends.compilers.cuda import cuda_target
from ceedpy.backends.dialects.cuda import Cuda
from ceedpy.backends.generated import GeneratedBackend
from ceedpy.backends.generator import alternatives, stages
from ceedpy.backends.generator.blocks.heuristics import Tuning
from ceedpy.backends.modules import cache
from ceedpy.bakeoff import Case
from ceedpy.bakeoff import Problem as BakeOff
from ceedpy.cli import main
from ceedpy.interface.objects.operator_base import program_of
from ceedpy.solvers import cg

on_opencl = pytest.mark.parametrize("resource", ["/cpu/opencl"], indirect=True)
FEWEST_POINTS = 64
FORMER_FIELD = {"clears": False}
"""The first release's name for `zeroes`."""
SCRIPT = "import ceedpy, test_tuning\ntest_tuning.mass(ceedpy.Ceed()).check()"


def mass(ceed, elements=50, physics=lambda u: (3 * u,)):
    field = interp(scrambled(ceed, elements, 4), lagrange(2, 2, 2))
    return Problem(ceed, [field], [field], physics)


def source(resource, elements=50, **options):
    """Of the kernel that a new Ceed runs, once its answer has been checked."""
    problem = mass(ceedpy.Ceed(resource, **options), elements)
    problem.check()
    return problem.operator.source()


def has_threads(text, count):
    return f"reqd_work_group_size({count}, 1, 1)" in text


class Clock:
    """By the threads in a block, of which the default has 128."""

    def __init__(self):
        self.times, self.timed, self.values = {128: 1.0, 64: 0.8, 32: 0.5}, [], {"threads": (32, 64, 128)}

    def __call__(self, kernel):
        self.timed.append(kernel._mesh._generated.kernel.threads)
        return self.times[self.timed[-1]]


@pytest.fixture
def clock(monkeypatch, tmp_path_factory):
    """With no records in the cache, but the modules of the tests before."""
    clock, cache = Clock(), tmp_path_factory.getbasetemp() / "tuning"
    monkeypatch.setenv("CEEDPY_CACHE", str(cache))
    clock.records = lambda: sorted(cache.glob("*/*.record"))
    for record in clock.records():
        record.unlink()
    monkeypatch.setattr(Trial, "seconds", clock)
    monkeypatch.setattr(search, "SECONDS", math.inf)
    monkeypatch.setattr(tuner, "FEWEST_POINTS", FEWEST_POINTS)
    monkeypatch.setattr(tuner, "alternatives", lambda *arguments: (alternatives(*arguments)[0], clock.values))
    return clock


@on_opencl
def test_the_fastest_runs_and_is_remembered_only_for_tune(resource, clock):
    assert has_threads(source(resource, tune=True), 32) and set(clock.timed) == {32, 64, 128}
    clock.timed.clear()
    assert has_threads(source(f"{resource}:tune=1", 60), 32)
    assert has_threads(source(resource), 128) and not clock.timed


@on_opencl
def test_each_size_has_its_own_search(resource, clock):
    assert has_threads(source(resource, tune=True), 32)
    clock.times[64] = 0.1
    assert has_threads(source(resource, 500, tune=True), 64)
    assert has_threads(source(resource, 50, tune=True), 32)


@on_opencl
def test_a_win_within_the_noise_keeps_the_default(resource, clock):
    clock.times.update({32: 0.99, 64: 1.5})
    assert has_threads(source(resource, tune=True), 128) and len(clock.records()) == 1


@on_opencl
def test_a_lucky_time_does_not_win(resource, clock, monkeypatch):
    monkeypatch.setattr(Trial, "seconds", lambda _, k: max(clock(k), clock.timed.count(clock.timed[-1]) > 2))
    assert has_threads(source(resource, tune=True), 128) and 32 in clock.timed


@on_opencl
def test_one_source_is_timed_once_and_time_runs_out(resource, clock, monkeypatch):
    clock.values = {"threads": (128, 129)}
    source(resource, tune=True)
    assert clock.timed == [128, 128]
    clock.values = {"threads": (32, 64)}
    monkeypatch.setattr(search, "SECONDS", 0)
    assert has_threads(source(resource, tune=True), 128) and set(clock.timed) == {128}


@on_opencl
@pytest.mark.parametrize("fault", ["does not compile", "does not launch", "writes nothing", "drops an element"])
def test_a_faulty_candidate_is_passed_over(resource, clock, monkeypatch, fault):
    generate, load = GeneratedBackend.generate, GeneratedBackend.load

    def faulty_generate(backend, plan, tuning=None):
        generated = generate(backend, plan, tuning)
        if generated.kernel.threads == 32 and fault == "does not compile":
            generated.kernel.phases[0]("misspelt = 1;")
        return generated

    def faulty_load(backend, kernel, module=None):
        launch = load(backend, kernel, module)

        def faulty(blocks, arguments):
            if fault == "does not launch":
                raise CeedError("too many resources requested for launch")
            if fault == "drops an element":
                launch(blocks, [arguments[0] - 1, *arguments[1:]])

        return faulty if kernel.threads == 32 else launch

    monkeypatch.setattr(GeneratedBackend, "generate", faulty_generate)
    monkeypatch.setattr(GeneratedBackend, "load", faulty_load)
    assert has_threads(source(resource, tune=True), 64) and 32 not in clock.timed


@on_opencl
def test_a_damaged_or_stale_record_is_searched_again(resource, clock, monkeypatch):
    source(resource, tune=True)
    [record] = clock.records()
    record.write_bytes(record.read_bytes().replace(b'"threads": 32', b'"threads": 64'))
    clock.timed.clear()
    assert has_threads(source(resource, tune=True), 32) and clock.timed
    generate = GeneratedBackend.generate

    def newer(backend, plan, tuning=None):
        return generate(backend, plan, replace(tuning, threads=64) if tuning and tuning.threads == 32 else tuning)

    monkeypatch.setattr(GeneratedBackend, "generate", newer)
    clock.timed.clear()
    assert has_threads(source(resource, tune=True), 64) and clock.timed


@on_opencl
def test_a_record_with_a_former_field_is_searched_again(resource, clock, monkeypatch):
    remember = cache.remember

    def as_released(key, record):
        choice = json.loads(record)
        remember(key, json.dumps(choice | {"changes": choice["changes"] | FORMER_FIELD}).encode())

    with monkeypatch.context() as patch:
        patch.setattr(cache, "remember", as_released)
        source(resource, tune=True)
    [record] = clock.records()
    assert b"clears" in record.read_bytes()
    clock.timed.clear()
    assert has_threads(source(resource, tune=True), 32) and clock.timed
    assert b"clears" not in record.read_bytes()


@on_opencl
def test_those_who_share_a_cache_share_one_search(resource, clock, monkeypatch):
    searches, best, sources = [], search.Search.best, []
    monkeypatch.setattr(search.Search, "best", lambda *arguments: searches.append(1) or best(*arguments))
    operators = [mass(ceedpy.Ceed(resource, tune=True)).operator for _ in range(3)]
    threads = [threading.Thread(target=lambda op=op: sources.append(op.source())) for op in operators]
    for step in "start", "join":
        for thread in threads:
            getattr(thread, step)()
    assert len(searches) == 1 and [has_threads(text, 32) for text in sources] == [True] * 3


@on_opencl
def test_small_meshes_and_set_up_cost_no_search(resource, clock):
    source(resource, FEWEST_POINTS // 4 - 1, tune=True)
    ceed = ceedpy.Ceed(resource, tune=True)
    nodes, points = interp(scrambled(ceed, 50, 4), lagrange(2, 2, 2)), direct(backend_strided(ceed, 50, 4, 1))
    Problem(ceed, [nodes], [points], lambda u: (3 * u,)).check()
    assert not clock.timed and not clock.records()


@on_opencl
def test_a_kernel_that_cannot_be_checked_keeps_its_default_and_warns(resource, clock):
    problem = mass(ceedpy.Ceed(resource, tune=True), physics=lambda u: (np.minimum(u, 0),))
    with pytest.warns(RuntimeWarning, match="only zeros"):
        problem.check()
    assert has_threads(problem.operator.source(), 128) and not clock.records()


@pytest.mark.slow
@on_opencl
@pytest.mark.parametrize("most", [0.1, 1e-4])
def test_physics_that_needs_small_unknowns_is_tuned(resource, clock, most):
    problem = mass(ceedpy.Ceed(resource, tune=True), physics=lambda u: (np.log(most - u),))
    assert has_threads(problem.operator.source(), 32)


def test_the_descent_combines_gains_and_goes_on_from_them():
    """More registers gain only once the other two have changed, and those gain most together."""
    times = {(128, 64, True): 10, (64, 64, True): 9, (128, 64, False): 8, (64, 64, False): 6, (64, 96, False): 5}

    def seconds(tuning):
        return times.get((tuning.threads, tuning.registers, tuning.zeroes), 20)

    descent = object.__new__(search.Search)  # in which a tuning stands for its kernel
    descent._default = descent._kernel = Tuning(threads=128, registers=64, zeroes=True)
    descent._trial = SimpleNamespace(seconds=seconds)
    descent._measured = lambda tunings: [(seconds(each), each, each) for each in tunings]
    assert seconds(descent.best({"registers": (64, 96), "threads": (64, 128, 256), "zeroes": (False, True)})) == 5


def test_a_c_function_is_never_called_for_a_search(ref, clock):
    action = mass(ref).operator._program().terms[0].action
    calling = replace(action.plan, graph=SimpleNamespace(opaque=object()))
    assert tuner.size_class(action.plan, list(action._maps)) and not tuner.size_class(calling, list(action._maps))


@on_opencl
def test_deterministic_is_refused(resource):
    with pytest.raises(CeedError, match="cannot both tune and be deterministic"):
        ceedpy.Ceed(resource, tune=True, deterministic=True)


@pytest.mark.parametrize("resource", ["/cpu/self", "/cpu/ref"], indirect=True)
def test_a_backend_with_no_choices_runs_as_ever(resource, clock):
    assert source(resource, tune=True, deterministic=True) == source(resource) and not clock.timed
    with pytest.raises(CeedError, match="tune must be true or false"):
        ceedpy.Ceed(f"{resource}:tune=hard")


@on_opencl
def test_a_bundle_keeps_the_choices(resource, clock, tmp_path, monkeypatch, capsys):
    (tmp_path / "script.py").write_text(SCRIPT.replace("test_tuning", "tuning_copy"))
    shutil.copy(__file__, tmp_path / "tuning_copy.py")
    monkeypatch.setattr("ceedpy.cli.precompile._vector_operations", list)  # they take a while, and are not tuned
    bundle = tmp_path / "bundle"
    assert main(["precompile", f"--resource={resource}:tune=1", f"--output={bundle}", f"{tmp_path}/script.py"]) == 0
    assert "1 of the operators' kernels are tuned" in capsys.readouterr().out
    clock.timed.clear()
    monkeypatch.setenv("CEEDPY_CACHE", str(tmp_path / "empty"))
    resource = f"{resource}:modules={bundle}:jit=0"
    for elements, options, threads in (50, {"tune": 1}, 32), (900, {}, 32), (3, {}, 128), (50, {"tune": 0}, 128):
        assert has_threads(source(resource, elements, **options), threads)
    assert not clock.timed and not list(tmp_path.glob("empty/*/*"))

    manifest = json.loads((bundle / "manifest.json").read_text())
    [[choice]] = [sizes.values() for sizes in manifest["tuned"].values()]
    for changes in {"threads": 10**9}, choice["changes"] | FORMER_FIELD:
        choice["changes"] = changes
        (bundle / "manifest.json").write_text(json.dumps(manifest))
        with pytest.raises(CeedError, match=r"has a tuned kernel that.*ceedpy precompile --resource \S+:tune=1"):
            source(resource)


@pytest.mark.slow
@on_opencl
def test_a_solve_with_tuned_kernels(resource, clock):
    """CG's kernel has a sum on the side, whose number of parts depends on the block."""
    ceed = ceedpy.Ceed(resource, tune=True)
    offsets, count = box_offsets((9, 9), 2)
    field = interp(with_offsets(ceed, offsets, count), lagrange(2, 2, 2))
    problem = Problem(ceed, [field], [field], lambda u: (3 * u,))
    x, record = cg(problem.operator, vector(ceed, problem.expected()[None]), rtol=1e-12)
    assert record.converged
    np.testing.assert_allclose(x, problem.x, atol=1e-9)
    sources = ceed._context.backend.modules
    assert any("partials_start" in text and has_threads(text, 32) for text in sources)
    assert {choice["changes"]["threads"] for choice in ceed._context.backend.tuner.choices.values()} == {32}


@pytest.mark.parametrize(
    "resource",
    ["/gpu/cuda", "/gpu/hip", pytest.param("/cpu/occa/serial", marks=pytest.mark.slow)],
    indirect=True,
)
def test_every_real_alternative_agrees(resource, monkeypatch, tmp_path):
    verdicts, agrees = [], Trial.agrees
    monkeypatch.setenv("CEEDPY_CACHE", str(tmp_path))
    monkeypatch.setattr(Trial, "agrees", lambda *arguments: verdicts.append(agrees(*arguments)) or verdicts[-1])
    monkeypatch.setattr(Trial, "seconds", lambda *_: 1.0)
    monkeypatch.setattr(search, "SECONDS", math.inf)
    monkeypatch.setattr(tuner, "FEWEST_POINTS", FEWEST_POINTS)
    ceed = ceedpy.Ceed(resource, tune=True)
    helmholtz(ceed, lagrange(2, 3, 4), scrambled(ceed, 37, 9, 2)).check()
    assert len(verdicts) > 1 and all(verdicts)


@pytest.mark.parametrize("resource", ["/gpu/cuda", "/gpu/opencl"], indirect=True)
def test_a_real_search_on_a_gpu(resource, monkeypatch, tmp_path):
    monkeypatch.setenv("CEEDPY_CACHE", str(tmp_path))
    case = Case.near(3, 3, 3e6)
    x = np.random.default_rng(0).random(case.dofs)
    default, tuned = (BakeOff(ceedpy.Ceed(resource, tune=tune), case).operator for tune in (False, True))
    assert_close(tuned @ x, default @ x)
    assert len(list(tmp_path.glob("*/*.record"))) == 1
    monkeypatch.setattr(tuner, "Search", None)
    assert BakeOff(ceedpy.Ceed(resource, tune=True), case).operator.source() == tuned.source()


def triangles(ceed):
    V = ceedpy.Space(ceed, ceedpy.Mesh.box([12, 12], cell="triangle"), 2)
    return V.form(lambda du: (0, du), quadrature=4)  # the default has too few points for tensor cores


def test_every_mixture_of_choices_gives_a_kernel_on_triangles(ref):
    given = program_of(triangles(ref)).terms[0].action.plan, cuda_target("sm_90"), Cuda()
    default, values = alternatives(*given)
    assert values["tensor_cores"] == values["whole"] == values["zeroes"] == (False, True)
    for mixture in itertools.product(*(each[-2:] for each in values.values())):
        tuning = replace(default, **dict(zip(values, mixture)))
        assert ("mma.sync" in str(stages(*given, tuning=tuning))) == (tuning.tensor_cores and not tuning.whole)


@pytest.mark.parametrize("resource", ["/cpu/opencl", "/gpu/cuda"], indirect=True)
def test_a_search_on_triangles(resource, ref, monkeypatch, tmp_path):
    monkeypatch.setenv("CEEDPY_CACHE", str(tmp_path))
    monkeypatch.setattr(tuner, "FEWEST_POINTS", FEWEST_POINTS)
    monkeypatch.setattr(search, "SECONDS", 2.0)
    x = np.sin(np.arange(25**2))
    assert_close(triangles(ceedpy.Ceed(resource, tune=True)) @ x, triangles(ref) @ x)
    assert list(tmp_path.glob("*/*.record"))

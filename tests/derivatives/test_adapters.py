"""`to_torch` and `to_jax`."""

import itertools
import subprocess
import sys
import threading

import numpy as np
import pytest
from checkout import ROOT

import ceedpy
from ceedpy import CeedError, Mesh, Solver, Space
from ceedpy.backends.runtimes.gpu.runtime import GpuRuntime
from ceedpy.interface.context import Context

slow = pytest.mark.slow
each_ceed = pytest.mark.parametrize("resource", ["/cpu/self", "/gpu/cuda"], indirect=True)
on_cuda = pytest.mark.parametrize("resource", ["/gpu/cuda"], indirect=True)
each_place = pytest.mark.parametrize("place", ["cpu", "gpu"])
INPUTS = ["k", "nu", "wall", "rhs"]


@pytest.fixture
def torch(load):
    return load("torch", "torch")


@pytest.fixture
def jax(load, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = load("jax", "jax")
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield jax
    jax.config.update("jax_enable_x64", before)


class Rod:
    """Nonlinear and not symmetric."""

    def __init__(self, ceed, cells=2):
        self.V = V = Space(ceed, Mesh.box([cells]), 2)
        self.k, self.heat = V.interpolate(1.0), V.interpolate(1.0)
        self.F = V.form(
            lambda u, du, k, heat, *, nu=0.5, t=0.0: (nu * du[0] - (1 + t) * heat, k * (1 + u**2) * du),
            fields={"k": self.k, "heat": self.heat},
        )
        self.J = V.functional(lambda u, k, *, nu=0.5: np.sin(nu * k * u), fields={"k": self.k})
        walls = {V.mesh.boundaries[0]: lambda x, *, wall=(0.0, 0.0): wall[0] * wall[1] + x[0]}
        self.solver = Solver(self.F, walls, rtol=1e-12)
        random = np.random.default_rng(0)
        self.values = [1 + random.random(V.size), np.array(0.7), np.array([0.3, 0.8]), random.random(V.size) / 4]

    def others(self):
        """Each with its inputs and arguments."""
        k, nu, _, u = self.values
        return (
            (self.F, ["k", "nu"], [u, k, nu]),
            (self.J, ["nu", "k"], [u, nu, k]),
            (self.V.probe([[0.1, 0.7]]), [], [u]),
        )


def steps(rod, wrap, k):
    """Three steps in time, with a parameter and a field that change and are no inputs."""
    simulate, u = wrap(rod.solver, ["k", "rhs"]), 0 * k
    for step in range(3):
        rod.solver.parameters["t"] = step
        rod.heat.set_value(1 / (1 + 2 * step))
        u = simulate(k, u / 8, guess=u)
    return u


def torch_device(torch, place):
    if place == "gpu" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    return "cuda" if place == "gpu" else "cpu"


def jax_device(jax, place):
    if place == "gpu" and jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    return jax.devices(place)[0]


@slow
@each_ceed
@each_place
def test_gradcheck(torch, ceed, place):
    device, rod = torch_device(torch, place), Rod(ceed)
    for model, inputs, values in (rod.solver, INPUTS, rod.values), *rod.others():
        tensors = [torch.tensor(value, requires_grad=True, device=device) for value in values]
        function = ceedpy.to_torch(model, inputs)
        assert function(*tensors).device.type == device
        assert torch.autograd.gradcheck(function, tensors, eps=1e-5, atol=1e-7, rtol=1e-5, nondet_tol=1e-10)


@slow
@each_ceed
@each_place
def test_check_grads(jax, ceed, place):
    from jax.test_util import check_grads

    device, rod = jax_device(jax, place), Rod(ceed)
    with jax.default_device(device):
        for model, inputs, values in (rod.solver, INPUTS, rod.values), *rod.others():
            for function in (plain := ceedpy.to_jax(model, inputs)), jax.jit(plain):
                assert function(*values).devices() == {device}
                check_grads(function, values, order=1, modes=["rev"], atol=1e-6, rtol=1e-6)


@slow
@each_ceed
@pytest.mark.parametrize(("place", "default"), [("cpu", "gpu"), ("gpu", "cpu")])
def test_jax_stays_on_the_device_that_an_argument_was_put_on(jax, ceed, place, default):
    V, device = Space(ceed, Mesh.box([2]), 2), jax_device(jax, place)
    J = ceedpy.to_jax(V.functional(lambda u, *, a=1.0: a * u**2), "a")
    both, u = jax.value_and_grad(lambda u: J(u, 3.0)), jax.device_put(np.full(V.size, 2.0), device)
    with jax.default_device(jax_device(jax, default)):
        for value, slope in both(u), jax.jit(both)(u), jax.vmap(both)(u[None]):
            assert value.devices() == slope.devices() == {device}
            assert (np.sum(value), np.sum(slope)) == pytest.approx((12, 12))


@slow
@on_cuda
@pytest.mark.parametrize("has_stream", [False, True])
def test_torch_on_a_stream_of_its_own_with_no_copy(torch, resource, monkeypatch, has_stream):
    """Each side has a long queue when the other takes an array."""
    device = torch_device(torch, "gpu")
    ours = torch.cuda.Stream() if has_stream else torch.cuda.default_stream()
    ceed = ceedpy.Ceed(resource, stream=ours.cuda_stream)
    V, memory = Space(ceed, Mesh.box([64, 64]), 2), type(Context.of(ceed).backend.memory)
    square = ceedpy.to_torch(V.form(lambda u, k: (k * u**2, 0), fields={"k": V.interpolate(0.0)}), "k")
    ones = torch.ones(V.size, dtype=torch.float64, device=device, requires_grad=True)
    square(ones, ones).sum().backward()
    for name in "copy", "copy_of", "upload", "download":
        monkeypatch.setattr(memory, name, lambda *_, name=name: pytest.fail(f"{name} was called"))
    for value, late in enumerate([theirs := torch.cuda.Stream(), ours] * 3, 1):
        torch.cuda.synchronize()
        with torch.cuda.stream(late):
            torch.cuda._sleep(10**8)
        with torch.cuda.stream(theirs):
            u, k = (torch.full_like(ones, number).requires_grad_() for number in (value, value + 1))
            total = square(u, k).sum()
            with torch.cuda.stream(late):
                torch.cuda._sleep(10**8)
            found = [total, *(slope.sum() for slope in torch.autograd.grad(value * total, [u, k]))]
            expected = [(value + 1) * value**2, 2 * (value + 1) * value**2, value**3]
            assert [number.item() for number in found] == pytest.approx(expected)


@slow
@on_cuda
@pytest.mark.parametrize("has_stream", [False, True])
def test_an_adjoint_solve_runs_on_the_caller_s_thread_and_behind_its_seed(torch, resource, monkeypatch, has_stream):
    """Only that thread would notice Ctrl-C."""
    device, threads, gradient = torch_device(torch, "gpu"), set(), Solver.gradient
    monkeypatch.setattr(Solver, "gradient", lambda *given: threads.add(threading.get_ident()) or gradient(*given))
    ours = torch.cuda.Stream() if has_stream else torch.cuda.default_stream()
    V = Space(ceedpy.Ceed(resource, stream=ours.cuda_stream), Mesh.box([64]), 2)
    simulate = ceedpy.to_torch(Solver(V.form(lambda du, k: (-1, k * du), fields={"k": 1.0}), {"all": 0.0}), "k")
    streams = ours, torch.cuda.Stream(), torch.cuda.Stream()
    for value, (forward, backward) in enumerate(itertools.product(streams, streams), 1):
        torch.cuda.synchronize()
        with torch.cuda.stream(forward):
            k = torch.full([V.size], value, dtype=torch.float64, device=device, requires_grad=True)
            later = 1 * simulate(1 * k)
            (total := (value**3 * later).max()).item()
            later.register_hook(lambda seed: torch.cuda._sleep(10**8) or 1 * seed)
        with torch.cuda.stream(backward):
            (slope,) = torch.autograd.grad(total, k)
            assert (total.item(), slope.sum().item()) == pytest.approx((value**2 / 8, -value / 8))
    assert threads == {threading.get_ident()}


@slow
@on_cuda
def test_tensors_that_are_strided_or_on_the_host_beside_others(torch, ceed):
    device, V = torch_device(torch, "gpu"), Space(ceed, Mesh.box([2]), 2, components=2)
    J = ceedpy.to_torch(V.functional(lambda u, k: k @ u**2, fields={"k": V.interpolate([0.0, 0.0])}), "k")
    u = torch.tensor([[2.0, 3.0]] * 5, dtype=torch.float64, device=device, requires_grad=True)
    k = torch.tensor([[1.0] * 5, [10.0] * 5], requires_grad=True)
    (value := J(u.T, k)).backward()
    assert (value.device.type, value.item()) == ("cuda", pytest.approx(94))
    assert [*u.grad.sum(0).tolist(), *k.grad.sum(1).tolist()] == pytest.approx([4, 60, 4, 9])
    with pytest.raises(CeedError, match="on meta, which is not this Ceed's"):
        J(u.T, k.to("meta"))


@slow
@on_cuda
def test_a_solver_keeps_its_recording_and_lets_go_of_the_tensors(torch, ceed, monkeypatch):
    device, record, recordings = torch_device(torch, "gpu"), GpuRuntime.record, []
    monkeypatch.setattr(GpuRuntime, "record", lambda *arguments: recordings.append(1) or record(*arguments))
    V = Space(ceedpy.Ceed(ceed.resource), Mesh.box([8] * 3), 4)
    F = V.form(lambda du, k: (-1, k * du), fields={"k": V.interpolate(1.0)}, geometry="recomputed")
    simulate = ceedpy.to_torch(Solver(F, {"all": 0.0}), "k")

    def total(k):
        """It is homogeneous of degree -1."""
        (slope,) = torch.autograd.grad(value := simulate(k.requires_grad_()).sum(), k)
        assert (slope * k).sum().item() == pytest.approx(-value.item())
        return value.item()

    before = torch.cuda.memory_allocated()
    k = torch.ones(V.size, dtype=torch.float64, device=device)
    first, count = total(k), len(recordings)
    assert total(k.detach().mul_(1.25)) == pytest.approx(first / 1.25)
    assert len(recordings) == count > 0
    assert total(1.2 * k.detach()) == pytest.approx(first / 1.5)  # at another address
    del k
    assert torch.cuda.memory_allocated() <= before


@slow
@each_ceed
def test_jax_maps_and_scans_on_a_gpu(jax, ceed):
    jax_device(jax, "gpu")
    V = Space(ceed, Mesh.box([64, 64]), 2)
    J, ones = ceedpy.to_jax(V.functional(lambda u: u**2)), jax.numpy.ones(V.size)

    def eighth_power(a):
        return jax.lax.scan(lambda a, _: (J(a * ones), None), a, length=3)[0]

    a = np.array([0.5, 1.0, 1.5])
    assert np.array(jax.jit(jax.vmap(jax.value_and_grad(eighth_power)))(a)) == pytest.approx(np.array([a**8, 8 * a**7]))


@slow
@on_cuda
@pytest.mark.parametrize("way", ["plain", "jit"])
def test_jax_is_in_order_with_our_stream_and_its_inputs_are_not_copied(jax, ceed, monkeypatch, way):
    """Each side has a long queue when the other takes an array."""
    jax_device(jax, "gpu")
    V, memory = Space(ceed, Mesh.box([64, 64]), 2), type(Context.of(ceed).backend.memory)
    square, busy = ceedpy.to_jax(V.form(lambda u: (u**2, 0))), ceed.Vector(2**26)
    busy.set_value(1)

    def total(value, matrix):
        late = (matrix @ matrix @ matrix @ matrix @ matrix)[0, 0] * len(matrix)  # 1
        return square(jax.numpy.full(V.size, value * late)).sum()

    both, matrix = jax.value_and_grad(total), jax.numpy.full((4096, 4096), 1 / 4096)
    both = jax.jit(both) if way == "jit" else both
    jax.block_until_ready(both(1.0, matrix))
    copies, copy = [], memory.copy
    monkeypatch.setattr(memory, "copy", lambda *arguments: copies.append(copy(*arguments)))
    monkeypatch.setattr(memory, "copy_of", lambda *_: pytest.fail("an input was copied"))
    for value, passes in enumerate([0, 300] * 2, 2):
        for _ in range(passes):
            busy.scale(1)
        assert np.array(both(float(value), matrix)) == pytest.approx([value**2, 2 * value])
    assert len(copies) == (4 * 2 if way == "jit" else 0)  # each pass's result, to XLA's buffer


@slow
def test_jax_on_a_platform_that_the_ceed_cannot_reach(jax, ref, monkeypatch):
    """The CPU plays that platform, so no GPU is needed."""
    from jax.test_util import check_grads

    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *arrays, cpu, default: default(*arrays))
    rod = Rod(ref)
    for model, inputs, values in (rod.solver, INPUTS, rod.values), *rod.others():
        function = ceedpy.to_jax(model, inputs)
        check_grads(jax.jit(function), values, order=1, modes=["rev"], atol=1e-6, rtol=1e-6)
        mapped = jax.vmap(function)(*(value[None] for value in values))
        assert np.array(mapped[0]) == pytest.approx(np.array(function(*values)))


@slow
@pytest.mark.parametrize("resource", ["/cpu/opencl"], indirect=True)
def test_a_device_that_dlpack_cannot_name(torch, resource):
    V = Space(ceedpy.Ceed(resource), Mesh.box([2]), 2)
    J = V.functional(lambda u, *, a=1.0: a * u**2)
    u, a = torch.ones(V.size, requires_grad=True), torch.tensor(3.0, requires_grad=True)
    ceedpy.to_torch(J, "a")(u, a).backward()
    assert (u.grad.sum(), a.grad) == pytest.approx((6, 1))


@slow
def test_torch_gives_the_solver_s_values_and_leaves_it_as_it_was(torch, ref):
    rod = Rod(ref)
    before = np.array(rod.solver.solve())
    k = torch.full([rod.V.size], 2.0, requires_grad=True)  # in float32
    u = ceedpy.to_torch(rod.solver, ["k", "nu"])(k, 3)
    ceedpy.to_torch(rod.J)(u).backward()
    assert np.array(rod.solver.solve()) == pytest.approx(before, abs=1e-11)
    rod.k.set_value(2)
    rod.solver.parameters["nu"] = 3
    assert u.detach().numpy() == pytest.approx(np.array(expected := rod.solver.solve()), abs=1e-11)
    J = rod.V.functional(lambda u: np.sin(0.5 * u))
    assert k.grad.numpy() == pytest.approx(np.array(rod.solver.gradient(J, expected, "k")["k"]), rel=1e-6)


@slow
def test_a_chain_in_torch(torch, ref):
    rod = Rod(ref)
    k = torch.tensor(rod.values[0], requires_grad=True)
    assert torch.autograd.gradcheck(lambda k: steps(rod, ceedpy.to_torch, k), [k], eps=1e-5, atol=1e-7, fast_mode=True)
    steps(rod, ceedpy.to_torch, k).sum().backward()
    assert torch.func.grad(lambda k: steps(rod, ceedpy.to_torch, k).sum())(k).detach() == pytest.approx(k.grad)


@slow
@each_ceed
@each_place
def test_a_first_call_inside_torch_compile(torch, ceed, place):
    V, graphs = Space(ceed, Mesh.box([4, 4]), 2), []
    simulate = ceedpy.to_torch(Solver(V.form(lambda du, k: (-1, k * du), fields={"k": 1.0}), {"all": 0.0}), "k")
    J = ceedpy.to_torch(V.functional(lambda u: u**2))

    @torch.compile(backend=lambda graph, _: graphs.append(graph) or graph)
    def step(k):
        (value := J(simulate(2 * k))).backward()
        return value

    k = torch.ones(V.size, dtype=torch.float64, device=torch_device(torch, place), requires_grad=True)
    value = step(k).item()
    assert k.grad.sum().item() == pytest.approx(-2 * value) != 0  # it is homogeneous of degree -2
    assert len(graphs) == 1  # the caller's product, and nothing of ours


@slow
def test_backward_passes_that_share_a_graph_keep_their_seeds(torch, ref):
    """The second begins and ends while the first is on its way to the solver."""
    rod, slopes = Rod(ref), []
    u = ceedpy.to_torch(rod.solver, "k")(k := torch.tensor(rod.values[0], requires_grad=True))
    expected = torch.autograd.grad(u, k, torch.ones_like(u), retain_graph=True)[0]

    def pull_back(factor):
        slopes.append(torch.autograd.grad(u, k, torch.full_like(u, factor), retain_graph=True)[0] / factor)

    once = u.grad_fn.register_hook(lambda *_: once.remove() or pull_back(3))
    pull_back(2)
    assert torch.stack(slopes) == pytest.approx(torch.stack([expected, expected]))


@slow
def test_a_chain_a_scan_and_a_map_in_jax(jax, ref):
    from jax.test_util import check_grads

    rod = Rod(ref)
    k, simulate = jax.numpy.asarray(rod.values[0]), ceedpy.to_jax(rod.solver, ["k", "rhs"])

    def scanned(k):
        return jax.lax.scan(lambda u, _: (simulate(k, u / 8, guess=u), None), 0 * k, length=2)[0].sum()

    for function in (chain := lambda k: steps(rod, ceedpy.to_jax, k)), jax.jit(chain), scanned:
        check_grads(function, [k], order=1, modes=["rev"], atol=1e-6, rtol=1e-6)
    slope, batch = jax.grad(lambda k: simulate(k, np.zeros(len(k))).sum()), jax.numpy.stack([k, 2 * k])
    expected = np.array([slope(row) for row in batch])
    for mapped in jax.vmap(slope), jax.jit(jax.vmap(slope)):
        assert np.array(mapped(batch)) == pytest.approx(expected)
    assert np.array(jax.jacrev(simulate)(k, 0 * k)).sum(0) == pytest.approx(expected[0])


@slow
@pytest.mark.parametrize("way", ["torch", "jax", "jit"])
def test_a_backward_pass_renews_nothing(request, ref, monkeypatch, way):
    from ceedpy.solvers.scales import RowScales

    V, updates, update = Space(ref, Mesh.box([4]), 2), [], RowScales.update
    monkeypatch.setattr(RowScales, "update", lambda self: updates.append(update(self)))
    solver = Solver(V.form(lambda du, k, c: (-1, k * c * du), fields={"k": 1.0, "c": 2.0}), {"all": 0.0})
    if way == "torch":
        k = request.getfixturevalue("torch").ones(V.size, requires_grad=True)
        ceedpy.to_torch(solver, "k")(k).sum().backward()
    else:
        jax = request.getfixturevalue("jax")
        slope = jax.grad(lambda k: ceedpy.to_jax(solver, "k")(k).sum())
        (jax.jit(slope) if way == "jit" else slope)(np.ones(V.size)).block_until_ready()
    assert len(updates) == 1


@slow
def test_what_torch_cannot_do(torch, ref):
    rod = Rod(ref)
    simulate, k = ceedpy.to_torch(rod.solver, "k"), torch.tensor(rod.values[0], requires_grad=True)
    for attempt, message in [
        (lambda: torch.autograd.functional.hessian(lambda k: simulate(k).sum(), k), "neither second derivatives"),
        (lambda: torch.func.jvp(simulate, (k,), (k,)), "nor forward mode"),
        (lambda: simulate(k, k), r"one argument for each of \['k'\]"),
        (lambda: simulate(k[1:]), r"'k' must have shape \(5,\), not \(4,\)"),
        (lambda: simulate(k, guess=k[1:]), "the guess must have shape"),
        (lambda: simulate(k + 1j), "must be real"),
        (lambda: ceedpy.to_torch(rod.F)(k, guess=k), "only the function of a Solver"),
        (lambda: ceedpy.to_torch(rod.solver, "x"), "a mesh never changes"),
        (lambda: ceedpy.to_torch(rod.solver, ["k", "k"]), "a name twice"),
        (lambda: ceedpy.to_torch(rod.solver, "kappa"), "cannot differentiate by 'kappa'"),
        (lambda: ceedpy.to_torch(Space(ref, rod.V.mesh, dtype=complex).functional(lambda u: abs(u))), "complex space"),
        (lambda: ceedpy.to_torch(rod.V), "expected a Solver"),
        (lambda: simulate(k * np.nan), "not finite"),
    ]:
        with pytest.raises(CeedError, match=message):
            attempt()
    assert np.array(rod.k) == pytest.approx(1)


@slow
def test_what_jax_cannot_do(jax, ref):
    rod = Rod(ref)
    simulate, k = ceedpy.to_jax(rod.solver, "k"), rod.values[0]
    slope = jax.grad(lambda k: simulate(k).sum())
    for attempt in jax.jacfwd(slope), jax.grad(lambda k: slope(k).sum()), jax.jit(jax.jacrev(slope)):
        with pytest.raises(CeedError, match="neither second derivatives"):
            attempt(k)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jvp(simulate, (k,), (k,))
    with pytest.raises(jax.errors.JaxRuntimeError, match="not finite"):
        jax.jit(simulate)(k * np.nan).block_until_ready()
    jax.config.update("jax_enable_x64", False)
    with pytest.raises(CeedError, match="jax_enable_x64"):
        simulate(k)
    V = Space(ceedpy.Ceed("/cpu/ref", dtype="float32"), rod.V.mesh, 2)
    assert jax.jit(jax.grad(ceedpy.to_jax(V.functional(lambda u: u))))(k).sum() == pytest.approx(1, rel=1e-6)


def test_importing_ceedpy_loads_neither():
    code = "import ceedpy, sys; sys.exit('torch' in sys.modules or 'jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


@pytest.mark.parametrize("package", ["torch", "jax"])
def test_the_wrappers_say_what_to_install(ref, monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(CeedError, match=rf"pip install 'ceedpy\[{package}\]'"):
        getattr(ceedpy, f"to_{package}")(Rod(ref).solver)

"""A gradient by a field against one linear solve, in time and memory, and what the adapters add."""

import importlib.util
import itertools
import os
import sys
import time
from functools import partial
from statistics import median

import numpy as np
from common import ceedpy, command_line, peak_bytes, require_close, start, verdict


def memory(ceed):
    """The most so far: in CuPy's pool on CUDA, and otherwise on the host."""
    return sys.modules["cupy"].get_default_memory_pool().total_bytes() if ceed.resource == "/gpu/cuda" else peak_bytes()


def timings(ceed, rounds, *functions):
    """Medians. The functions take turns, after a first turn that compiles. A timed call follows one of the same
    function, so that none pays for a recording that another has displaced."""
    seconds = []
    for function in itertools.chain.from_iterable([functions] * (rounds + 1)):
        function()
        ceed.synchronize()
        begun = time.perf_counter()
        function()
        ceed.synchronize()
        seconds.append(time.perf_counter() - begun)
    return [median(seconds[number :: len(functions)][1:]) for number in range(len(functions))]


def problem(ceed, side, degree):
    V = ceedpy.Space(ceed, ceedpy.Mesh.box([side] * 3), degree)
    k = V.interpolate(lambda x: 1 + x[0] * x[1])
    solver = ceedpy.Solver(V.form(lambda du, k: (-1, k * du), fields={"k": k}), {"all": 0.0})
    return k, solver, V.functional(lambda u: u**2)


def with_torch(solver, is_on_gpu):
    import torch

    simulate = ceedpy.to_torch(solver, "k")

    def gradient(k):
        u = simulate(k.requires_grad_())
        return torch.autograd.grad(u, k, u)[0]

    return gradient, partial(torch.tensor, device="cuda" if is_on_gpu else "cpu"), lambda result: result.cpu()


def with_jax(solver, is_on_gpu):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    jax.config.update("jax_enable_x64", True)
    simulate, device = ceedpy.to_jax(solver, "k"), jax.devices("gpu" if is_on_gpu else "cpu")[0]
    gradient = jax.jit(jax.grad(lambda k: (simulate(k) ** 2).sum() / 2))
    return lambda k: gradient(k).block_until_ready(), partial(jax.device_put, device=device), np.asarray


def main():
    options, ceed = start(command_line(__doc__, resource="auto", dofs=None, degree=[4], rounds=5), dofs_on_host=1e6)
    degree = options.degree[0]
    _, solver, J = problem(ceed, 8, degree)
    solver.gradient(J, solver.solve(), "k")  # the compilers' memory is no part of either
    before = memory(ceed)
    k, solver, J = problem(ceed, max(round(options.dofs ** (1 / 3) / degree), 2), degree)
    u, solving = solver.solve(), memory(ceed) - before
    print(f"{len(k):,} unknowns, {sum(step.iterations for step in solver.history)} iterations")
    slope = solver.gradient(J, u, "k")["k"].dot(k)
    require_close("the derivative along k", slope, -2 * J(u), 1e-7)  # J is homogeneous of degree -2
    print(f"{sum(step.iterations for step in solver.history)} iterations for the adjoint")
    if solving:
        verdict("memory with a gradient over that of a solve", (memory(ceed) - before) / solving, most=1.5)
    solve, gradient = timings(ceed, options.rounds, solver.solve, lambda: solver.gradient(J, u, "k"))
    verdict(f"a gradient over a solve's {1e3 * solve:.0f} ms", gradient / solve, most=1.3)

    def plain():
        k.scale(1)  # an optimiser brings a new field each time
        u = solver.solve()
        return solver.gradient(u, u, "k")["k"]

    for package, adapter in ("torch", with_torch), ("jax", with_jax):
        if not importlib.util.find_spec(package):
            print(f"to_{package} is skipped: {package} is not installed")
            continue
        wrapped, to_device, to_host = adapter(solver, ceed.resource in ("/gpu/cuda", "/gpu/hip"))
        arrays = [to_device(np.array(k)) for _ in range(3)]
        require_close(f"the gradient through {package}", to_host(wrapped(arrays[0])), plain(), 1e-7)
        moving = map(wrapped, itertools.cycle(arrays[1:]))
        ours, *theirs = timings(ceed, options.rounds, plain, partial(wrapped, arrays[0]), partial(next, moving))
        print(f"a solve and a gradient through to_{package}, over the plain calls' {1e3 * ours:.0f} ms")
        cases = ["with the field in the same array each time", "with the field in another array each time"]
        for case, seconds in zip(cases, theirs):
            verdict(f"  {case}", seconds / ours, most=1.05)


if __name__ == "__main__":
    main()

"""An explicit step of the wave equation by `evolve`, against the applications of F in it."""

import itertools
import statistics

import numpy as np
from common import command_line, require_close, start, verdict

import ceedpy
from ceedpy.bakeoff.timing import batch_seconds

STAGES = {"ssprk3": 3, "rk4": 4}
FREQUENCY = np.sqrt(3) * np.pi


def shape(x):
    return np.cos(np.pi * x).prod(axis=0)


# Each gives M, F, and the standing wave at a time.


def second_order(ceed, mesh, degree):
    """Here u' = v is nodal, so a step sends only v's equation through the cells."""
    V = ceedpy.Space(ceed, mesh, degree)
    W = ceedpy.Mixed(u=V, v=V)
    M = W.form(lambda u, v: {"u": (u, 0), "v": (v, 0)}, quadrature="lobatto")
    F = W.form(lambda du, v: {"u": (-v, 0), "v": (0, du)}, quadrature="lobatto")
    mode = np.asarray(V.interpolate(shape))
    return M, F, lambda t: np.concatenate([np.cos(FREQUENCY * t) * mode, -FREQUENCY * np.sin(FREQUENCY * t) * mode])


def first_order(ceed, mesh, degree):
    """Both equations have derivatives, so a step applies all of F."""
    W = ceedpy.Mixed(p=ceedpy.Space(ceed, mesh, degree), u=ceedpy.Space(ceed, mesh, degree, 3))
    M = W.form(lambda p, u: {"p": (p, 0), "u": (u, 0)}, quadrature="lobatto")
    F = W.form(lambda dp, u: {"p": (0, -u), "u": (dp, 0)}, quadrature="lobatto")
    x = np.pi * W["p"].nodes
    mode, flow = (
        shape(x / np.pi),
        np.concatenate([np.sin(x[d]) * np.cos(x[d - 1]) * np.cos(x[d - 2]) for d in range(3)]),
    )
    return M, F, lambda t: np.concatenate([np.cos(FREQUENCY * t) * mode, np.sin(FREQUENCY * t) / np.sqrt(3) * flow])


SYSTEMS = {"second-order": (second_order, 2), "first-order": (first_order, 4)}
"""With the unknowns at a node."""


def measure(ceed, name, degree, method, options):
    system, components = SYSTEMS[name]
    side = max(round(((options.dofs / components) ** (1 / 3) - 1) / degree), 1)
    (M, F, standing_wave), dt = system(ceed, ceedpy.Mesh.box((side,) * 3), degree), 0.2 / (side * degree**2)
    steps = ceedpy.evolve(M, F, first := standing_wave(0), end=1e6 * dt, dt=dt, method=method)
    t, w = next(steps)
    F.apply(w, force := ceed.Vector(len(w)))

    def step():
        nonlocal t, w
        for t, w in itertools.islice(steps, options.steps):  # noqa: B007
            pass

    def apply():
        for _ in range(options.steps * STAGES[method]):
            F.apply(w, force)

    rounds = [[batch_seconds(call, ceed.synchronize) for call in (step, apply)] for _ in range(options.rounds)]
    require_close("the wave's change", np.asarray(w) - first, standing_wave(t) - first, 1e-2)
    milliseconds = 1e3 * statistics.median(own for own, _ in rounds) / options.steps
    what = f"{name}, {method} at degree {degree}, {len(w):,} unknowns, {milliseconds:.3f} ms a step"
    verdict(what, statistics.median(own / applied for own, applied in rounds), most=1.5)


def main():
    parser = command_line(__doc__, resource="auto", dofs=None, degree=[4], rounds=3)
    parser.add_argument("--steps", type=int, default=32, help="in each timing")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    options, ceed = start(parser, dofs_on_host=5e5)
    for name, degree, method in itertools.product(options.systems, options.degree, STAGES):
        measure(ceed, name, degree, method, options)


if __name__ == "__main__":
    main()

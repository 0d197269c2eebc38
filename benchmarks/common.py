"""What the benchmarks share. Importing it puts this checkout's ceedpy on the path."""

import argparse
import importlib
import multiprocessing
import os
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import ceedpy  # noqa: E402
from ceedpy.bakeoff import Case, Problem, cube  # noqa: E402

YARDSTICK = ROOT.parent / "shared" / "yardstick"
WORKERS = min(16, os.cpu_count())


def digits(text):
    return [int(digit) for digit in text]


_OPTIONS = {
    "resource": {"help": "ceedpy's"},
    "dofs": {"type": float, "help": "unknowns; None goes by the device"},
    "degree": {"type": int, "nargs": "+", "help": "of the elements"},
    "problems": {"type": digits, "help": "one digit for each"},
    "degrees": {"type": digits, "help": "one digit for each"},
    "rounds": {"type": int, "help": "timings to take the median of"},
    "workers": {"type": int, "help": "to compile ahead; 0 for none"},
    "yardstick": {"type": Path, "help": "its folder"},
}


def command_line(description, **defaults):
    """A parser with those of the usual options that are given a default."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    for name, default in defaults.items():
        parser.add_argument(f"--{name}", default=default, **_OPTIONS[name])
    return parser


def start(parser, dofs_on_host=None, dofs_on_gpu=1e7):
    """The options and their Ceed, which is announced. The sizes stand where --dofs is not given."""
    options = parser.parse_args()
    ceed = open_ceed(options.resource)
    if dofs_on_host and not options.dofs:
        options.dofs = dofs_on_gpu if ceed.get_preferred_memtype() == ceedpy.MEM_DEVICE else dofs_on_host
    print(f"{ceed.resource} on {ceed.device}, {ceed.dtype}", flush=True)
    return options, ceed


def open_ceed(resource):
    """The Ceed, or a skip if this machine lacks the backend."""
    try:
        return ceedpy.Ceed(resource)
    except ceedpy.BackendUnavailableError as error:
        skip(str(error))


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(0)


def compile_ahead(workers, function, *arguments):
    """Fill the disk caches, by mapping `function` in other processes."""
    if workers:
        begun = time.perf_counter()
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(function, *arguments))
        print(f"compiled in {time.perf_counter() - begun:.0f} s")


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def bakeoff(ceed, cell, dofs=1e7):
    """A cell is a problem's digit, the degree's, and r to recompute the geometry."""
    return Problem(
        ceed, Case.near(int(cell[0]), int(cell[1]), dofs), "recomputed" if "r" in cell else "stored"
    ).operator


def rough_vector(ceed, size):
    """The yardstick's input: reproducible, and with nothing smooth about it."""
    vector = ceed.Vector(size)
    vector.set_array(np.arange(size, dtype=np.int64) * 2654435761 % 1000003 / 1000003 - 0.5)
    return vector


def application(ceed, operator):
    """A call that applies the operator to the rough vector, and the Vector that it writes."""
    rows, columns = operator.shape
    u, v = rough_vector(ceed, columns), ceed.Vector(rows)
    return lambda: operator.apply(u, v), v


def require_close(what, found, expected, tolerance=1e-9):
    """Stop at a wrong answer, whose timing would mean nothing."""
    error = np.linalg.norm(np.asarray(found) - np.asarray(expected)) / np.linalg.norm(np.asarray(expected))
    if not error <= tolerance:
        sys.exit(f"WRONG: {what} has a relative error of {error:.1e}")


def require_exact_energy(problem):
    """With x in each component, u·Au is the integral of x² or of |∇x|², whatever the warp. Needs degree 2 or more."""
    case, ceed = problem.case, problem.ceed
    within = (ceed.lobatto_quadrature(case.P)[0][:-1] + 1) / 2
    ticks = np.append(np.arange(case.side)[:, None] + within, case.side)
    x = cube.vertices(case.side)[0].reshape([case.side + 1] * 3)
    hats = np.maximum(0, 1 - abs(ticks[:, None] - np.arange(case.side + 1)))
    for _ in range(3):
        x = np.tensordot(x, hats, (0, 1))
    u = ceed.Vector(case.dofs)
    u.set_array(np.tile(x.ravel(), case.components))
    require_close(
        f"the energy of x in {case}", u.dot(problem.operator @ u), case.components / (3 if case.is_mass else 1)
    )


def verdict(what, value, *, least=None, most=None, unit=""):
    shown = value if isinstance(value, int) else f"{value:.3f}"
    line = f"{what}: {shown}{unit}"
    if (least, most) != (None, None):
        met, target = (value >= least, f">= {least}") if most is None else (value <= most, f"<= {most}")
        line += f"  (target {target}{unit}: {'met' if met else 'MISSED'})"
    print(line, flush=True)


def yardstick_module(folder, name):
    if not (folder / f"{name}.py").is_file():
        skip(f"no yardstick in {folder}; name its folder with --yardstick")
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
        sys.dont_write_bytecode = True  # the folder is not ours
    return importlib.import_module(name)

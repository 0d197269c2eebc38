"""Default kernels against those that the option `tune` finds, on the physics in laws.py."""

import gc
import time
import warnings
from statistics import geometric_mean

import numpy as np
from common import ceedpy, command_line, require_close, rough_vector, start, verdict
from laws import LAWS, problem

from ceedpy.bakeoff.timing import median_seconds

CASES = {
    "fitted": "euler:2 euler:3 euler:4 neo-hookean:2 neo-hookean:3 neo-hookean:2:j neo-hookean:4:j neo-hookean:2:js "
    "elasticity:2 elasticity:4 elasticity:2:s diffusion:2 diffusion:4 diffusion:4:j navier-stokes:2 navier-stokes:3:j "
    "plasticity:2 plasticity:2:j "
    "viscous-gas:2 viscous-gas:3 mooney-rivlin:3 mooney-rivlin:2:j mooney-rivlin:3:js flame:2 flame:4:j "
    "stokes:2 stokes:4 transport:2 transport:4 shallow-water:2 shallow-water:4 plane-strain:2 plane-diffusion:6 "
    "plane-flow:3:j soap-film:2 soap-film:4:j phase-field:3 phase-field:2:j phase-field:4:j spots:3 spots:5:j",
    "unseen": "soil:2 soil:4:j chemotaxis:3 chemotaxis:4:j hot-solid:2 hot-solid:3:j burgers:4 "
    "burgers:2:js glacier:2 glacier:3:j sound:2 sound:4 ions:3 ions:5:j",
}
"""The generator's defaults come from timings of the first kinds alone. A kind that they are fitted to moves there."""


def application(resource, case, dofs, **options):
    """A call, the Vector that it writes, and its Ceed."""
    name, degree, flags = f"{case}:".split(":")[:3]
    is_level = "s" in flags
    ceed = ceedpy.Ceed(resource, dtype="float32" if is_level else "float64", **options)
    F, u = problem(ceed, LAWS[name], int(degree), dofs, int(degree) + 1 if is_level else None)
    operator, u = (F.jacobian(u), rough_vector(ceed, len(u))) if "j" in flags else (F, u)
    v = operator @ u
    return lambda: operator.apply(u, v), v, ceed


def measure(resource, case, dofs):
    """Default ÷ tuned. The default is checked against NumPy on a small mesh, and the tuned kernel against it."""
    found, expected = (application(each, case, 500)[1] for each in (resource, "/cpu/ref"))
    tolerance = 1e-9 if found.dtype == np.float64 else 1e-3
    require_close(f"the default kernel of {case}", found, expected, tolerance)
    default, expected, ceed = application(resource, case, dofs)
    begun = time.perf_counter()
    tuned, found, other = application(resource, case, dofs, tune=True)
    searched = time.perf_counter() - begun
    require_close(f"the tuned kernel of {case}", found, expected, tolerance)
    before, after = median_seconds([default, tuned], lambda: (ceed.synchronize(), other.synchronize()))
    rates = f"{len(found) / before / 1e9:9.3f}{len(found) / after / 1e9:9.3f}"
    print(f"{case:22}{rates}{after / before:7.2f}{searched:12.1f}", flush=True)
    return after / before


def main():
    parser = command_line(__doc__, resource="/gpu/cuda", dofs=4e6)
    parser.add_argument("--group", choices=CASES, help="only that one")
    parser.add_argument(
        "--cases",
        nargs="+",
        help="LAW:DEGREE, then :j for the Jacobian, :s for a multigrid level's float32 and points, or :js",
    )
    options, _ = start(parser)
    warnings.filterwarnings("error", ".*untuned")  # or the ratio would be 1
    print(f"{'10^9 unknowns/s':22}{'default':>9}{'tuned':>9}{'ratio':>7}{'set-up, s':>12}")
    groups = {name: text.split() for name, text in CASES.items() if options.group in (name, None)}
    for name, cases in ({"chosen": options.cases} if options.cases else groups).items():
        ratios = []
        for case in cases:
            ratios.append(measure(options.resource, case, options.dofs))
            gc.collect()
        verdict(f"{name} physics, geometric mean of default ÷ tuned", geometric_mean(ratios), least=0.95)
        verdict(f"{name} physics, least default ÷ tuned", min(ratios), least=0.85)


if __name__ == "__main__":
    main()

"""Other backends against /gpu/cuda or another baseline, in one run: BP1, 3 and 5 at degrees 2, 4 and 7."""

import gc
import time
from dataclasses import replace
from statistics import geometric_mean

from common import WORKERS, application, command_line, compile_ahead, open_ceed, require_close, verdict

from ceedpy import Ceed
from ceedpy.bakeoff import Case, Problem
from ceedpy.bakeoff.timing import median_seconds


def target(ceed, baseline):
    """Only these backends have one, and only against CUDA."""
    targets = {"/gpu/hip": 0.93, "/gpu/opencl": 0.8, "/gpu/occa/cuda": 0.8}
    return targets.get(ceed.resource) if baseline.resource == "/gpu/cuda" else None


def warm(resource, case):
    """Fill the disk caches. No kernel depends on the size of the mesh."""
    ceed = Ceed(resource)
    call, v = application(ceed, Problem(ceed, replace(case, side=3)).operator)
    call()
    v.norm()


def measure(ceeds, case, rounds):
    """Each one's rate. They take turns, and must agree with the first."""
    calls, results = zip(*(application(ceed, Problem(ceed, case).operator) for ceed in ceeds))
    turns = [[median_seconds([call], c.synchronize, 1)[0] for c, call in zip(ceeds, calls)] for _ in range(rounds)]
    for ceed, v in zip(ceeds[1:], results[1:]):
        require_close(f"the norm of {case} on {ceed.resource}", v.norm(), results[0].norm())
    return [case.dofs / sorted(seconds)[rounds // 2] for seconds in zip(*turns)]


def main():
    parser = command_line(__doc__, problems="135", degrees="247", dofs=1e7, rounds=5, workers=WORKERS)
    parser.add_argument("resources", nargs="+", help="such as /gpu/hip, /gpu/opencl and /gpu/occa/cuda")
    parser.add_argument("--baseline", default="/gpu/cuda", help="what they are compared with")
    options = parser.parse_args()
    names, start = [options.baseline, *options.resources], time.perf_counter()
    ceeds = [open_ceed(name) for name in names]
    cases = [Case.near(number, degree, options.dofs) for number in options.problems for degree in options.degrees]
    compile_ahead(options.workers, warm, *zip(*((name, case) for case in cases for name in names)))

    for name, ceed in zip(names, ceeds):
        print(f"{name}: {ceed.device}")
    print(f"\n{'GDoF/s (ratio)':16}" + "".join(f"{name:>{len(name) + 8}}" for name in names))
    ratios = []
    for case in cases:
        rates = measure(ceeds, case, options.rounds)
        gc.collect()
        ratios.append([rate / rates[0] for rate in rates])
        cells = (f"{rate / 1e9:.3f} ({ratio:.2f})" for rate, ratio in zip(rates, ratios[-1]))
        row = "".join(f"{cell:>{len(name) + 8}}" for name, cell in zip(names, cells))
        print(f"{f'BP{case.number} p={case.degree}':16}{row}", flush=True)
    print(f"every norm agrees with {names[0]}'s; {time.perf_counter() - start:.0f} s in all")
    for name, ceed, column in list(zip(names, ceeds, zip(*ratios)))[1:]:
        verdict(f"{name} over {names[0]}, geometric mean", geometric_mean(column), least=target(ceed, ceeds[0]))


if __name__ == "__main__":
    main()

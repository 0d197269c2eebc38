"""QFunctions written as a user might, against the gallery's, on the same factors."""

import argparse
from statistics import geometric_mean

import numpy as np
from common import application, ceedpy, open_ceed, require_close, verdict

from ceedpy.bakeoff import Case, Problem
from ceedpy.bakeoff.timing import median_seconds


def mass(u, volume, *, density=1.0):
    return density * volume * u


def diffusion(du, factors, *, kappa=1.0):
    xx, yy, zz, yz, xz, xy = factors
    return kappa * (np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ du)


def user_qfunction(ceed, case):
    if case.is_mass:
        function, prefix, size, mode = mass, "", case.components, ceedpy.EVAL_INTERP
    else:
        function, prefix, size, mode = diffusion, "d", (3, case.components), ceedpy.EVAL_GRAD
    qf = ceed.QFunction(function)
    qf.add_input(prefix + "u", size, mode)
    qf.add_input("qdata", case.factors, ceedpy.EVAL_NONE)
    qf.add_output(prefix + "v", size, mode)
    return qf


def compare(ceed, case):
    problem = Problem(ceed, case)
    gallery, expected = application(ceed, problem.operator)
    user, v = application(ceed, problem.operator_from(user_qfunction(ceed, case)))
    gallery_rate, user_rate = (case.dofs / 1e9 / s for s in median_seconds([gallery, user], ceed.synchronize, 11))
    require_close(f"the user's {case}, against the gallery's,", v, expected)
    print(f"BP{case.number} p={case.degree:<10}{gallery_rate:#10.4g}{user_rate:#10.4g}{user_rate / gallery_rate:7.2f}")
    return user_rate / gallery_rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dofs", type=float, help="default: 1e7 on a GPU, 2e6 on a CPU")
    parser.add_argument("--degree", type=int, default=4)
    parser.add_argument("--resource", default="auto")
    options = parser.parse_args()
    ceed = open_ceed(options.resource)
    dofs = options.dofs or (1e7 if ceed.get_preferred_memtype() == ceedpy.MEM_DEVICE else 2e6)
    print(f"{ceed.resource} on {ceed.device}; the user's functions each have one more, run-time, coefficient")
    print("10^9 unknowns/s    gallery      user  ratio")
    ratios = [compare(ceed, Case.near(number, options.degree, dofs)) for number in range(1, 7)]
    print("every result agrees with the gallery's")
    verdict("geometric mean, user / gallery", geometric_mean(ratios), least=0.95)


if __name__ == "__main__":
    main()

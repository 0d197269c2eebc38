"""BP3 with its physics in C, against the same physics traced from Python."""

import argparse
from pathlib import Path

from common import application, ceedpy, open_ceed, require_close, verdict
from user_qfunction import user_qfunction

from ceedpy.bakeoff import Case, Problem
from ceedpy.bakeoff.timing import median_seconds


def c_qfunction(ceed):
    qf, context = (
        ceed.QFunction(1, None, f"{Path(__file__).with_name('diffusion.h')}:diffusion"),
        ceed.QFunctionContext(),
    )
    qf.add_input("du", 3, ceedpy.EVAL_GRAD)
    qf.add_input("qdata", 6, ceedpy.EVAL_NONE)
    qf.add_output("dv", 3, ceedpy.EVAL_GRAD)
    context.set_data([1.0])
    qf.set_context(context)
    return qf


def compare(ceed, case):
    problem = Problem(ceed, case)
    traced, expected = application(ceed, problem.operator_from(user_qfunction(ceed, case)))
    in_c, v = application(ceed, problem.operator_from(c_qfunction(ceed)))
    traced_rate, c_rate = (case.dofs / 1e9 / s for s in median_seconds([traced, in_c], ceed.synchronize, 21))
    require_close(f"{case} in C, against the traced one,", v, expected)
    print(f"BP3 p={case.degree:<10}{traced_rate:#10.4g}{c_rate:#10.4g}{c_rate / traced_rate:7.2f}", flush=True)
    return c_rate / traced_rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dofs", type=float, help="default: 1e7 on a GPU, 1e6 on a CPU")
    parser.add_argument("--degree", type=int, nargs="+", default=[2, 4, 7])
    parser.add_argument("--resource", default="auto")
    options = parser.parse_args()
    ceed = open_ceed(options.resource)
    dofs = options.dofs or (1e7 if ceed.get_preferred_memtype() == ceedpy.MEM_DEVICE else 1e6)
    print(f"{ceed.resource} on {ceed.device}")
    print("10^9 unknowns/s     traced         C  ratio")
    ratios = [compare(ceed, Case.near(3, degree, dofs)) for degree in options.degree]
    print("every result agrees with the traced one")
    verdict("least ratio, C / traced", min(ratios), least=0.8)


if __name__ == "__main__":
    main()

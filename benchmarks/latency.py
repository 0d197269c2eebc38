"""The time of one `op.apply` on a small mesh: BP1, 3 and 5 at degree 4, over 1,000 calls and one synchronisation."""

import argparse
import statistics

from common import application, open_ceed, require_close, verdict

from ceedpy.bakeoff import Case, Problem
from ceedpy.bakeoff.timing import batch_seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dofs", type=float, default=91_000)
    parser.add_argument("--resource", default="/gpu/cuda")
    options = parser.parse_args()
    ceed, reference = open_ceed(options.resource), open_ceed("/cpu/ref")
    print(f"{ceed.resource} on {ceed.device}; the target is for an H100")
    for number in 1, 3, 5:
        case = Case.near(number, 4, options.dofs)
        (call, v), (oracle, expected) = (application(c, Problem(c, case).operator) for c in (ceed, reference))
        oracle()
        call()
        seconds = statistics.median(batch_seconds(call, ceed.synchronize, 1000) for _ in range(5))
        require_close(f"{case}, against /cpu/ref,", v, expected)
        verdict(case, seconds * 1e6, most=30, unit=" µs")
    print("every result agrees with /cpu/ref")


if __name__ == "__main__":
    main()

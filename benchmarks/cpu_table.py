"""One CPU thread against the stored yardstick: BP1, 3 and 5 at degrees 1 to 8."""

import cells
import numpy as np
from common import application, open_ceed, require_close, yardstick_module

from ceedpy.bakeoff import Problem
from ceedpy.bakeoff.timing import median_seconds


def measure(ceed, case, options):
    their_problem = yardstick_module(options.yardstick, "problem").Problem(case.number, case.degree, options.dofs)
    theirs, expected = yardstick_module(options.yardstick, "cpu").build(their_problem)
    ours, v = application(ceed, Problem(ceed, case).operator)
    seconds = median_seconds([ours, theirs], ceed.synchronize, options.rounds)
    require_close(f"{case}, against the yardstick,", v, expected)
    libceed = cells.run_libceed(options, case, np.linalg.norm(expected)) if options.libceed else None
    return cells.Cell(case, case.dofs / seconds[0], case.dofs / seconds[1], libceed)


def main():
    peers = ["/cpu/self/avx/blocked", "/cpu/self/opt/blocked"]
    parser = cells.parser(__doc__, "/cpu/self:threads=1", "135", 2e6, peers)
    parser.add_argument("--rounds", type=int, default=11, help="turns that each side takes")
    options = parser.parse_args()
    yardstick_module(options.yardstick, "cpu")
    ceed, table = open_ceed(options.resource), []
    cells.print_heading(ceed, f"run here, best of {options.libceed_resources}" if options.libceed else "not run")
    for case in cells.chosen_cases(options):
        table.append(measure(ceed, case, options))
        cells.print_cell(table[-1])
    print("every result agrees with the yardstick's")
    cells.print_summary(table, "yardstick", mean_target=0.85, cell_target=0.7)
    cells.print_summary(table, "libceed")


if __name__ == "__main__":
    main()

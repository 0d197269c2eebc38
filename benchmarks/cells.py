"""What the two tables against the yardstick share: choosing cells, libCEED's figures, and printing."""

import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import geometric_mean

from common import YARDSTICK, command_line, digits, require_close, verdict

from ceedpy.bakeoff import Case


@dataclass
class Cell:
    """Rates are unknowns per second."""

    case: Case
    ceedpy: float
    yardstick: float | None
    libceed: float | None
    auto: float | None = None
    """ceedpy with the geometry of its own choice, where that is not the stored one."""

    @property
    def name(self):
        return f"BP{self.case.number} p={self.case.degree}"


def parser(description, libceed_resources, **defaults):
    parser = command_line(description, problems="123456", degrees="12345678", yardstick=YARDSTICK, **defaults)
    parser.add_argument("--cells", nargs="+", type=digits, help="single cells instead: 34 is BP3 at degree 4")
    parser.add_argument("--libceed", type=Path, help="the yardstick's libceed_bp, already built")
    parser.add_argument("--libceed-resources", nargs="+", default=libceed_resources, help="the best one counts")
    return parser


def chosen_cases(options):
    cells = options.cells or [(number, degree) for number in options.problems for degree in options.degrees]
    return [Case.near(number, degree, options.dofs) for number, degree in cells]


@cache
def libceed_results(program, resource, dofs, number, degrees):
    """The rate and the norm for each degree. One process takes them all, since starting one is slow on a GPU."""
    done = subprocess.run(
        [program.resolve(), resource, str(dofs), str(number), degrees], capture_output=True, text=True
    )
    found = re.findall(r" p(\d) .* (\S+) norm (\S+)", done.stdout)
    if done.returncode or len(found) != len(degrees):
        sys.exit(f"libceed_bp failed on {resource}: {done.stderr.strip()}")
    return {int(degree): (float(rate) * 1e9, float(norm)) for degree, rate, norm in found}


def run_libceed(options, case, norm):
    """The rate of libCEED's best resource, whose result must have this norm."""
    degrees = "".join(str(other.degree) for other in chosen_cases(options) if other.number == case.number)
    rates = []
    for resource in options.libceed_resources:
        rate, expected = libceed_results(options.libceed, resource, options.dofs, case.number, degrees)[case.degree]
        require_close(f"the norm of {case}, against libCEED's,", norm, expected)
        rates.append(rate)
    return max(rates)


def print_cell(cell):
    line = f"{cell.name:16}{cell.ceedpy / 1e9:#10.4g}"
    line += f"{cell.yardstick / 1e9:#11.4g}{cell.ceedpy / cell.yardstick:7.2f}" if cell.yardstick else " " * 18
    if cell.libceed:
        line += f"{cell.libceed / 1e9:#10.4g}{cell.ceedpy / cell.libceed:7.2f}"
    print(line + (f"   recomputed {cell.auto / 1e9:#.4g}" if cell.auto else ""), flush=True)


def print_summary(cells, peer, mean_target=None, cell_target=None):
    """Against `peer`, which is "yardstick" or "libceed"."""
    ratios = {cell.name: cell.ceedpy / getattr(cell, peer) for cell in cells if getattr(cell, peer)}
    if not ratios:
        return
    worst = min(ratios, key=ratios.get)
    verdict(f"geometric mean of {len(ratios)} cells / {peer}", geometric_mean(ratios.values()), least=mean_target)
    verdict(f"worst cell / {peer}, {worst}", ratios[worst], least=cell_target)

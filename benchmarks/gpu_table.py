"""CUDA against the stored yardstick and libCEED: BP1 to BP6 at degrees 1 to 8."""

import gc
import re
import time
from dataclasses import replace
from functools import partial
from statistics import geometric_mean

import cells
import table_plot
from common import WORKERS, application, compile_ahead, open_ceed, require_close, start, verdict, yardstick_module

from ceedpy.bakeoff import Problem
from ceedpy.bakeoff.timing import median_seconds

RECORDED_DOFS = 1e7


def release_memory(cp):
    gc.collect()
    cp.get_default_memory_pool().free_all_blocks()


def best_yardstick(gpu, case):
    """The fastest of its three block sizes: the time, the call and the output."""
    cp = gpu.cp
    problem = gpu.Problem(case.number, case.degree, case.dofs, cp)
    factors = problem.qdata()
    problem.qdata = lambda: factors  # its set-up is slow, and near 60 GB at degree 1

    def trial(per_block):
        release_memory(cp)
        call, v = gpu.build(problem, per_block)
        return *median_seconds([call], cp.cuda.Device().synchronize, 3), call, v

    sizes = {max(1, threads // (case.components * case.Q**2)) for threads in (64, 128, 256)}
    return min(map(trial, sizes), key=lambda result: result[0])


def problems(ceed, case):
    """With stored factors, and with the geometry that `auto` chooses if that is another."""
    chosen = Problem(ceed, case, "auto")
    return [chosen] if chosen.geometry == "stored" else [Problem(ceed, case), chosen]


def warm(options, case):
    """Fill ceedpy's and CuPy's disk caches. No kernel depends on the size of the mesh."""
    small, ceed = replace(case, side=3), open_ceed(options.resource)
    for problem in problems(ceed, small):
        call, v = application(ceed, problem.operator)
        call()
    v.norm()
    if not options.without_yardstick:
        gpu = yardstick_module(options.yardstick, "gpu")
        gpu.cp.linalg.norm(best_yardstick(gpu, small)[2])


def recorded_libceed(folder):
    """libCEED's rates on an H100 by (problem, degree), from the yardstick's README."""
    rows = re.findall(r"^\| BP(\d) \| libCEED[^|]*\|(.*)\|$", (folder / "README.md").read_text(), re.MULTILINE)
    return {(int(n), p): float(rate) * 1e9 for n, rates in rows for p, rate in enumerate(rates.split("|"), 1)}


def measure(ceed, gpu, case, options):
    """The cell without libCEED, and the norm that all agree on."""
    cp, theirs = gpu.cp, []
    if not options.without_yardstick:
        _, call, expected = best_yardstick(gpu, case)
        theirs.append(call)
        release_memory(cp)
    calls, results = zip(*(application(ceed, problem.operator) for problem in problems(ceed, case)))
    rates = [case.dofs / s for s in median_seconds([*theirs, *calls], cp.cuda.Device().synchronize, options.rounds)]
    norm = float(cp.linalg.norm(expected)) if theirs else results[0].norm()
    for v in results:
        require_close(f"the norm of {case}", v.norm(), norm)
    yardstick, stored, *auto = rates if theirs else [None, *rates]
    return cells.Cell(case, stored, yardstick, None, *auto), norm


def print_further_targets(table, bandwidth):
    compared = [cell for cell in table if cell.libceed]
    if compared:
        auto = geometric_mean((cell.auto or cell.ceedpy) / cell.libceed for cell in compared)
        verdict("with auto geometry, geometric mean / libceed", auto, least=2.4)
    if vectors := [cell for cell in table if cell.case.components > 1]:
        share = geometric_mean(c.ceedpy / c.case.dofs * c.case.least_bytes() / bandwidth for c in vectors)
        verdict(f"BP2, 4 and 6, share of the limit at {bandwidth / 1e9:.0f} GB/s", 100 * share, least=55, unit="%")


def main():
    parser = cells.parser(
        __doc__, ["/gpu/cuda/gen"], resource="/gpu/cuda", dofs=RECORDED_DOFS, rounds=5, workers=WORKERS
    )
    parser.add_argument("--plot", help="a picture to write")
    parser.add_argument("--without-yardstick", action="store_true", help="in half the time; it needs --libceed")
    options, ceed = start(parser)
    if options.without_yardstick and not options.libceed:
        parser.error("--without-yardstick needs --libceed, to check the answers")
    cases, gpu, begun = cells.chosen_cases(options), yardstick_module(options.yardstick, "gpu"), time.perf_counter()
    compile_ahead(options.workers, partial(warm, options), sorted(cases, key=lambda case: -case.degree))

    recorded = recorded_libceed(options.yardstick) if options.dofs == RECORDED_DOFS else {}
    source = "NOT run here, but an H100's figures from the yardstick's README" if recorded else "not run"
    print("libCEED:", f"run here, best of {options.libceed_resources}" if options.libceed else source)
    print("10^9 unknowns/s     ceedpy  yardstick  ratio   libCEED  ratio")
    table = []
    for case in cases:
        cell, norm = measure(ceed, gpu, case, options)
        release_memory(gpu.cp)
        cell.libceed = (
            cells.run_libceed(options, case, norm) if options.libceed else recorded.get((case.number, case.degree))
        )
        table.append(cell)
        cells.print_cell(table[-1])
    print(f"every norm agrees with the peers'; {time.perf_counter() - begun:.0f} s in all")
    cells.print_summary(table, "yardstick", mean_target=0.85)
    cells.print_summary(table, "libceed", mean_target=1.8, cell_target=0.95)
    print_further_targets(table, gpu.copy_bandwidth())
    if options.plot:
        table_plot.draw(table, f"{options.dofs:.0e} unknowns, float64, {ceed.device.partition(' (')[0]}", options.plot)


if __name__ == "__main__":
    main()

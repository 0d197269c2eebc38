"""List each resource with its device, or with why it is unavailable."""

import argparse
import platform

import numpy as np

from ..backends import peaks, registry
from ..backends.generated import GeneratedBackend
from ..bakeoff.timing import copy_bandwidth, median_seconds
from ..ceed import Ceed
from ..interface.version import VERSION


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--measure",
        nargs="?",
        const="auto",
        metavar="RESOURCE",
        help="also measure the copy rate and the float64 peak of this resource (default: auto)",
    )


def run(options: argparse.Namespace) -> int:
    print(f"ceedpy {VERSION}, Python {platform.python_version()}, NumPy {np.__version__}\n")
    rows = registry.survey()
    width = max(len(resource) for resource, _, _ in rows)
    for resource, available, detail in rows:
        print(f"{resource:{width}}  {'available' if available else 'unavailable':11}  {' '.join(detail.split())}")
    if options.measure is not None:
        _measure(Ceed(options.measure))
    return 0


def _measure(ceed: Ceed) -> None:
    print(f"\n{ceed.resource} on {ceed.device}", flush=True)
    print(f"{'copy, read plus written':28}{copy_bandwidth(ceed) / 1e9:10.1f} GB/s", flush=True)
    backend = ceed._context.backend
    if not isinstance(backend, GeneratedBackend):
        print("it runs no kernels of its own, so it has no arithmetic peak")
        return
    for tensor_cores, what in (False, "float64"), (True, "float64 on tensor cores"):
        if tensor_cores and not peaks.has_tensor_cores(backend):
            print(f"{what:28}{'none':>10}")
            continue
        call, operations = peaks.arithmetic(backend, tensor_cores)
        [seconds] = median_seconds([call], ceed.synchronize)
        print(f"{what:28}{operations / seconds / 1e9:10.1f} GFLOP/s")

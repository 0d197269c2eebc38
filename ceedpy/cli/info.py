"""List each resource with its device, or with why it is unavailable."""

import argparse
import json
import os
import platform
import signal
import subprocess
import sys

import numpy as np

from ..backends import peaks
from ..backends.generated import GeneratedBackend
from ..backends.registry import resources
from ..bakeoff.timing import copy_bandwidth, median_seconds
from ..ceed import Ceed
from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.version import VERSION

_PLUGIN_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--measure",
        nargs="?",
        const="auto",
        metavar="RESOURCE",
        help="also measure the copy rate and the arithmetic peaks of this resource (default: auto)",
    )


def run(options: argparse.Namespace) -> int:
    print(f"ceedpy {VERSION}, Python {platform.python_version()}, NumPy {np.__version__}\n")
    rows = resources.survey()
    for plugin in resources.installed_plugins():
        available, detail = (False, plugin.fault) if plugin.fault else _try_apart(plugin.resource)
        rows.append((plugin.resource, available, f"{detail} (a plug-in, from {plugin.package})"))
    width = max(len(resource) for resource, _, _ in rows)
    for resource, available, detail in rows:
        print(f"{resource:{width}}  {'available' if available else 'unavailable':11}  {' '.join(detail.split())}")
    if options.measure is not None:
        _measure(Ceed(options.measure))
    return 0


def _try_apart(resource: str) -> tuple[bool, str]:
    """In a process of its own, since a plug-in's libraries may crash, hang or upset one another."""
    start = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import _try_here; _try_here(sys.argv[1])"
    command = [sys.executable, "-c", start, resource, *map(str, sys.path)]
    try:
        child = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, timeout=_PLUGIN_SECONDS)
    except subprocess.TimeoutExpired:
        return False, f"it had not started after {_PLUGIN_SECONDS} seconds"
    if (status := child.returncode) or not child.stdout:
        return False, f"it ended its process: {signal.strsignal(-status) if status < 0 else f'exit status {status}'}"
    available, detail = json.loads(child.stdout.splitlines()[-1])
    return available, detail


def _try_here(resource: str) -> None:
    answer = os.dup(1)
    os.dup2(2, 1)  # for whatever the plug-in prints
    try:
        result = True, Ceed(resource).device
    except CeedError as error:
        result = False, str(error).removeprefix(f"{resource} is not available: ")
    with open(answer, "w") as file:
        print("\n" + json.dumps(result), file=file)


def _measure(ceed: Ceed) -> None:
    print(f"\n{ceed.resource} on {ceed.device}", flush=True)
    print(f"{'copy, read plus written':32}{copy_bandwidth(ceed) / 1e9:10.1f} GB/s", flush=True)
    backend = Context.of(ceed).backend
    if not isinstance(backend, GeneratedBackend):
        print("it runs no kernels of its own, so it has no arithmetic peak")
        return
    measured = {"float64": peaks.arithmetic(backend)}
    measured |= {f"tensor cores, {shape}": peaks.matrix_products(backend, shape) for shape in peaks.shapes(backend)}
    for what, (call, operations) in measured.items():
        [seconds] = median_seconds([call], ceed.synchronize)
        print(f"{what:32}{operations / seconds / 1e9:10.1f} GFLOP/s")
    if len(measured) == 1:
        print(f"{'float64 on tensor cores':32}{'none':>10}")

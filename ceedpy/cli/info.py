"""List each resource with its device, or with why it is unavailable."""

import argparse
import platform

import numpy as np

from ..backends import registry
from ..interface.version import VERSION


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(options: argparse.Namespace) -> int:
    print(f"ceedpy {VERSION}, Python {platform.python_version()}, NumPy {np.__version__}\n")
    rows = registry.survey()
    width = max(len(resource) for resource, _, _ in rows)
    for resource, available, detail in rows:
        print(f"{resource:{width}}  {'available' if available else 'unavailable':11}  {' '.join(detail.split())}")
    return 0

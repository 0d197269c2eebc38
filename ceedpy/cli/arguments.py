"""Types and actions for argparse."""

import argparse
import math
import re
from collections.abc import Callable
from itertools import chain
from typing import Any


class JoinLists(argparse.Action):
    """Joins the lists that an option's words stand for, without repeats."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        earlier = getattr(namespace, self.dest)
        kept = [] if earlier is self.default else earlier
        setattr(namespace, self.dest, list(dict.fromkeys(chain(kept, *values))))


def integers(least: int, most: int, prefix: str = "") -> Callable[[str], list[int]]:
    """Reads `3`, `1,3` and `1-4`, where each number may follow `prefix`."""

    def parse(text: str) -> list[int]:
        numbers: list[int] = []
        for part in text.split(","):
            match = re.fullmatch(rf"(?:{prefix})?(\d{{1,9}})(?:-(?:{prefix})?(\d{{1,9}}))?", part.strip().lower())
            if not match or not least <= (first := int(match[1])) <= (last := int(match[2] or first)) <= most:
                raise argparse.ArgumentTypeError(f"expected whole numbers from {least} to {most}, not {part!r}")
            numbers += range(first, last + 1)
        return numbers

    return parse


def number(least: float, most: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(f"expected a number from {least:g} to {most:g}, not {text!r}")
        return value

    return parse


def numbers(least: float, most: float) -> Callable[[str], list[float]]:
    """Reads `1e5` and `1e5,1e6`."""
    return lambda text: [number(least, most)(part) for part in text.split(",")]


def count(text: str) -> int:
    if not re.fullmatch(r"\d{1,12}", text) or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number of at least 1, not {text!r}")
    return int(text)

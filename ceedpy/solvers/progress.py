"""A line that shows how far a solve has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_UPDATES = 0.1


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """On standard error, and only if that is a terminal. It is gone afterwards."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda text: None
        return
    from rich.console import Console

    with Console(stderr=True).status("solve: setting up") as status:
        due = 0.0

        def show(text: str) -> None:
            nonlocal due
            if (now := time.monotonic()) >= due:
                due = now + _SECONDS_BETWEEN_UPDATES
                status.update(f"solve: {text}")

        yield show

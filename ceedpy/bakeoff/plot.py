"""Throughput against size: a panel for each problem, and a curve for each degree."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..interface.errors import CeedError
from .run import Result

FORMATS = (".png", ".svg", ".pdf")


def check_path(path: Path) -> None:
    """Fail before the runs rather than after them."""
    if path.suffix.lower() not in FORMATS:
        raise CeedError(f"the plot's name must end in one of {', '.join(FORMATS)}, but it is {str(path)!r}")
    try:
        existed = path.is_symlink() or path.exists()
        path.open("ab").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise _unwritable(path, error) from None


def draw(results: Sequence[Result], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    problems, degrees = sorted({r.problem for r in results}), sorted({r.degree for r in results})
    columns = min(3, len(problems)) if len(problems) != 4 else 2
    rows = -(-len(problems) // columns)
    figure = Figure(figsize=(4 * columns + 2.5, 3.2 * rows + 0.8), layout="constrained")
    styles: dict[str, tuple[str, Any, str]] = {
        "apply_gdofs": ("operator", "-", "o"),
        "cg_gdofs": ("CG iteration", "--", "x"),
    }
    for panel, problem in enumerate(problems, 1):
        axes = figure.add_subplot(rows, columns, panel)
        for color, degree in enumerate(degrees):
            curve = sorted((r for r in results if (r.problem, r.degree) == (problem, degree)), key=lambda r: r.dofs)
            for rate, (_, line, marker) in styles.items():
                points = [r.dofs for r in curve], [getattr(r, rate) for r in curve]
                axes.semilogx(*points, line, color=f"C{color}", marker=marker, markersize=4)
        axes.set(title=f"BP{problem}", xlabel="unknowns", ylabel="10⁹ unknowns a second", ylim=(0, None))
        axes.grid(alpha=0.3)

    keys = [Line2D([], [], color=f"C{color}", label=f"degree {degree}") for color, degree in enumerate(degrees)]
    for label, line, marker in styles.values():
        keys.append(Line2D([], [], color="gray", linestyle=line, marker=marker, label=label))
    figure.legend(handles=keys, loc="outside right center", frameon=False)
    first = results[0]
    figure.suptitle(f"{first.resource} on {first.device}\n{first.dtype}, {first.geometry} geometry", parse_math=False)
    try:
        figure.savefig(path, dpi=150)
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> CeedError:
    return CeedError(f"cannot write the plot to {str(path)!r}: {error.strerror}")

"""Where the backend puts data whose strides are left to it: in the order in which kernels read it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..target import Target

_ROW_ENTRIES = 128
_FULL_ROW = 32
"""An element with this many lines fills a warp by itself. With no groups, all distances are constants."""


@dataclass(frozen=True)
class Layout:
    """Elements lie in groups. The last group is narrower, so nothing is padded.

    For Lanes a group is [point][component][element]. For Blocks it is [component][place on the line][element][line],
    where a line runs along x. Many kernels read one vector, so nothing but `of`'s arguments may decide this.
    """

    points: int
    components: int
    group: int
    line: int
    by_point: bool

    @classmethod
    def of(cls, target: Target, dtype: str, points: int, components: int) -> "Layout":
        if target.schedule == "lanes":
            return cls(points, components, lanes(target, dtype), points, True)
        roots = (root for dim in (3, 2) if (root := round(points ** (1 / dim))) ** dim == points)
        line = next(roots, 1)
        lines = points // line
        group = 1 if lines >= _FULL_ROW else 1 << ((_ROW_ENTRIES - 1) // lines).bit_length()
        return cls(points, components, group, line, False)

    @property
    def lines(self) -> int:
        return self.points // self.line

    def start(self, element: Any) -> Any:
        """Where an element's part of its group's first row begins."""
        return element // self.group * (self.group * self.points * self.components) + element % self.group * self.lines

    def row(self, component: Any, place: Any) -> Any:
        return place * self.components + component if self.by_point else component * self.line + place

    def index(self, start: Any, width: Any, component: Any, place: Any, line: Any) -> Any:
        """`width` is the number of elements in the group."""
        return start + line + self.row(component, place) * (width * self.lines)

    def split(self, point: Any) -> tuple[Any, Any]:
        """A point's place on its line, and that line's number."""
        return (point, 0) if self.lines == 1 else (point % self.line, point // self.line)

    def indices(self, elements: int) -> np.ndarray:
        element, component, point = np.ogrid[:elements, : self.components, : self.points]
        width = np.minimum(self.group, elements - element // self.group * self.group)
        return self.index(self.start(element), width, component, *self.split(point))


def lanes(target: Target, dtype: str) -> int:
    return target.vector_bytes // np.dtype(dtype).itemsize

"""A bounding-volume hierarchy. Each of its nodes has a box along the axes, and an oriented one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .chunks import by_chunks

_MOST_PAIRS = 2**17
"""Of a point and a box, that are held at once."""
_ROUNDING = 8 * np.finfo(float).eps


class Boxes(NamedTuple):
    """A point is in one if it lies within both pairs of corners. The last axis counts the boxes."""

    corners: np.ndarray
    """[low or high, coordinate]"""
    frames: np.ndarray
    """Orthonormal, as [direction, coordinate]."""
    turned: np.ndarray
    """The corners in that frame, as [low or high, direction]. A slanted thin cell fills little of the other box."""

    def taken(self, which: np.ndarray | slice) -> "Boxes":
        return Boxes(*(array[..., which] for array in self))

    def along(self, frames: np.ndarray) -> np.ndarray:
        """Their corners in other frames: the tighter bound of the two boxes."""
        aligned = _spans(frames, self.corners)
        oriented = _spans(np.einsum("dcp,ecp->dep", frames, self.frames), self.turned)
        return np.array([np.maximum(aligned[0], oriented[0]), np.minimum(aligned[1], oriented[1])])

    def paired(self) -> "Boxes":
        """One round each two, in the frame of the first."""
        first, second = self.taken(slice(0, None, 2)), self.taken(slice(1, None, 2))
        turned = _hull(first.turned, second.along(first.frames))
        return Boxes(_hull(first.corners, second.corners), np.ascontiguousarray(first.frames), turned)


class BoxTree:
    """A full binary tree, split at medians."""

    def __init__(self, boxes: Boxes) -> None:
        low, high = boxes.corners
        count, depth = low.shape[1], (low.shape[1] - 1).bit_length()
        self._boxes = np.arange(2**depth) * count >> depth  # some twice, to fill the tree
        centres, widths = (low + high) / 2, high - low
        for level in range(depth):
            self._halve(self._boxes.reshape(2**level, -1), centres, widths)
        self._is_first = np.zeros(2**depth, bool)
        self._is_first[np.unique(self._boxes, return_index=True)[1]] = True
        self._levels = [Boxes(*(array.take(self._boxes, -1) for array in boxes))]
        for _ in range(depth):
            self._levels.append(self._levels[-1].paired())
        self.bounds = self._levels[-1].corners[..., 0]

    @staticmethod
    def _halve(groups: np.ndarray, centres: np.ndarray, widths: np.ndarray) -> None:
        """Put each row's lower half first, along the axis on which the most boxes lie side by side."""

        def halve(rows: slice) -> None:
            boxes = groups[rows]
            x = centres[:, boxes]
            axes = (np.ptp(x, axis=2) / widths[:, boxes].mean(2)).argmax(0)
            order = np.argpartition(x[axes, np.arange(len(boxes))], boxes.shape[1] // 2)
            groups[rows] = np.take_along_axis(boxes, order, 1)

        by_chunks(halve, *groups.shape)

    def pairs(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each of the points [coordinate, point] with each box that holds it, in batches."""
        waiting = [(len(self._levels) - 1, np.arange(x.shape[1]), np.zeros(x.shape[1], int))]
        while waiting:
            height, points, nodes = waiting.pop()
            corners, frames, turned = self._levels[height]
            holds = _holds(corners.take(nodes, -1), x.take(points, 1))
            points, nodes = points[holds], nodes[holds]
            holds = _holds(turned.take(nodes, -1), np.einsum("dcp,cp->dp", frames.take(nodes, -1), x.take(points, 1)))
            holds &= True if height else self._is_first[nodes]
            points, nodes = points[holds], nodes[holds]
            if height:
                points, nodes = points.repeat(2), (2 * nodes[:, None] + (0, 1)).ravel()
                batches = (slice(start, start + _MOST_PAIRS) for start in range(0, len(points), _MOST_PAIRS))
                waiting += [(height - 1, points[at], nodes[at]) for at in batches]
            elif len(points):
                yield points, self._boxes[nodes]


def principal_frames(vertices: np.ndarray) -> np.ndarray:
    """Of cells with `vertices` [coordinate, vertex, cell], as `Boxes` has them."""
    spokes = vertices - vertices.mean(1, keepdims=True)
    return np.linalg.eigh(np.einsum("cvp,dvp->pcd", spokes, spokes))[1].T


def _holds(corners: np.ndarray, x: np.ndarray) -> np.ndarray:
    return ((corners[0] <= x) & (x <= corners[1])).all(0)


def _hull(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1])])


def _spans(directions: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The least and the greatest product of each direction with a point of the box, and room for rounding."""
    centres = np.einsum("dcp,cp->dp", directions, (corners[0] + corners[1]) / 2)
    radii = np.einsum("dcp,cp->dp", abs(directions), (corners[1] - corners[0]) / 2)
    radii += _ROUNDING * abs(corners).max((0, 1))
    return np.array([centres - radii, centres + radii])

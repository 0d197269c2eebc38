"""Point location: the cell that holds each point, and the reference coordinates there.

A point starts in the cell with the nearest centre, from a k-d tree, and walks on across the facet beyond which it lies.
That is quick however the cells are stretched, but a hole or a bend can stop it. So the points that are left over try
every cell whose bounding boxes hold them.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..elements.cells import corners, lattice
from ..elements.lagrange import Lagrange, lagrange
from ..interface.threads import in_parallel, ranges
from .box_tree import Boxes, BoxTree, principal_frames
from .chunks import by_chunks, mapped
from .inverse_map import MOST_NOISE, Preimages, preimages
from .triangulation import Triangulation

TOLERANCE = 1e-9
"""A point that is no farther than this from a cell, in that cell's widths, is in it."""
_LONGEST_WALK = 40
_FAR = 1e100
"""Squared distances stay finite."""
_NUMBERS_AT_ONCE = 2**20
"""Of the cells' nodes, that one thread holds."""


class Located(NamedTuple):
    cells: np.ndarray
    """Counted through the blocks."""
    reference: np.ndarray
    """[axis, point]"""
    gaps: np.ndarray
    """How far each point is from its cell, in that cell's widths: 0 within it, and infinite if it has none."""


class Locator:
    """For one rank's cells. Points are [coordinate, point]."""

    def __init__(self, mesh: Triangulation) -> None:
        self._parts, self._topology, self._dim, self._is_idle = mesh.parts, mesh.topology, mesh.dim, not mesh.cell_count
        self._elements = [lagrange(block.cell, mesh.parts.degree) for block in mesh.parts.blocks]
        self._starts = np.cumsum([0, *(len(block.nodes) for block in mesh.parts.blocks)])
        # A power of two changes no digit, and keeps determinants and squared distances within range.
        self._unit = 2.0 ** np.frexp(abs(mesh.parts.points[mesh.parts.blocks[0].nodes[[0, -1]]]).max())[1]
        self._x = np.ascontiguousarray(mesh.parts.points.T) / self._unit
        self._trees: dict[float, BoxTree] = {}

    def locate(self, x: np.ndarray, reach: float = TOLERANCE) -> Located:
        """A point that is outside gets the cell that it is nearest to, if that is within `reach` of its widths."""
        count, epsilon = x.shape[1], np.finfo(x.dtype).eps
        found = Located(np.zeros(count, int), np.zeros((self._dim, count)), np.full(count, np.inf))
        if self._is_idle or not count:
            return found
        with np.errstate(over="ignore"):
            x = np.clip(x.astype(float) / self._unit, -_FAR, _FAR)
        self._walk(x, epsilon, found)
        if len(lost := np.flatnonzero(found.gaps > TOLERANCE)):
            self._try_all(x, epsilon, lost, reach, found)
        found.gaps[found.gaps <= TOLERANCE] = 0
        found.gaps[found.gaps > reach] = np.inf
        return found

    def bounds(self, reach: float) -> np.ndarray:
        """The corners of a box that holds all the points which `locate` can find, as [2, coordinate]."""
        return self._tree(reach).bounds * self._unit

    def within(self, x: np.ndarray, cells: np.ndarray) -> Preimages:
        """In or near the given cells."""
        return self._preimages(x / self._unit, np.finfo(float).eps, cells)

    def batches(self, cells: np.ndarray, numbers_each: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """A list of cells in pieces for `in_parallel`: a block, some places in the list, and those cells' rows."""
        for block, (start, end) in enumerate(zip(self._starts, self._starts[1:])):
            ours = np.flatnonzero((start <= cells) & (cells < end))
            for at in ranges(len(ours), min(max(_NUMBERS_AT_ONCE // numbers_each, 1), 2**14)):
                yield block, ours[at], cells[ours[at]] - start

    def _walk(self, x: np.ndarray, epsilon: float, found: Located) -> None:
        tree, points = self._centres, _by_neighbourhood(x)
        cells = np.concatenate(by_chunks(lambda at: tree.query(x.T[points[at]])[1], len(points), 16))
        before = cells
        for _ in range(_LONGEST_WALK):
            tried = self._preimages(x.take(points, 1), epsilon, cells)
            _keep_better(found, points, cells, tried)
            if not len(on := np.flatnonzero(tried.gaps > TOLERANCE)):
                return
            following = self._beyond(cells[on], tried.facets[on])
            goes = (following != cells[on]) & (following != before[on])
            points, before, cells = points[on[goes]], cells[on[goes]], following[goes]

    def _try_all(self, x: np.ndarray, epsilon: float, points: np.ndarray, reach: float, found: Located) -> None:
        tree = self._tree(reach)

        def search(at: slice) -> None:
            for which, candidates in tree.pairs(x[:, points[at]]):
                for is_confined in False, True:
                    is_open = found.gaps[points[at][which]] > TOLERANCE
                    ours, cells = points[at][which[is_open]], candidates[is_open]
                    tried = self._preimages(x[:, ours], epsilon, cells, is_confined)
                    order = np.lexsort([tried.gaps, ours])
                    best = order[np.diff(ours[order], prepend=-1) > 0]
                    _keep_better(found, ours[best], cells[best], Preimages(*(array[..., best] for array in tried)))

        by_chunks(search, len(points), 64)

    def _preimages(self, x: np.ndarray, epsilon: float, cells: np.ndarray, is_confined: bool = False) -> Preimages:
        result = Preimages(np.empty((self._dim, len(cells))), np.empty(len(cells)), np.empty(len(cells), int))

        def invert(batch: tuple[int, np.ndarray, np.ndarray]) -> None:
            block, at, rows = batch
            ours, nodes = x.take(at, 1), self._x.take(self._parts.blocks[block].nodes.take(rows, 0).T, 1)
            nodes -= ours[:, None]
            for whole, part in zip(result, preimages(self._elements[block], nodes, epsilon * abs(ours), is_confined)):
                whole[..., at] = part

        in_parallel(invert, self.batches(cells, len(x) * max(element.size for element in self._elements)))
        return result

    def _beyond(self, cells: np.ndarray, facets: np.ndarray) -> np.ndarray:
        """The neighbour across each of these facets, or else the cell itself."""
        starts, counts = np.array(self._topology.sides.starts), [len(c.entities[-1]) for c in self._topology.cells]
        blocks = np.searchsorted(self._starts, cells, "right") - 1
        sides = self._opposites[starts[blocks] + (cells - self._starts[blocks]) * np.take(counts, blocks) + facets]
        blocks = np.searchsorted(starts, sides, "right") - 1
        return self._starts[blocks] + (sides - starts[blocks]) // np.take(counts, blocks)

    @cached_property
    def _opposites(self) -> np.ndarray:
        """For each side, another of its facet, or itself."""
        sides = self._topology.sides
        opposites, later = sides.first.copy(), np.flatnonzero(~sides.is_first)
        opposites[sides.first[later]] = later
        return opposites

    @cached_property
    def _centres(self) -> Any:
        from scipy.spatial import cKDTree

        def centres(batch: tuple[int, np.ndarray, np.ndarray]) -> np.ndarray:
            element, nodes = self._elements[batch[0]], self._parts.blocks[batch[0]].nodes[batch[2]]
            return mapped(self._parts.points, nodes, element.tabulate(element.cell.vertices.mean(0)[None])[0])[..., 0].T

        found = np.concatenate(in_parallel(centres, self._all_cells()))
        return cKDTree(found / self._unit, balanced_tree=False)

    def _tree(self, reach: float) -> BoxTree:
        margin = max(reach, MOST_NOISE)
        if margin not in self._trees:
            self._trees[margin] = BoxTree(self._boxes(margin))
        return self._trees[margin]

    def _boxes(self, margin: float) -> Boxes:
        """A cell strays from its vertices' hull by its nodes' times the Lebesgue constant."""

        def limits(element: Lagrange, vertices: np.ndarray, strays: np.ndarray) -> np.ndarray:
            low, high, bulge = vertices.min(1), vertices.max(1), abs(strays).max(1)
            widths = high - low + 2 * bulge
            widths = widths if self._dim == len(widths) else widths.max(0)
            room = _lebesgue_bound(element) * bulge + self._dim * margin * widths
            return np.array([low - room, high + room])

        def boxes(batch: tuple[int, np.ndarray, np.ndarray]) -> Boxes:
            element, nodes = self._elements[batch[0]], self._x[:, self._parts.blocks[batch[0]].nodes[batch[2]].T]
            vertices = nodes[:, corners(element.cell, element.degree)]
            strays = nodes - np.einsum("nv,cvp->cnp", lagrange(element.cell, 1).tabulate(element.points)[0], vertices)
            frames = principal_frames(vertices)
            turned = (np.einsum("dcp,cnp->dnp", frames, x) for x in (vertices, strays))
            return Boxes(limits(element, vertices, strays), frames, limits(element, *turned))

        return Boxes(*(np.concatenate(parts, -1) for parts in zip(*in_parallel(boxes, self._all_cells()))))

    def _all_cells(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        return self.batches(np.arange(self._starts[-1]), len(self._x) * max(e.size for e in self._elements))


_locators: WeakKeyDictionary[Triangulation, Locator] = WeakKeyDictionary()


def locator(mesh: Triangulation) -> Locator:
    """Its trees are made when they are first needed, and last as long as the mesh."""
    if mesh not in _locators:
        _locators[mesh] = Locator(mesh)
    return _locators[mesh]


def _keep_better(found: Located, points: np.ndarray, cells: np.ndarray, tried: Preimages) -> None:
    better = np.flatnonzero(tried.gaps < found.gaps[points])
    for whole, part in zip(found, (cells, tried.reference, tried.gaps)):
        whole[..., points[better]] = part.take(better, -1)


@cache
def _lebesgue_bound(element: Lagrange) -> float:
    """The most that the shape functions' magnitudes add up to, from samples and with room to spare."""
    samples = lattice(element.cell, 2 * element.degree + 1) / (2 * element.degree + 1)
    return 1.5 * max(abs(element.tabulate(samples[at])[0]).sum(1).max() for at in ranges(len(samples), 512))


def _by_neighbourhood(x: np.ndarray) -> np.ndarray:
    """An order of the points in which those that follow each other read nearly the same memory."""
    keys, bins = np.zeros(x.shape[1], np.uint16), int(2 ** (15 / len(x))) - 1
    for row in x:
        keys = keys * np.uint16(bins + 1) + ((row - row.min()) / (np.ptp(row) or 1) * bins).astype(np.uint16)
    return np.argsort(keys, kind="stable")

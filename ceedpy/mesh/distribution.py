"""A mesh in pieces, one for each rank."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..interface.errors import CeedError
from ..parallel import matching
from .parts import Block, Parts
from .topology import Topology, split

if TYPE_CHECKING:
    from .mesh import Mesh


@dataclass(frozen=True)
class Piece:
    comm: Any
    ids: np.ndarray
    """For each point that is a vertex, a number that all ranks agree on."""
    is_idle: bool
    """The rank has no cells. It holds a stand-in for one, which nothing integrates over and nobody owns."""

    def connect(self, topology: Topology) -> dict[int, np.ndarray]:
        """For each neighbour, whether it has each point. Sides between two ranks cease to be exterior."""
        vertices = np.unique(np.concatenate([v.ravel() for v in topology.vertices]))[: 0 if self.is_idle else None]
        found = matching.holders(self.comm, self.ids[vertices])
        neighbours = {rank: np.isin(self.ids, ids) for rank, ids in found.items()}
        exterior = np.flatnonzero(topology.is_exterior)
        facets = topology.vertices_of(exterior)
        near = {rank: np.flatnonzero(has[facets].all(1)) for rank, has in neighbours.items()}
        keys = {rank: np.sort(self.ids[facets[rows]], 1) for rank, rows in near.items()}
        for rank, rows in matching.common(self.comm, keys).items():
            topology.is_exterior[exterior[near[rank][rows]]] = False
        return neighbours


def share_of_box(counts: list[int], rank: int, ranks: int) -> tuple[np.ndarray, np.ndarray]:
    """A rank's first cell along each axis, and the one after its last. The longest axis is cut, again and again."""
    low, high = np.zeros(len(counts), int), np.array(counts)
    while ranks > 1:
        axis, half = len(counts) - 1 - np.argmax((high - low)[::-1]), ranks // 2
        cut = low[axis] + math.floor((high - low)[axis] * half / ranks + 0.5)
        if rank < half:
            high[axis], ranks = cut, half
        else:
            low[axis], rank, ranks = cut, rank - half, ranks - half
    return low, high


def cut(mesh: "Mesh", ranks: int) -> list[tuple[Parts, np.ndarray, bool]]:
    """For each rank, its parts, its points' numbers in the whole mesh, and whether it is idle."""
    if mesh._parts.periodic:
        raise CeedError("a periodic mesh cannot be spread over several ranks")
    owners = _partition(mesh, ranks)
    order = np.argsort(owners, kind="stable")
    return [_extract(mesh, cells) for cells in np.split(order, np.searchsorted(owners[order], range(1, ranks)))]


def _partition(mesh: "Mesh", ranks: int) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    try:
        import pymetis
    except ImportError as error:
        raise CeedError("partitioning a mesh needs pymetis: pip install 'ceedpy[mpi]'") from error
    topology, count = mesh._topology, mesh.cell_count

    def adjacency(sides: np.ndarray) -> Any:
        places = topology.cells_of(sides), topology.facet_of_side[sides]
        incidence = sparse.csr_matrix((np.ones(len(sides)), places), (count, len(topology.facet_of_side)))
        touching = incidence @ incidence.T
        return (sparse.triu(touching, 1) + sparse.tril(touching, -1)).tocsr()

    owners = np.arange(count)
    if count > ranks:
        graph = adjacency(np.arange(len(topology.facet_of_side)))
        owners = np.asarray(pymetis.part_graph(ranks, pymetis.CSRAdjacency(graph.indptr, graph.indices))[1])
    # The two cells at a named inner facet stay together, so that one rank sees both of its sides.
    groups = connected_components(adjacency(topology.both_sides(mesh._sides(list(mesh.boundaries)))))[1]
    return owners[np.unique(groups, return_index=True)[1]][groups]


def _extract(mesh: "Mesh", cells: np.ndarray) -> tuple[Parts, np.ndarray, bool]:
    whole = mesh._parts
    members = split(cells if len(cells) else np.zeros(1, int), [len(block.nodes) for block in whole.blocks])
    chosen = [(block, rows) for block, rows in zip(whole.blocks, members) if len(rows)]
    points = np.unique(np.concatenate([block.nodes[rows].ravel() for block, rows in chosen]))
    blocks = [Block(b.cell, np.searchsorted(points, b.nodes[rows]), b.numbers[rows]) for b, rows in chosen]
    boundaries = {
        label: np.searchsorted(points, mesh._facets(sides[np.isin(mesh._topology.cells_of(sides), cells)]))
        for label, sides in mesh._boundaries.items()
    }
    regions = {label: np.flatnonzero(np.isin(cells, inside)) for label, inside in whole.regions.items()}
    return Parts(whole.points[points], whole.degree, blocks, boundaries, regions), points, not len(cells)

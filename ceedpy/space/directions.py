"""Vector elements on a mesh: which way the shared unknowns point, and their functions' values on the host."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ..elements.cells import FACETS
from ..elements.element import FiniteElement
from ..elements.vector import VectorElement
from ..interface.threads import in_parallel, shares
from ..mesh.alike import ORIENTATIONS, all_orientations, orientation_codes
from ..mesh.chunks import block_chunks, by_chunks, distinct, mapped
from ..mesh.triangulation import Triangulation
from .dofmap import DofMap
from .patches import Patch


def orientations(mesh: Triangulation, elements: Sequence[FiniteElement]) -> list[np.ndarray]:
    """For each block of vector elements, what takes the mesh's unknowns to each cell's own: [cell, unknown, 2].

    An entity's directions are those that it has when it is turned to have its lowest vertices first. All cells and
    ranks agree on that.
    """
    blocks = zip(elements, mesh.topology.vertices)
    return [_of_block(mesh, element, vertices) for element, vertices in blocks if isinstance(element, VectorElement)]


def _of_block(mesh: Triangulation, element: VectorElement, vertices: np.ndarray) -> np.ndarray:
    result, entities = np.empty((len(vertices), element.size, 2), np.int8), _by_order(element)

    def fill(rows: slice) -> None:
        result[rows] = 1, 0
        for entity, unknowns, table in entities:
            corners = vertices[rows][:, entity]
            names = list(mesh.piece.names(corners, True).T) if mesh.piece else mesh.topology.glued(list(corners.T))
            result[rows, unknowns] = table[orientation_codes(names)]

    by_chunks(fill, len(result), element.size)
    return result


@cache
def _by_order(element: VectorElement) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each shared entity's vertices, its unknowns, and their orientation for each code of those vertices' order."""
    cell, found = element.cell, []
    for entity in (entity for entities in cell.entities[element.form_degree :] for entity in entities):
        entity = np.unique(entity)
        unknowns, symmetries = element.unknowns_of(entity), FACETS[len(entity)].symmetries
        table = np.zeros((ORIENTATIONS, len(unknowns), 2), np.int8)
        for names, code in zip(*all_orientations(len(entity))):
            lowest = min(symmetries, key=lambda symmetry: names[symmetry].tolist())
            theirs = element.on_entity(cell.vertices[entity[lowest[:3]]])[1]
            shares = np.rint(element.directions[unknowns] @ np.linalg.pinv(theirs))
            if len(theirs) == 2 and len(entity) == 3:  # pairs
                table[code, ::2], table[code, 1::2] = shares[::2], shares[1::2, ::-1]
            else:
                table[code, :, 0] = shares.sum(1)
        found.append((entity, unknowns, table))
    return found


def functionals(
    mesh: Triangulation, dofmap: DofMap, patches: Sequence[Patch] | None = None, nodes: np.ndarray | None = None
) -> np.ndarray:
    """Each unknown is u(x)·t. This gives x and t as [2, coordinate, node], for all nodes or for some sorted `nodes`
    of the `patches`."""
    result = np.empty((2, mesh.dim, dofmap.count if nodes is None else len(nodes)))
    geometry = DofMap.of_points(mesh).elements
    shapes = [low.tabulate(element.points) for low, element in zip(geometry, dofmap.elements)]

    def of_cells(block: int, rows: np.ndarray) -> np.ndarray:
        element = dofmap.elements[block]
        assert isinstance(element, VectorElement)
        x, jacobians = _mapped(mesh, block, rows, shapes[block])
        local = np.einsum("enca,na->cen", element.carried(jacobians), element.directions)
        return np.array([x, element.oriented(element.inverted(dofmap.orientations[block][rows]), local)])

    def fill(block: int, cells: np.ndarray, own: np.ndarray) -> None:
        rows = distinct(cells)
        result[..., dofmap.tables[block][cells, own]] = of_cells(block, rows)[..., np.searchsorted(rows, cells), own]

    if patches is None or nodes is None:
        once_for_each(dofmap, fill)
        return result
    for patch in patches:
        table = dofmap.tables[patch.block]
        every = np.arange(len(table)) if patch.rows is None else patch.rows
        for rows in (every[at] for at in shares(len(every), table.shape[1]) if len(every)):
            is_wanted = np.isin(table[rows], nodes)
            result[..., np.searchsorted(nodes, table[rows][is_wanted])] = of_cells(patch.block, rows)[..., is_wanted]
    return result


def once_for_each(dofmap: DofMap, visit: Callable[[int, np.ndarray, np.ndarray], None]) -> None:
    """`visit(block, cells, places)` on all cores, with each unknown's place in the last cell that has it."""
    tables, last = dofmap.tables, np.empty(dofmap.count, np.int64)
    starts = np.cumsum([0, *(table.size for table in tables)])
    runs = [(block, rows, starts[block] + rows.start * tables[block].shape[1]) for block, rows in block_chunks(tables)]
    for block, rows, start in runs:
        last[tables[block][rows].ravel()] = np.arange(start, start + tables[block][rows].size)

    def on_run(run: tuple[int, slice, int]) -> None:
        block, rows, start = run
        table = tables[block][rows]
        cells, places = np.nonzero(last[table] == np.arange(start, start + table.size).reshape(table.shape))
        if len(cells):
            visit(block, rows.start + cells, places)

    in_parallel(on_run, runs)


def along(components: Sequence[np.ndarray], directions: np.ndarray) -> np.ndarray:
    """The unknowns, from the field's components at their points."""
    return np.sum([component * t for component, t in zip(components, directions)], 0)


def values_at(mesh: Triangulation, dofmap: DofMap, unknowns: np.ndarray, block: int, points: np.ndarray) -> np.ndarray:
    """A function at the same reference points in each cell, as [cell, point, coordinate]."""
    element, table = dofmap.elements[block], dofmap.tables[block]
    assert isinstance(element, VectorElement)
    functions, result = element.tabulate(points)[: mesh.dim], np.empty((len(table), len(points), mesh.dim))
    shapes = DofMap.of_points(mesh).elements[block].tabulate(points)
    for rows in shares(len(table), len(points)):
        reference = np.tensordot(
            element.oriented(dofmap.orientations[block][rows], unknowns[table[rows]]), functions.T, 1
        )
        carried = element.carried(_mapped(mesh, block, rows, shapes)[1])
        result[rows] = np.linalg.solve(carried.swapaxes(2, 3), reference[..., None])[..., 0]
    return result


def _mapped(mesh: Triangulation, block: int, rows: np.ndarray | slice, shapes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Points as [coordinate, cell, point], and Jacobians as [cell, point, coordinate, axis]."""
    x, *slopes = (mapped(mesh.parts.points, mesh.parts.blocks[block].nodes[rows], table) for table in shapes)
    return x, np.transpose(slopes, (2, 3, 1, 0))

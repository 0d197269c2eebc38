"""The tables by which a block adds up its own addends. generator/blocks/combining.py has the scheme."""

from typing import NamedTuple

import numpy as np

from ...interface.ir.index_map import IndexMap, index_dtype
from ...interface.threads import in_parallel, shares
from ..generator.blocks.combining import LONGEST_RUN, PLACE_BITS


class RunTables(NamedTuple):
    places: np.ndarray
    """[table of offsets, batch, pair of nodes, slot]."""
    first_runs: np.ndarray
    """For each batch of each table, and then the number of runs."""
    offsets: np.ndarray
    spans: np.ndarray


def run_tables(index_map: IndexMap, slots: int) -> RunTables:
    """For batches of `slots` elements. A masked node is in no run, and an entry with many addends has several."""
    all_offsets, nodes = index_map.offsets, index_map.nodes
    assert all_offsets is not None
    batches, size, pairs = -(-index_map.elements // slots), nodes * slots, -(-nodes // 2)
    places = np.empty((len(all_offsets), batches, pairs, slots), np.int32)
    numbers, origins = np.arange(size, dtype=np.int32), np.arange(size).reshape(nodes, slots).T.ravel()

    def runs_of(piece: tuple[int, slice]) -> tuple[np.ndarray, ...]:
        table, part = piece
        given = all_offsets[table, part.start * slots : part.stop * slots].ravel()
        keys = np.empty((part.stop - part.start, size), np.int64)
        keys.ravel()[: given.size], keys.ravel()[given.size :] = given, -1  # idle slots count as masked
        keys <<= PLACE_BITS
        keys |= origins
        keys.sort()
        found = np.zeros((len(keys), pairs, 2, slots), np.int32)
        found.ravel()[(keys & (2**PLACE_BITS - 1)) + np.arange(len(keys))[:, None] * found[0].size] = numbers
        np.bitwise_or(found[:, :, 0], found[:, :, 1] << PLACE_BITS, out=places[table, part])
        keys >>= PLACE_BITS
        starts, lengths = _runs(keys)
        counts = np.diff(np.searchsorted(starts, np.arange(len(keys) + 1) * size))
        spans = starts - (np.arange(len(keys)) * size).repeat(counts) + (lengths << PLACE_BITS)
        return counts, keys.ravel()[starts].astype(index_dtype(index_map.length)), spans.astype(np.int32)

    pieces = [(table, part) for table in range(len(places)) for part in shares(batches, size)]
    counts, offsets, spans = map(np.concatenate, zip(*in_parallel(runs_of, pieces)))
    return RunTables(places, np.append(0, np.cumsum(counts)), offsets, spans)


def _runs(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the length of each run of one offset, in sorted rows that are laid end to end."""
    offsets, is_first = rows.ravel(), np.empty(rows.size, bool)
    np.not_equal(offsets[1:], offsets[:-1], out=is_first[1:])
    is_first[:: rows.shape[1]] = True
    starts = np.flatnonzero(is_first)
    lengths = np.diff(starts, append=rows.size) * (offsets[starts] >= 0)
    while len(starts := starts[lengths > LONGEST_RUN] + LONGEST_RUN):
        is_first[starts], lengths = True, lengths[lengths > LONGEST_RUN] - LONGEST_RUN
    starts = np.flatnonzero(is_first)
    is_kept = offsets[starts] >= 0
    return starts[is_kept], np.diff(starts, append=rows.size)[is_kept]

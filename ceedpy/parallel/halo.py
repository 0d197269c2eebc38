"""The entries that a rank shares with its neighbours, and their exchange."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..interface.action import Binding, transfer
from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.index_map import IndexMap, index_dtype
from ..interface.operators.term import Term
from ..interface.vector import Vector
from .job import mpi

_SUM_TAG = 1
_ELEMENTS_AT_ONCE = 4096


class Halo:
    """A `Sharing`. `nodes` has those that each neighbour holds too, in one order on both. The lowest rank owns."""

    def __init__(self, comm: Any, nodes: Mapping[int, np.ndarray], count: int, components: int, owns: bool) -> None:
        self.comm, self.components = comm, components
        starts = count * np.arange(components)[:, None]
        entries = {rank: (starts + shared).ravel() for rank, shared in sorted(nodes.items()) if len(shared)}
        self.owned, self._is_shared = np.full(count * components, owns), np.zeros(count * components, bool)
        for rank, shared in entries.items():
            self._is_shared[shared] = True
            self.owned[shared] &= rank > comm.rank
        self._shared = np.flatnonzero(self._is_shared)
        # Each holder's part of the shared entries, this rank's too, lies in one span of one array.
        entries = dict(sorted((entries | {comm.rank: self._shared}).items()))
        self._places = np.searchsorted(self._shared, np.concatenate(list(entries.values())))
        ends = np.cumsum([len(shared) for shared in entries.values()]).tolist()
        self._spans = {rank: slice(end - len(entries[rank]), end) for rank, end in zip(entries, ends)}
        self._weights: dict[np.dtype, Vector] = {}
        self._packers: dict[np.dtype, _Packer] = {}
        self._pending: Any = None

    def weights(self, model: Vector) -> Vector:
        if model.dtype not in self._weights:
            self._weights[model.dtype] = Vector(model._context.local, len(self.owned))
            self._weights[model.dtype].set_array(self.owned.astype(model.dtype))
        return self._weights[model.dtype]

    def total(self, value: Any) -> Any:
        values = np.array(value, np.float64)
        self.comm.Allreduce(mpi().IN_PLACE, values)
        return values if values.ndim else float(values)

    def largest(self, value: float) -> float:
        values = np.array([value, np.isnan(value)])  # MPI's maximum may drop a NaN
        self.comm.Allreduce(mpi().IN_PLACE, values, mpi().MAX)
        return float("nan" if values[1] else values[0])

    def combine(self, values: np.ndarray, operation: Any) -> np.ndarray:
        result = np.array(values)
        result[self._shared] = self._receive(self._send(result[self._shared]), operation)
        return result

    def numbers(self) -> np.ndarray:
        owned = self.owned.reshape(self.components, -1)[0]
        nodes = (self.comm.exscan(int(owned.sum())) or 0) + np.cumsum(owned) - 1
        entries = (nodes * self.components + np.arange(self.components)[:, None]).ravel()
        return self.combine(np.where(self.owned, entries, -1), np.maximum)

    def split(self, terms: Sequence[Term]) -> tuple[list[Term], list[Term]]:
        shares = [any(self._reaches(b.map) for b in term.action.outputs if b.map) for term in terms]
        return [t for t, does in zip(terms, shares) if does], [t for t, does in zip(terms, shares) if not does]

    def _reaches(self, index_map: IndexMap) -> bool:
        if index_map.length != len(self.owned):
            raise CeedError("on several ranks, an operator's result must be a function of its space")
        for first in range(0, index_map.elements, _ELEMENTS_AT_ONCE):
            indices = index_map.indices(first, first + _ELEMENTS_AT_ONCE)
            if self._is_shared[indices[indices >= 0]].any():
                return True
        return False

    def start_sum(self, v: Vector) -> None:
        if len(self._shared):
            if v.dtype not in self._packers:
                self._packers[v.dtype] = _Packer(v._context.local, self._shared, len(v))
            self._pending = self._send(self._packers[v.dtype].take(v))

    def finish_sum(self, v: Vector) -> None:
        if len(self._shared):
            self._packers[v.dtype].replace(v, self._receive(self._pending, np.add))

    def _send(self, ours: np.ndarray) -> Any:
        sent, parts, requests = ours[self._places], np.empty(len(self._places), ours.dtype), []
        for rank, span in self._spans.items():
            if rank == self.comm.rank:
                parts[span] = ours
            else:
                requests += [self.comm.Irecv(parts[span], rank, _SUM_TAG), self.comm.Isend(sent[span], rank, _SUM_TAG)]
        return requests, parts, sent

    def _receive(self, pending: Any, operation: Any) -> np.ndarray:
        """Every holder adds the parts in the order of their ranks, so that all get the same bits."""
        requests, parts, _ = pending
        mpi().Request.Waitall(requests)
        if operation is np.add:
            return np.bincount(self._places, parts, len(self._shared)).astype(parts.dtype, copy=False)
        result = parts[self._spans[self.comm.rank]].copy()
        operation.at(result, self._places, parts)
        return result


class _Packer:
    """Gathers some entries of a vector where it lives, so that only those cross to the host and back."""

    def __init__(self, context: Context, entries: np.ndarray, length: int) -> None:
        self._entries, self._on_host, count = entries, context.backend.memory.on_host, len(entries)
        if not self._on_host:
            offsets = entries.astype(index_dtype(length)).reshape(1, -1, 1)
            spread = Binding("shared", 1, IndexMap(count, 1, 1, length, offsets))
            packed = Binding("packed", 1, IndexMap(count, 1, 1, count, strides=(1, 1, 1)))
            self._gather, self._scatter = transfer(context, spread, packed, 1), transfer(context, packed, spread, 1)
            self._packed = Vector(context, count)

    def take(self, v: Vector) -> np.ndarray:
        if self._on_host:
            return v._storage.host()[self._entries]
        self._gather.run([v], [self._packed], [False])
        return np.array(self._packed)

    def replace(self, v: Vector, values: np.ndarray) -> None:
        """Put these in the place of what `take` found."""
        if self._on_host:
            v._storage.host()[self._entries] = values
            v._buffer_changed()
            return
        self._scatter.run([self._packed.scale(-1)], [v], [True])  # a scatter only adds; this leaves exact zeros
        self._packed._storage.memory.upload(self._packed._storage.reserve(), values)
        self._packed._buffer_changed()
        self._scatter.run([self._packed], [v], [True])

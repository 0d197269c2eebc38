"""The tables that operators on one restriction share."""

import weakref
from dataclasses import replace

import numpy as np

from ceedpy.backends.host_memory import HostMemory
from ceedpy.backends.mesh_tables import MeshTables
from ceedpy.interface.index_map import IndexMap


def two_elements():
    return IndexMap(2, 2, 1, 3, np.array([[[0, 1], [1, 2]]], np.int32))


def test_a_scatter_is_kept_until_any_of_its_maps_goes():
    tables, first, second = MeshTables(HostMemory()), two_elements(), two_elements()
    scatter = weakref.ref(tables.scatter([first, second], 1, 0))
    assert tables.scatter([first, second], 1, 0) is scatter()
    assert tables.scatter([first], 1, 0) is not scatter()
    del second
    assert scatter() is None


def test_offsets_are_as_wide_as_the_kernel_reads_them():
    lengthened = replace(two_elements(), length=2**32)
    table, _ = MeshTables(HostMemory()).offsets(lengthened, 1)
    assert lengthened.plan(0).wide
    assert list(table.handle.view(np.int64)) == [0, 1, 1, 2]

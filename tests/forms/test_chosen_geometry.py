"""What `geometry="auto"` stands for, by the threads and the size."""

import pytest
from small_meshes import box

from ceedpy import Ceed, Space
from ceedpy.forms.geometry import chosen_geometry


@pytest.mark.parametrize("resource", ["/cpu/self"], indirect=True)
@pytest.mark.parametrize(
    ("options", "side", "expected"),
    [
        ({"threads": 1}, 20, "stored"),
        ({"threads": 2}, 20, "stored"),
        ({"threads": 16}, 20, "recomputed"),
        ({"threads": 16}, 4, "stored"),  # in the caches
        ({"threads": 16, "deterministic": True}, 20, "stored"),
    ],
)
def test_many_threads_recompute_what_would_come_from_main_memory(resource, options, side, expected):
    mesh = box("hexahedron", side).transform(lambda x: x + 0.1 * x.prod(0))
    F = Space(Ceed(resource, **options), mesh, 2).form(lambda du: (0, du), geometry="recomputed")
    assert chosen_geometry(F) == expected


def test_many_threads_still_store_a_straight_tetrahedrons_geometry():
    F = Space(Ceed("/cpu/self", threads=16), box("tetrahedron", 40), 1).form(lambda du: (0, du), geometry="recomputed")
    assert chosen_geometry(F) == "stored"

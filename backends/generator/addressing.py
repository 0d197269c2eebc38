"""Where an element's entries lie in a vector that needs no offsets."""

from collections.abc import Callable

from ...interface.plan import Addressing
from ..target import Target
from .code import Code, Index, Integer
from .element import Element, Stream, flat
from .layout import Layout
from .signature import STRIDES, named
from .sweeps import Coordinates

Locator = Callable[[Integer, Coordinates], Integer]
"""From a component and a node's or point's coordinates to an index."""


def layout_of(stream: Stream, element: Element, target: Target) -> Layout:
    return Layout.of(target, element.plan.dtype, stream.restriction.nodes, stream.restriction.components)


def locator(code: Code, stream: Stream, element: Element, target: Target, e: Integer) -> Locator:
    extent = stream.P if stream.port.basis else element.Q
    if stream.restriction.addressing == Addressing.STRIDES:
        by_node, by_component, by_element = (Index(named(stream.restriction, f"by_{what}")) for what in STRIDES)
        return lambda c, at: by_element * e + by_component * c + by_node * flat(at, extent)
    layout = layout_of(stream, element, target)
    start = code.let(f"{stream.name}_start", layout.start(e), "int64")
    rest = Index("elements") - e // layout.group * layout.group
    narrow = 1 if layout.group == 1 else f"{rest} < {layout.group} ? {rest} : {layout.group}"
    width = code.let(f"{stream.name}_width", narrow)

    def index(c: Integer, at: Coordinates) -> Integer:
        along_x = len(at) > 1 and layout.line == extent
        place = (at[-1], flat(at[:-1], extent)) if along_x else layout.split(flat(at, extent))
        return layout.index(start, width, c, *place)

    return index


def plain_store(stream: Stream, index: Integer | str, value: str) -> str:
    """For an entry that has no other writer."""
    entry = f"{stream.vector}[{index}]"
    return f"if ({stream.vector}_adds) {entry} += {value}; else {entry} = {value};"

"""A Plan as the work on one element: streams of values, each through a tree of line contractions. It is frozen."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...interface.constants import EVAL_GRAD
from ...interface.ir.basis_plan import Factor
from ...interface.ir.plan import Addressing, Field, Plan, Port, RestrictionPlan
from ...interface.tracing.graph import Graph
from .components import ComponentSplit, split_components
from .contraction import nearly_equal
from .syntax.statements import Integer

Labels = tuple[str, ...]
"""The matrices that lead from the nodes to a partial result, one for each factor so far, z first."""
Coordinates = tuple[Integer, ...]

IDENTITY, INTERP, GRAD = "I", "B", "G"


@dataclass(frozen=True, eq=False)
class Stream:
    """All that passes through one port, or through one part of its basis."""

    name: str
    port_name: str
    port: Port
    is_output: bool
    by_copy: bool
    """Whether each copy of the kernel has one component, and not all."""
    P: tuple[int, ...]
    """The nodes of each factor. With no basis they are the points."""
    first: int = 0
    """The number of its first node, among the restriction's."""
    matrices: tuple[Mapping[str, np.ndarray], ...] = ()
    """Each factor's matrices, by label."""
    paths: tuple[Labels, ...] = ()

    @property
    def components(self) -> int:
        return 1 if self.by_copy else self.restriction.components

    @property
    def restriction(self) -> RestrictionPlan:
        return self.port.restriction

    @property
    def vector(self) -> str:
        return f"{'output' if self.is_output else 'input'}{self.port.vector}"

    @property
    def nodes(self) -> int:
        return math.prod(self.P)

    def node(self, at: Coordinates) -> Integer:
        """A node's number in the restriction."""
        return flat(at, self.P) + self.first

    def component(self, c: Integer, copy: Integer) -> Integer:
        return copy if self.by_copy else c

    def matrix(self, path: Labels) -> np.ndarray:
        """The last matrix on this path."""
        return self.matrices[len(path) - 1][path[-1]]

    def branches(self, depth: int) -> dict[Labels, list[str]]:
        """Each partial result after `depth` factors, and the matrices that are applied to it next."""
        tree: dict[Labels, list[str]] = {}
        for path in self.paths:
            if path[depth] not in tree.setdefault(path[:depth], []):
                tree[path[:depth]].append(path[depth])
        return tree


class Use(NamedTuple):
    """A field's part in the kernel. Each direction is a signed sum of paths. With no basis the one path is empty."""

    name: str
    field: Field
    by_copy: bool
    components: int
    directions: Sequence[Sequence[tuple[int, Stream, Labels]]]

    @property
    def size(self) -> int:
        return len(self.directions) * self.components


@dataclass(frozen=True)
class Dataflow:
    plan: Plan
    Q: tuple[int, ...]
    """The points of each factor. Unless all bases agree on two or three, an element is one long line of points."""
    copies: int
    """Replicas of the kernel, one for each component, or 1."""
    graph: Graph
    """The graph of one copy."""
    input_uses: tuple[Use, ...]
    output_uses: tuple[Use, ...]
    inputs: tuple[Stream, ...]
    outputs: tuple[Stream, ...]
    direct: tuple[Stream, ...]
    """The streams with no basis, which are among neither of those."""
    streams: tuple[Stream, ...]

    @classmethod
    def of(cls, plan: Plan, splits: bool = True) -> "Dataflow":
        Q, split = _common_points(plan), split_components(plan) if splits else ComponentSplit(1, plan.graph)
        (read, sources), (written, sinks) = _side(plan.inputs, False, Q, split), _side(plan.outputs, True, Q, split)
        inputs, outputs = (tuple(s for s in side if s.port.basis) for side in (sources, sinks))
        direct = tuple(s for s in sources + sinks if not s.port.basis)
        return cls(plan, Q, split.copies, split.graph, read, written, inputs, outputs, direct, sources + sinks)

    def __str__(self) -> str:
        lines = [f"points {self.Q}, copies {self.copies}, {len(self.graph.nodes)} nodes in the graph"]
        for s in self.streams:
            lines.append(f"{s.name}: {s.components} × {s.P} of {s.vector} {' '.join(map(''.join, s.paths))}".rstrip())
        return "\n".join(lines)

    @property
    def is_factored(self) -> bool:
        return len(self.Q) > 1

    @property
    def lines(self) -> int:
        """The number of lines of points along the last factor."""
        return math.prod(self.Q[:-1])

    @property
    def products(self) -> int:
        """With one factor, the multiplications that take one point from the nodes and back."""
        return sum(stream.components * stream.nodes * len(stream.paths) for stream in self.inputs + self.outputs)

    def is_passive(self, stream: Stream) -> bool:
        return all(stream.restriction != output.restriction for output in self.outputs)

    def is_constant(self, stream: Stream) -> bool:
        """Whether it has no basis, and one value for all of an element's points."""
        return not stream.port.basis and stream.restriction.nodes < self.plan.points

    def is_like_tangents(self, use: Use) -> bool:
        """Whether it is the gradient of a passive vector field, as that of the coordinates is."""
        streams = [stream for terms in use.directions for _, stream, _ in terms]
        return use.field.mode == EVAL_GRAD and use.components > 1 and all(map(self.is_passive, streams))

    @property
    def linear(self) -> list[Stream]:
        """The passive inputs with two nodes in each factor, and more points."""
        return [s for s in self.inputs if set(s.P) == {2} and self.Q[-1] > 2 and not s.by_copy and self.is_passive(s)]


def with_constants_in_place(plan: Plan) -> Plan:
    """Quadrature data with one node, which its basis only copies to the points, is read there with no basis."""

    def changed(field: Field) -> Field:
        port = field.port
        if not (port and port.basis and port.restriction.addressing == Addressing.BACKEND and port.basis.nodes == 1):
            return field
        table = port.basis.table(field.mode)
        return replace(field, port=replace(port, basis=None)) if len(table) == 1 and (table == 1).all() else field

    return replace(plan, inputs=tuple(map(changed, plan.inputs)))


def flat(coordinates: Sequence[Integer], extents: Sequence[int]) -> Integer:
    """The number of a node or point in a box. The first coordinate may stand for several."""
    number: Integer = 0
    for coordinate, extent in zip(coordinates, extents[len(extents) - len(coordinates) :]):
        number = number * extent + coordinate
    return number


def _common_points(plan: Plan) -> tuple[int, ...]:
    fields = plan.inputs + plan.outputs
    found = {basis.Q for field in fields if (basis := field.port.basis if field.port else field.weights)}
    is_factored = len(found) == 1 and len(Q := found.pop()) <= 3 and not any(map(_mixes_unread_part, plan.inputs))
    return Q if is_factored else (plan.points,)


def _mixes_unread_part(field: Field) -> bool:
    """A tridiagonal orientation reaches from one part into the next, but only those that a path starts at are read."""
    if not (field.port and (basis := field.port.basis) and field.port.restriction.band > 1):
        return False
    return len({path.part for paths in basis.directions(field.mode) for path in paths}) < len(basis.parts)


def _side(
    fields: Sequence[Field], is_output: bool, Q: tuple[int, ...], split: ComponentSplit
) -> tuple[tuple[Use, ...], tuple[Stream, ...]]:
    """The uses and the streams of the inputs, or of the outputs. Fields with one port share its streams."""
    names = [_identifier(f"{'out' if is_output else 'in'}{i}_{field.name}") for i, field in enumerate(fields)]
    uses = [Use(name, field, False, 1, [()]) for name, field in zip(names, fields)]  # as weights stay
    streams: list[Stream] = []
    for port in dict.fromkeys(field.port for field in fields if field.port):
        users = [i for i, field in enumerate(fields) if field.port == port]
        by_copy = split.copies > 1 and (is_output or port in split.inputs)
        whole = Stream(names[users[0]], names[users[0]], port, is_output, by_copy, Q)
        parts, paths = _parts(whole, [fields[i] for i in users], Q)
        streams += [part for part in parts if part.paths]
        for i, directions in zip(users, paths):
            terms = [[(sign, parts[part], labels) for sign, part, labels in each] for each in directions]
            uses[i] = Use(names[i], fields[i], by_copy, whole.components, terms)
    return tuple(uses), tuple(streams)


def _parts(
    whole: Stream, fields: Sequence[Field], Q: tuple[int, ...]
) -> tuple[list[Stream], list[list[list[tuple[int, int, Labels]]]]]:
    """A port's streams, and for each direction of each field the sign, part and labels of its paths."""
    if (basis := whole.port.basis) is None:
        return [replace(whole, paths=((),))], [[[(1, 0, ())]] for _ in fields]
    if len(Q) == 1:
        tables = [{f"{f.mode.name[5:].lower()}{d}": m for d, m in enumerate(basis.table(f.mode))} for f in fields]
        matrices = {label: matrix for each in tables for label, matrix in each.items()}
        stream = replace(whole, P=(basis.nodes,), matrices=(matrices,), paths=tuple((label,) for label in matrices))
        return [stream], [[[(1, 0, (label,))] for label in each] for each in tables]
    labelled = [tuple(map(_labelled, factors)) for factors in basis.parts]

    def labels(part: int, numbers: Sequence[int]) -> Labels:
        return tuple(list(matrices)[number] for matrices, number in zip(labelled[part], numbers))

    paths = [
        [[(sign, part, labels(part, numbers)) for numbers, part, sign in each] for each in basis.directions(field.mode)]
        for field in fields
    ]
    streams = []
    for number, factors in enumerate(basis.parts):
        own = [path for field in paths for each in field for _, part, path in each if part == number]
        if whole.is_output and not own:  # every node of an output is written, if only with zero
            own = [labels(number, [0] * len(Q))]
        name, P = f"{whole.name}_part{number}" if number else whole.name, tuple(factor.P for factor in factors)
        part = replace(whole, name=name, P=P, first=basis.first_node(number), matrices=labelled[number])
        streams.append(replace(part, paths=tuple(dict.fromkeys(own))))
    return streams, paths


def _labelled(factor: Factor) -> dict[str, np.ndarray]:
    (values, *others), identity = factor.matrices, np.eye(factor.P)
    first = {IDENTITY: identity} if nearly_equal(identity, values) else {INTERP: values}
    return first | {f"{GRAD}{number or ''}": matrix for number, matrix in enumerate(others)}


def _identifier(text: str) -> str:
    return "_".join(re.findall("[A-Za-z0-9]+", text))[:32].rstrip("_")

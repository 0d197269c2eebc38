"""A graph as a function of one point."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple

from ...interface.tracing.counts import compile_cost
from ...interface.tracing.graph import Graph, Node
from . import opaque
from .syntax.dialect import Dialect
from .syntax.kernel import Function
from .syntax.statements import Array, Code, Let, Store

Named = tuple[str, int]
"""A name and a length."""
_POLYNOMIAL = "add", "subtract", "multiply", "negative"


def entries(arrays: Sequence[Named]) -> list[str]:
    return [f"{name}[{i}]" for name, size in arrays for i in range(size)]


def _evaluated(
    graph: Graph, inputs: Sequence[Named], dialect: Dialect, dtype: str, apply: Callable[..., str]
) -> tuple[list[str], list[Named]]:
    """The graph's results, and the arrays that it reads."""
    parameters = [("parameter", graph.parameters)] if graph.parameters else []
    results = graph.evaluate(
        entries(inputs), entries(parameters), lambda number: dialect.broadcast(dialect.literal(number, dtype)), apply
    )
    return list(results), [*inputs, *parameters]


def _pointers(read: Sequence[Named], written: Sequence[Named]) -> str:
    return ", ".join([*(f"const value *{name}" for name, _ in read), *(f"value *{name}" for name, _ in written)])


def pointwise_function(
    graph: Graph,
    inputs: Sequence[Named],
    outputs: Sequence[Named],
    dialect: Dialect,
    dtype: str,
    tangents: Sequence[Named] = (),
) -> Function:
    """`pointwise(inputs..., parameter, outputs...)`. `parameter` is left out if the graph has none.

    A polynomial in the `tangents`, such as their determinant, is far from subnormal. So the dialect's `reciprocal`
    serves to divide by it.
    """
    code, numbers, polynomials = Code(), count(), set(entries(tangents))

    def apply(operation: str, *operands: Any) -> str:
        if operation == "result":
            return f"{operands[1]}[{operands[0]}]"
        if operation == "call":
            return opaque.emit_call(code, f"t{next(numbers)}", operands[0], operands[1:])
        name, type = f"t{next(numbers)}", "truth" if Node(operation).is_truth else "value"
        if operation in _POLYNOMIAL and polynomials.issuperset(operands):
            polynomials.add(name)
        is_safe = operation == "divide" and operands[1] in polynomials
        if is_safe and (statement := dialect.reciprocal(f"{name}_inverse", operands[1], dtype)):
            code(statement)
            operation, operands = "multiply", (operands[0], f"{name}_inverse")
        code(Let(type, name, dialect.operation(operation, operands, dtype)))
        return name

    results, read = _evaluated(graph, inputs, dialect, dtype, apply)
    code(*map(Store, entries(outputs), results))
    leading = opaque.LEADING_PARAMETERS if graph.opaque else ""
    return Function("pointwise", leading + _pointers(read, outputs), code)


def call_pointwise(
    code: Code,
    inputs: Sequence[tuple[str, Sequence[str]]],
    parameters: Sequence[str],
    outputs: Sequence[Named],
    leading: Sequence[str] = (),
) -> None:
    """Fill the input arrays from expressions, declare the output arrays, and call."""
    filled = [*inputs, ("parameter", parameters)] if parameters else inputs
    code(*(Array("const value", name, values) for name, values in filled))
    code(*(f"value {name}[{size}];" for name, size in outputs))
    code(f"pointwise({', '.join([*leading, *(name for name, _ in (*filled, *outputs))])});")


# A long graph is a row of short functions, since a C compiler's time grows with the square of a function's length.

_LONG = 1500
"""Beside this much arithmetic a call is free."""
_PART = 400


class _Step(NamedTuple):
    part: int
    target: str
    expression: str
    operands: Sequence[str]


def is_long(graph: Graph) -> bool:
    return not graph.opaque and sum(compile_cost(node.operation) for node in graph.nodes if node.operands) > _LONG


def pointwise_in_parts(
    graph: Graph, inputs: Sequence[Named], outputs: Sequence[Named], dialect: Dialect, dtype: str
) -> list[Function]:
    """As `pointwise_function`, after the parts that it calls. They hand values on through the array `kept`."""
    steps: list[_Step] = []
    types: dict[str, str] = {}
    cost = 0

    def apply(operation: str, *operands: str) -> str:
        nonlocal cost
        name = f"t{len(steps)}"
        types[name] = "truth" if Node(operation).is_truth else "value"
        steps.append(_Step(cost // _PART, name, dialect.operation(operation, operands, dtype), operands))
        cost += compile_cost(operation)
        return name

    results, read = _evaluated(graph, inputs, dialect, dtype, apply)
    for number, (entry, result) in enumerate(zip(entries(outputs), results), cost):
        steps.append(_Step(number // _PART, entry, result, [result]))
    parts, kept = _parts(steps, types)

    declared, passed = _pointers(read, outputs), ", ".join(name for name, _ in (*read, *outputs))
    functions = [Function(f"part{i}", f"{declared}, value *kept", part, inlined=False) for i, part in enumerate(parts)]
    code = Code()
    code(f"value kept[{max(kept, 1)}];", *(f"{function.name}({passed}, kept);" for function in functions))
    return [*functions, Function("pointwise", declared, code, inlined=False)]


def _parts(steps: Sequence[_Step], types: dict[str, str]) -> tuple[list[Code], int]:
    """Each part's code, and the length of `kept`. A place there is free again once its last reader has loaded it."""
    last_part = {name: step.part for step in steps for name in step.operands}
    parts = [Code() for _ in range(steps[-1].part + 1)]
    at_hand: set[tuple[int, str]] = set()
    places: dict[str, int] = {}
    free: list[int] = []
    for part, target, expression, operands in steps:
        code = parts[part]
        for name in operands:
            if name in types and (part, name) not in at_hand:
                code(f"const {types[name]} {name} = ({types[name]})kept[{places[name]}];")
                at_hand.add((part, name))
                if last_part[name] == part:
                    free.append(places.pop(name))
        if target not in types:
            code(Store(target, expression))
            continue
        code(Let(types[target], target, expression))
        at_hand.add((part, target))
        if last_part[target] > part:
            places[target] = free.pop() if free else len(places)
            code(f"kept[{places[target]}] = (value){target};")
    return parts, len(places) + len(free)

"""The operations of a graph, counted in three ways: as arithmetic, as time, and as code for a compiler."""

import re
from functools import lru_cache

from .graph import BINARY_FUNCTIONS, UNARY_FUNCTIONS, Graph, Node

_FUNCTIONS = UNARY_FUNCTIONS + BINARY_FUNCTIONS
_GIVEN = "input", "parameter", "constant"
_TIMES = (
    dict.fromkeys(_FUNCTIONS, 40) | dict.fromkeys(_GIVEN, 0) | {"divide": 10, "sqrt": 10, "absolute": 1, "negative": 0}
)
_SUBSCRIPT = re.compile(r"\[[^\[\]]*\]")
_ARITHMETIC = re.compile(r"[\w)]\s*[-+*/]=?\s*[\w(]")
_NAME_BEFORE_BRACKET = re.compile(r"\b(\w+)(?=\)?\s*\()")
_DEEPEST = 32


def flops(graph: Graph, per_call: int) -> int:
    """The floating-point operations at one point. A call of a C QFunction has `per_call`."""
    counts = dict.fromkeys((*_GIVEN, "result"), 0) | {"call": per_call}
    return sum(counts.get(node.operation, 1) for node in graph.nodes)


def operations(node: Node) -> int:
    """Its time, in additions."""
    return _TIMES.get(node.operation, 1)


def compile_cost(operation: str) -> int:
    """A C compiler's time, in plain operations. An elementary function is a loop over the lanes."""
    return 20 if operation in _FUNCTIONS else 1


def code_size(graph: Graph) -> int:
    """The length of the code at one point, which decides unrolling and registers."""
    function = graph.opaque
    if function is None or function.source is None:
        return len(graph.nodes)
    calls = sum(node.operation == "call" for node in graph.nodes)
    return len(graph.nodes) + calls * _in_source(function.source, function.name)


def inlined_size(graph: Graph) -> int:
    """That length on a GPU, whose compiler writes out each elementary function."""
    return code_size(graph) + sum(time for node in graph.nodes if (time := operations(node)) > _TIMES["divide"])


@lru_cache(16)
def _in_source(source: str, name: str) -> int:
    """The operators in a C function and in all that it calls, as if each loop ran once."""
    bodies, counts = _bodies(source), dict[str, int]()

    def count(name: str, depth: int) -> int:
        if name in bodies and name not in counts and depth < _DEEPEST:
            body, counts[name] = _SUBSCRIPT.sub("", bodies[name]), 0
            called = sum(count(other, depth + 1) for other in _NAME_BEFORE_BRACKET.findall(body))
            counts[name] = len(_ARITHMETIC.findall(body)) + called
        return counts.get(name, 0)

    return count(name, 0)


def _bodies(source: str) -> dict[str, str]:
    bodies, depth, name, start = {}, 0, "", 0
    for brace in re.finditer("[{}]", source):
        depth += 1 if brace[0] == "{" else -1
        if (brace[0], depth) == ("{", 1):
            name, start = ["", *_NAME_BEFORE_BRACKET.findall(source, start, brace.start())][-1], brace.end()
        elif depth == 0:
            bodies[name], start = source[start : brace.start()], brace.end()
    return bodies

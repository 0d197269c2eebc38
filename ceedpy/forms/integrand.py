"""A user's pointwise function in physical coordinates, traced once for all the kernels that use it."""

import copy
import inspect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..interface import checks, limits
from ..interface.errors import CeedError
from ..interface.parameters import Parameters, fix_shapes, shapes_of
from ..interface.tracing.arrays import array
from ..interface.tracing.eigenvalues import with_limits
from ..interface.tracing.graph import Builder, Graph
from ..interface.tracing.scalar import Scalar, node_of
from ..interface.tracing.trace import Shape, trace
from ..space.parameters import as_argument
from .degrees import polynomial_degrees
from .energy import with_gradient


class Integrand:
    """`offered` has the shapes of the arguments that the function may name, and `results` of what it returns: a
    number, or (f0, f1) for each of the `parts`. A shape that is None is left to the function.

    With `state`, it also returns a mapping from those names to new values, which follow the other results. With
    `gradient_by`, it returns an energy, and the results are that one's derivatives by these arguments.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        offered: Mapping[str, Shape],
        results: Mapping[str, Shape | None],
        parts: Sequence[str] = (),
        state: Mapping[str, Shape | None] | None = None,
        gradient_by: Sequence[str] = (),
    ) -> None:
        if not callable(function):
            raise CeedError(f"expected a pointwise function, not {checks.describe(function)}")
        self.name = getattr(function, "__name__", type(function).__name__)
        try:
            declared = list(inspect.signature(function).parameters.values())
        except ValueError:
            raise CeedError(f"{self.name} has no signature; wrap it, as in lambda u: {self.name}(u)") from None
        positional = [a for a in declared if a.kind in (a.POSITIONAL_ONLY, a.POSITIONAL_OR_KEYWORD)]
        keywords = [a for a in declared if a.kind == a.KEYWORD_ONLY]
        for a in positional:
            if a.name not in offered and a.default is a.empty:
                raise CeedError(
                    f"{self.name} asks for {a.name!r}, but here there are only {', '.join(offered)}. "
                    "Give a field with fields=, or make a parameter keyword-only"
                )
        self._arguments = {a.name: offered[a.name] for a in positional if a.name in offered}
        self.constants = {a.name for a in positional} - offered.keys()
        """The positional arguments that keep their defaults."""
        self.is_tested, kept = bool(parts), {new_state(name): shape for name, shape in (state or {}).items()}
        outputs: dict[str, Any] = {**({"the energy": ()} if gradient_by else results), **kept}
        defaults = {a.name: a.default for a in keywords if a.default is not a.empty}
        self.parameters = Parameters([a.name for a in keywords], defaults)
        shapes = shapes_of(self.parameters)
        checks.integer("the size of the parameters", sum(map(math.prod, shapes.values())), 0, limits.POINT_VALUES)

        def call(*values: Any, **parameters: Any) -> Any:
            given = dict(zip(self._arguments, values))
            run = partial(function, *(given.get(a.name, a.default) for a in positional), **parameters)
            new: list[Any] = []
            if state:
                run = partial(_state_apart, run, list(state), new, is_pair=len(parts) == 1 and not gradient_by)
            result = with_limits(run) if gradient_by else run()
            found = (*(_in_order(result, parts) if parts and not gradient_by else [_unwrapped(result)]), *new)
            outputs.update(
                {name: np.array(x, object).shape for name, x in zip(outputs, found) if outputs[name] is None}
            )
            return found

        try:
            graph = trace(call, list(self._arguments.values()), outputs, shapes)
            if gradient_by:
                numbers = _grouped(list(range(graph.inputs)), self._arguments)
                by = [i for name in gradient_by for i in numbers.get(name, np.full(offered[name], None)).flat]
                graph = with_gradient(graph, by)
        except CeedError as error:
            raise CeedError(f"cannot trace {self.name}: {error}") from error
        fix_shapes(self.parameters)
        known: dict[str, Any] = {**results, **outputs}
        self._adopt(graph, {name: known[name] for name in [*results, *kept]})

    def _adopt(self, graph: Graph, results: Mapping[str, Shape]) -> None:
        self._graph, self.results = graph, results
        used = _grouped([i in self._graph.used_inputs for i in range(self._graph.inputs)], self._arguments)
        self.needs = {name for name, flags in used.items() if flags.any()}
        """The arguments that the results really depend on."""
        nodes = (self._graph.nodes[output] for output in self._graph.outputs)
        nonzero = [node.operation != "constant" or float.fromhex(node.value) != 0 for node in nodes]
        self.gives = {name for name, flags in _grouped(nonzero, results).items() if flags.any()}
        """The results that are not zero."""

    @property
    def arguments(self) -> Mapping[str, Shape]:
        """Those that the function names."""
        return self._arguments

    @property
    def size(self) -> int:
        """How many numbers the results have."""
        return len(self._graph.outputs)

    def only(self, results: Collection[str]) -> "Integrand":
        """With the same parameters, and with no need of what only the other results read."""
        return self.rewritten(lambda builder, arguments, given: {name: given[name] for name in results})

    def rewritten(
        self, rewrite: Callable[..., Mapping[str, Any]], names: Mapping[str, str] | None = None
    ) -> "Integrand":
        """With the results of `rewrite(builder, arguments, results)`. Then some arguments may take other `names`."""
        builder = Builder(self._graph.inputs, self._graph.parameters)
        sides = (builder.inputs, self._arguments), (builder.replay(self._graph, builder.inputs), self.results)
        given = (_grouped([Scalar(builder, node) for node in nodes], shapes) for nodes, shapes in sides)
        results = {name: np.asarray(result, object) for name, result in rewrite(builder, *given).items()}
        graph = builder.finish([node_of(builder, x) for result in results.values() for x in result.flat])
        new = copy.copy(self)
        new._arguments = {(names or {}).get(name, name): shape for name, shape in self._arguments.items()}
        new._adopt(graph, {name: result.shape for name, result in results.items()})
        return new

    def degrees(self, arguments: Mapping[str, float]) -> dict[str, float]:
        """The polynomial degree of each result that is not zero, from those of the arguments."""
        inputs = [arguments[name] for name, shape in self._arguments.items() for _ in range(math.prod(shape))]
        results = _grouped(polynomial_degrees(self._graph, inputs), self.results)
        return {name: results[name].max() for name in self.gives}

    def __call__(self, builder: Builder, values: Mapping[str, Any]) -> dict[str, Any]:
        """The results, within the trace of a QFunction that has the same parameters."""
        entries = (np.ravel(values.get(name, np.zeros(shape))) for name, shape in self._arguments.items())
        outputs = builder.replay(self._graph, [node_of(builder, x) for group in entries for x in group])
        results = _grouped([Scalar(builder, node) for node in outputs], self.results)
        return {name: array(result)[()] for name, result in results.items()}


def new_state(name: str) -> str:
    """The result that a state's new value is."""
    return f"new {name}"


def _state_apart(function: Callable[[], Any], names: list[str], new: list[Any], is_pair: bool) -> Any:
    """What the function returns before its new state, which goes to `new`."""
    result, form = function(), "(f0, f1, {...})" if is_pair else "a pair of its result and {...}"
    if not (isinstance(result, tuple) and len(result) == 2 + is_pair and isinstance(result[-1], Mapping)):
        raise CeedError(f"with state it must return {form}, where the mapping has the new values of {names}")
    values = {as_argument(name): value for name, value in result[-1].items()}
    if values.keys() != {*names}:
        raise CeedError(f"it returns new values of {list(values)}, but the state is {names}")
    new += [values[name] for name in names]
    return result[:2] if is_pair else result[0]


def _unwrapped(result: Any) -> Any:
    return result[0] if isinstance(result, tuple) and len(result) == 1 else result


def _grouped(entries: list[Any], shapes: Mapping[str, Shape]) -> dict[str, np.ndarray]:
    rest = iter(entries)
    return {name: np.fromiter(rest, object, math.prod(shape)).reshape(shape) for name, shape in shapes.items()}


def _in_order(result: Any, parts: Sequence[str]) -> tuple[Any, ...]:
    """Each part's f0 and f1."""
    pairs = [result]
    if len(parts) > 1:
        if not isinstance(result, Mapping) or result.keys() - parts:
            raise CeedError(f"it must return a mapping from some of the parts {list(parts)} to their pairs (f0, f1)")
        pairs = [result.get(part, (0, 0)) for part in parts]
    if any(isinstance(pair, tuple) and len(pair) == 3 and isinstance(pair[2], Mapping) for pair in pairs):
        raise CeedError("it returns new values of a state; give the first ones, as in state={'plastic': 0.0}")
    if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise CeedError("it must return the pair (f0, f1), for the integral of v·f0 + ∇v·f1; either may be 0")
    return sum(pairs, ())

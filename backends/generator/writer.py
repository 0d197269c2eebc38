"""What a kernel gathers as a schedule writes it: tables, helper functions, and the call of the physics."""

from collections.abc import Callable
from itertools import product

from . import opaque
from .contraction import Contractions, Tables
from .dataflow import Coordinates, Dataflow, Labels, Stream, Use
from .pointwise import call_pointwise, is_long, pointwise_function, pointwise_in_parts
from .syntax.dialect import Dialect
from .syntax.kernel import Function
from .syntax.statements import Array, Code, Index, Integer, Store, guarded


class Writer:
    def __init__(self, flow: Dataflow, dialect: Dialect, constant_memory: bool = False) -> None:
        self.flow, self.dialect, self.tables = flow, dialect, Tables()
        self.contractions = Contractions(dialect, flow.plan.dtype, self.tables, constant_memory)

    def functions(self) -> list[Function]:
        flow, contractions = self.flow, self.contractions.functions
        inputs, outputs = ([(use.name, use.size) for use in uses] for uses in (flow.input_uses, flow.output_uses))
        arguments = flow.graph, inputs, outputs, self.dialect, flow.plan.dtype
        if self.dialect.never_inline and is_long(flow.graph):
            return [*contractions, *pointwise_in_parts(*arguments)]
        taken, called = [function.name for function in contractions], flow.graph.opaque
        calls = [opaque.call_function(called, self.dialect, taken)] if called else []
        tangents = [(use.name, use.size) for use in flow.input_uses if flow.is_like_tangents(use)]
        return [*contractions, *calls, pointwise_function(*arguments, tangents)]

    def at_point(
        self,
        code: Code,
        point: Coordinates,
        get: Callable[[Stream, Labels, int], str],
        put: Callable[[Stream, Labels, int, str], None],
        is_real: str | None = None,
        is_unrolled: bool = False,
    ) -> None:
        """Run the physics at one point. `get` and `put` take a path and a component.

        `is_real` is the condition for the point to count in the Plan's total, where a schedule repeats some.
        `is_unrolled` says that the compiler knows the point's last coordinate.
        """
        flow = self.flow
        parameters = [self.dialect.broadcast(f"parameters[{i}]") for i in range(flow.graph.parameters)]
        inputs = [
            (use.name, [self._weight(code, use, point, is_unrolled)] if use.field.weights else self._values(use, get))
            for use in flow.input_uses
        ]
        outputs = [(use.name, use.size) for use in flow.output_uses]
        call_pointwise(code, inputs, parameters, outputs, opaque.leading_arguments(flow.graph.opaque))
        for output, input in flow.plan.total:
            result, source = flow.output_uses[output], flow.input_uses[input]
            for i in range(result.size):
                place = Index("copy") + i * flow.copies if result.by_copy and not source.by_copy else i
                code(guarded(is_real, Store("own_total", f"{source.name}[{place}] * {result.name}[{i}]", "+=")))
        sums: dict[tuple[Stream, Labels], list[tuple[int, Use, int]]] = {}
        for use in flow.output_uses:
            for direction, terms in enumerate(use.directions):
                for sign, stream, path in terms:
                    sums.setdefault((stream, path), []).append((sign, use, direction * use.components))
        for stream, path in dict.fromkeys([*sums, *((s, path) for s in flow.outputs for path in s.paths)]):
            for c in range(stream.components):
                addends = [(sign, f"{use.name}[{start + c}]") for sign, use, start in sums.get((stream, path), ())]
                put(stream, path, c, self.contractions.combination(addends))

    def fence(self, code: Code, number: Integer) -> None:
        """A branch that is never taken. The compiler would else start later work early, and run out of registers."""
        if self.dialect.trap:
            code(f"if (elements == {-1 - number}) {self.dialect.trap}")

    def _weight(self, code: Code, use: Use, point: Coordinates, is_unrolled: bool) -> str:
        basis, dtype = use.field.weights, self.flow.plan.dtype
        assert basis
        weights = [table.array for table in basis.weights] if self.flow.is_factored else [basis.point_weights]
        if not is_unrolled:
            entries = [f"tables[{self.tables.place(factor) + i}]" for factor, i in zip(weights, point)]
            return self.dialect.broadcast(" * ".join(entries))
        entries, along_x = [], weights[-1]
        for factor, i in zip(weights, point[:-1]):
            if isinstance(i, int):
                along_x = along_x * factor[i]
            else:
                entries.append(f"tables[{self.tables.place(factor) + i}]")
        code(Array("const real", f"{use.name}_table", [self.dialect.literal(x, dtype) for x in along_x]))
        return " * ".join([*entries, f"{use.name}_table[{point[-1]}]"])

    def _values(self, use: Use, get: Callable[[Stream, Labels, int], str]) -> list[str]:
        values = []
        for terms, c in product(use.directions, range(use.components)):
            addends = [(sign, get(stream, path, c)) for sign, stream, path in terms]
            values.append(self.contractions.combination([(sign, x if sign > 0 else f"({x})") for sign, x in addends]))
        return values

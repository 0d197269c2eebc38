"""The printer: what the C-like languages have in common. Each of `backends/dialects/` adds its own spelling."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ....interface.tracing import graph
from .kernel import ENTRY, Argument, BlocksKernel, Kernel
from .statements import Array, Code, If, Let, Loop, Scope, Statement, Store

_OPERATORS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    graph.HELD: "{}",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "logical_and": "{} & {}",
    "logical_or": "{} | {}",
    "logical_not": "{} == 0",
}


@dataclass(frozen=True)
class ForeignSource:
    """How a module takes in the source of a C QFunction."""

    on_host: bool = False
    """It is called on all the lanes at once, and its address will do in place of its source."""
    has_standard_headers: bool = True
    around_all: tuple[str, str] = ("", "")
    """Lines before and after the types, the source and the call."""
    around_source: tuple[str, str] = ("", "")


class Dialect:
    """Code can use the types `real`, `int64`, `value` (a real for each element in hand) and `truth`."""

    int64 = "long long"
    inline = "static inline"
    never_inline: str | None = None
    """Where a long pointwise function is to be cut into parts."""
    unroll = "#pragma unroll"
    restrict = "__restrict__"
    global_space = ""
    constant_space: str | None = None
    """Where coefficients are cheaper to read than as literals."""
    spells_nvidia_features = False
    """Whether it can spell what a target's `async_copies` and `ordered_blocks` allow."""
    trap = ""
    """A statement that ends the kernel with an error, where fences have been seen to pay."""
    has_claims = False
    """Whether it can spell what a target's `counters` allow."""
    has_matrix_products = False
    foreign: ForeignSource | None = None
    """For a language that can run C QFunctions."""
    private_is_cheap = True
    """Whether a thread's values can outlive a phase without taking the block's shared memory."""
    float_suffix = "f"
    """The ending of a mathematical function's name in float32."""

    def render(self, kernel: Kernel) -> str:
        lines = [*self.preamble(kernel), ""]
        if isinstance(kernel, BlocksKernel) and kernel.coefficients:
            numbers = ", ".join(self.literal(number, kernel.dtype) for number in kernel.coefficients)
            lines += [f"{self.constant_space} real coefficients[] = {{{numbers}}};", ""]
        for function in kernel.functions:
            kind = self.inline if function.inlined else self.never_inline
            head = f"{kind} void {function.name}({function.parameters})"
            lines += [f"{head};", ""] if function.foreign else [*self.lines(Scope(head, function.body)), ""]
        lines += self.entry(kernel)
        return "\n".join([*lines, ""]) + "".join(function.foreign for function in kernel.functions)

    def lines(self, statement: Statement, indent: str = "") -> list[str]:
        match statement:
            case str():
                return [indent + statement]
            case Code():
                return [line for each in statement.statements for line in self.lines(each, indent)]
            case Let(type, name, value):
                return [f"{indent}const {type} {name} = {value};"]
            case Store(target, value, operator):
                return [f"{indent}{target} {operator} {value};"]
            case Array(type, name, values):
                return [f"{indent}{type} {name}[{len(values)}] = {{{', '.join(map(self.initial_value, values))}}};"]
            case Scope(head, body):
                return self._compound(head, body, indent)
            case If(condition, body):
                return self._compound(f"if ({condition})", body, indent)
            case Loop(name, count, body, unroll):
                loop = self._compound(f"for (int {name} = 0; {name} < {count}; {name}++)", body, indent)
                return [indent + self.unroll, *loop] if unroll else loop

    def _compound(self, head: str, body: Statement, indent: str) -> list[str]:
        """A single statement follows its head on one line."""
        if not isinstance(body, Code):
            return [f"{indent}{head} {' '.join(self.lines(body))}"]
        return [indent + f"{head} {{".lstrip(), *self.lines(body, indent + "  "), indent + "}"]

    def initial_value(self, expression: str) -> str:
        """An entry of an array's initializer."""
        return expression

    def preamble(self, kernel: Kernel) -> list[str]:
        real = "double" if kernel.dtype == "float64" else "float"
        return [f"typedef {real} real;", f"typedef {self.int64} int64;", *self.value_types(kernel)]

    def value_types(self, kernel: Kernel) -> list[str]:
        return ["typedef real value;", "typedef int truth;"]

    def entry(self, kernel: Kernel) -> list[str]:
        raise NotImplementedError

    def declaration(self, argument: Argument) -> str:
        type = "int64" if argument.type == "index" else argument.type
        if not argument.pointer:
            return f"const {type} {argument.name}"
        const, restrict = "" if argument.writable else "const ", f"{self.restrict} " if argument.restrict else ""
        return f"{self.global_space} {const}{type} *{restrict}{argument.name}".lstrip()

    def literal(self, number: float, dtype: str) -> str:
        rounded = float(graph.rounded(number, dtype))
        if not math.isfinite(rounded):
            numerator = 0.0 if math.isnan(rounded) else math.copysign(1, rounded)
            return f"({self.literal(numerator, dtype)} / {self.literal(0.0, dtype)})"
        text = f"{rounded!r}f" if dtype == "float32" else repr(rounded)
        return f"({text})" if text[0] == "-" else text

    def broadcast(self, real: str) -> str:
        """A `value` from a `real`."""
        return real

    def operation(self, name: str, operands: Sequence[str], dtype: str) -> str:
        """One of a graph's operations, on operands that are names or literals."""
        if name in _OPERATORS:
            return _OPERATORS[name].format(*operands)
        if name == "where":
            return self.select(*operands)
        name = {"absolute": "fabs", "power": "pow"}.get(name, name.replace("arc", "a"))
        return self.call(name + self.float_suffix if dtype == "float32" else name, operands)

    def select(self, condition: str, yes: str, no: str) -> str:
        return f"{condition} ? {yes} : {no}"

    def call(self, function: str, operands: Sequence[str]) -> str:
        return f"{function}({', '.join(operands)})"

    def reciprocal(self, result: str, value: str, dtype: str) -> str | None:
        """Where a division has a branch, a statement with none that declares `result` as 1 / `value`.

        It is right to one unit in the last place, but may take a subnormal value or result for zero.
        """
        return None

    def load_once(self, entry: str) -> str:
        """Read an entry of global memory that will not be needed again."""
        return entry

    def start_copy(self, shared: str, entry: str, size: int) -> str:
        """For a target with `async_copies`. `size` is 4, 8 or 16 bytes, and both addresses are multiples of it."""
        raise NotImplementedError

    def close_copies(self) -> str:
        """Make a group, which may be empty, of the copies that the thread has started since the last one."""
        raise NotImplementedError

    def await_copies(self, but: int) -> str:
        """Wait for all the thread's groups but the latest few."""
        raise NotImplementedError

    def multiply_matrices(
        self, precision: str, sums: Sequence[Sequence[str]], left: Sequence[Sequence[str]], right: Sequence[str]
    ) -> str:
        """A whole warp adds the product of an m x k and a k x 8 matrix, with PTX's layout of the fragments.

        A thread has m / 8 rows of `sums` and of `left`, with 2 and k / 4 entries in each, and k / 4 of `right`.
        """
        raise NotImplementedError

    def atomic_add(self, entry: str, value: str) -> str:
        raise NotImplementedError


class BarrierDialect(Dialect):
    """A language in which a block's threads run one text and meet at barriers."""

    barrier: str
    block_number: str
    thread_number: str

    def heading(self, kernel: BlocksKernel) -> str:
        """All that comes before the entry point's name."""
        raise NotImplementedError

    def tile(self, kernel: BlocksKernel) -> str:
        raise NotImplementedError

    def conceal(self, name: str) -> str:
        """Make the compiler believe that an int has changed."""
        return ""

    def count_up(self, counter: str) -> str:
        """Where blocks may wait for each other: add 1, after all that the block wrote before its last barrier."""
        raise NotImplementedError

    def read_count(self, result: str, counter: str) -> str:
        """Declare an int: how often `count_up` has run. The thread then sees what was written before those."""
        raise NotImplementedError

    def claim(self, result: str, counter: str) -> str:
        """Declare an int with the counter's value, and add 1 to that, in one step."""
        return f"const int {result} = atomicAdd(&{counter}, 1);"

    def entry(self, kernel: Kernel) -> list[str]:
        assert isinstance(kernel, BlocksKernel)
        body = Code(self.tile(kernel)) if kernel.shared else Code()
        body(Let("int64", "block", self.block_number))
        body(f"{'int' if kernel.conceals_thread else 'const int'} thread = {self.thread_number};")
        body(*(f"{private};" for private in kernel.private))
        body(*kernel.phases[:1], *(phase.after(self.barrier) for phase in kernel.phases[1:]))
        arguments = ",\n    ".join(map(self.declaration, kernel.arguments))
        return self.lines(Scope(f"{self.heading(kernel)} {ENTRY}(\n    {arguments})", body))

"""The one piece of basis arithmetic in a kernel: a matrix times a line of values."""

from collections.abc import Sequence

import numpy as np

from .syntax.dialect import Dialect
from .syntax.kernel import Function
from .syntax.statements import Code, Let, Store

LITERAL_ENTRIES = 440
"""A larger matrix is read from the `tables` argument, since its code would outgrow the instruction cache."""

_ROWS_AT_ONCE = 8
_MOST_COEFFICIENTS = 1024


def nearly_equal(a: np.ndarray, b: np.ndarray) -> bool:
    """Equal but for the rounding of whoever computed a table."""
    return a.shape == b.shape and bool(np.abs(a - b).max() <= 4e-15 * np.abs(a).max())


class Tables:
    """The contents of a kernel's `tables` argument."""

    def __init__(self) -> None:
        self._starts: dict[bytes, int] = {}
        self._length = 0

    def place(self, table: np.ndarray, alignment: int = 1) -> int:
        data = table.astype(np.float64).tobytes()
        if data not in self._starts:
            self._length += -self._length % alignment
            self._starts[data] = self._length
            self._length += table.size
        return self._starts[data]

    def array(self, dtype: str) -> np.ndarray:
        whole = np.zeros(max(self._length, 1))
        for data, start in self._starts.items():
            whole[start : start + len(data) // 8] = np.frombuffer(data)
        return whole.astype(dtype)


class Contractions:
    def __init__(self, dialect: Dialect, dtype: str, tables: Tables, constant_memory: bool) -> None:
        self._dialect, self._dtype, self._tables = dialect, dtype, tables
        self._functions: dict[object, Function] = {}
        self.coefficients: dict[float, int] = {}
        self._in_constant_memory = constant_memory and dialect.constant_space and dtype == "float64"

    @property
    def functions(self) -> list[Function]:
        return list(self._functions.values())

    def emit(self, code: Code, name: str, terms: Sequence[tuple[np.ndarray, str]], result: str) -> None:
        """result = the sum of matrix @ line. Lines are named by pointers, and `result` is none of them."""
        matrices = [matrix for matrix, _ in terms]
        if matrices[0].size > LITERAL_ENTRIES:
            self._from_tables(code, terms, result)
            return
        key = tuple((matrix.shape, matrix.tobytes()) for matrix in matrices)
        if key not in self._functions:
            parameters = "".join(f"const value *x{m}, " for m in range(len(terms))) + "value *y"
            self._functions[key] = Function(f"{name}_{len(self._functions)}", parameters, self._literal(matrices))
        code(f"{self._functions[key].name}({', '.join(line for _, line in terms)}, {result});")

    def combination(self, terms: Sequence[tuple[float, str]]) -> str:
        def product(factor: float, name: str) -> str:
            magnitude = "" if abs(factor) == 1 else f"{self._coefficient(abs(factor))} * "
            return f" {'-' if factor < 0 else '+'} {magnitude}{name}"

        text = "".join(product(factor, name) for factor, name in terms if factor)
        return text.removeprefix(" + ").strip() or self._dialect.broadcast(self._dialect.literal(0, self._dtype))

    def _coefficient(self, number: float) -> str:
        is_short = number.hex().partition("p")[0].endswith("0" * 8)  # these fit into an instruction
        if is_short or not self._in_constant_memory or len(self.coefficients) >= _MOST_COEFFICIENTS:
            return self._dialect.literal(number, self._dtype)
        return f"coefficients[{self.coefficients.setdefault(number, len(self.coefficients))}]"

    def _literal(self, matrices: list[np.ndarray]) -> Code:
        """A centrosymmetric or skew-centrosymmetric matrix costs half, by the even-odd decomposition."""
        code, (rows, columns) = Code(), matrices[0].shape
        signs = [next((s for s in (1, -1) if nearly_equal(m, s * m[::-1, ::-1])), 0) for m in matrices]
        if 0 in signs or min(rows, columns) < 3 or _is_sparse(matrices):
            for i in range(rows):
                terms = [(matrix[i, j], f"x{m}[{j}]") for m, matrix in enumerate(matrices) for j in range(columns)]
                code(Store(f"y[{i}]", self.combination(terms)))
            return code
        pairs = range(columns // 2)
        for m in range(len(matrices)):
            for j in pairs:
                left, right = f"x{m}[{j}]", f"x{m}[{columns - 1 - j}]"
                code(f"const value even{m}_{j} = {left} + {right}, odd{m}_{j} = {left} - {right};")
        for i in range((rows + 1) // 2):
            kept: list[tuple[float, str]] = []  # the part that row i shares with its mirror image
            flipped: list[tuple[float, str]] = []
            for m, (row, sign) in enumerate(zip((matrix[i] for matrix in matrices), signs)):
                even = [((row[j] + row[-1 - j]) / 2, f"even{m}_{j}") for j in pairs]
                if columns % 2:
                    even.append((row[columns // 2], f"x{m}[{columns // 2}]"))
                odd = [((row[j] - row[-1 - j]) / 2, f"odd{m}_{j}") for j in pairs]
                kept += even if sign > 0 else odd
                flipped += odd if sign > 0 else even
            if i == rows - 1 - i:
                code(Store(f"y[{i}]", self.combination(kept)))
            else:
                code(Let("value", f"kept{i}", self.combination(kept)))
                code(Let("value", f"flipped{i}", self.combination(flipped)))
                code(f"y[{i}] = kept{i} + flipped{i};", f"y[{rows - 1 - i}] = kept{i} - flipped{i};")
        return code

    def _from_tables(self, code: Code, terms: Sequence[tuple[np.ndarray, str]], result: str) -> None:
        (rows, columns), step = terms[0][0].shape, _ROWS_AT_ONCE
        with code.loop("band", -(-rows // step)) as band:
            code(f"value sums[{step}];")
            code.each("r", step, f"sums[r] = {self.combination([])};")
            for matrix, line in terms:
                bands = np.pad(matrix, ((0, -rows % step), (0, 0))).reshape(-1, step, columns).transpose(0, 2, 1)
                start = self._tables.place(bands)
                with code.loop("j", columns) as j:
                    entry = f"tables[{start + (band * columns + j) * step} + r]"
                    code.each("r", step, f"sums[r] += {entry} * ({line})[{j}];")
            code.each("r", step, f"if ({band * step} + r < {rows}) ({result})[{band * step} + r] = sums[r];")


def _is_sparse(matrices: list[np.ndarray]) -> bool:
    """Whether the split's additions would cost more than it saves."""
    return sum(map(np.count_nonzero, matrices)) <= sum(sum(matrix.shape) for matrix in matrices)

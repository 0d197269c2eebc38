"""Sums of operators."""

from collections.abc import Sequence

from .. import views
from ..checks import describe
from ..context import Context, Maker
from ..errors import CeedError
from .base import OperatorBase
from .term import Term


class CompositeOperator(OperatorBase):
    """The sum of its parts, which share the active vectors. Make one with `Ceed.CompositeOperator`."""

    def __init__(self, ceed: Maker) -> None:
        super().__init__(Context.of(ceed))
        self._parts: list[OperatorBase] = []

    def add_sub(self, subop: OperatorBase) -> None:
        self._check_changeable()
        if not isinstance(subop, OperatorBase):
            raise CeedError(f"a part of a composite must be an operator, not {describe(subop)}")
        self._context.check_same_backend(subop._title, subop._context)
        if subop.dtype != self.dtype:
            raise CeedError(f"{subop._title} computes in {subop.dtype}, but the composite in {self.dtype}")
        if subop._context.sharing is not self._context.sharing:
            raise CeedError("on several ranks, only operators of one Space can be added, and only with +")
        if self._is_within(subop):
            raise CeedError("a composite operator cannot be a part of itself")
        self._parts.append(subop)

    def _heading(self) -> str:
        return "Composite " + super()._heading()

    def _view(self) -> list[str]:
        lines = []
        for number, part in enumerate(self._parts):
            lines += [f"SubOperator {number}{f' - {part._name}' * bool(part._name)}:", *views.indented(part._view())]
        return lines

    def _is_within(self, other: OperatorBase) -> bool:
        return other is self or (isinstance(other, CompositeOperator) and any(map(self._is_within, other._parts)))

    def _terms(self) -> Sequence[Term]:
        return [term for part in self._parts for term in part._program().terms]


def sum_of(first: OperatorBase, second: OperatorBase) -> CompositeOperator:
    """Composites are taken apart, so that a long chain of sums does not nest."""
    result = CompositeOperator(first._context)
    for operand in first, second:
        result.add_sub(operand)
    result.check()
    result._parts = [p for op in result._parts for p in (op._parts if isinstance(op, CompositeOperator) else [op])]
    return result

"""What `Space(..., dtype=complex)` makes. Each class hands its work to real objects, and has no inside of its own.

So whatever has not been taught complex numbers refuses them.
"""

import numbers
import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NoReturn

import numpy as np

from ..ceed import Ceed
from ..interface import checks
from ..interface.errors import CeedError
from ..interface.memory.complex_vector import ComplexVector, complex_context, number_halves, vector_halves
from ..interface.memory.vector import Vector
from ..interface.objects.complex_operator import ComplexOperator, OnEachHalf
from ..interface.objects.operator_base import OperatorBase
from ..mesh.mesh import Mesh
from ..space.dofmap import Coefficient
from ..space.pairs import IMAG, Half, PairSpace, halves
from ..space.parameters import SharedParameters, as_argument
from ..space.reaction import reaction
from .api import COMPLEX_CLASSES, Form, Space, check_dtype, discrete_space, is_pair, weak_form
from .complex_physics import on_pairs, paired_results, times_i
from .functional import Functional
from .mixed import Mixed


class _Pairs(Space):
    """The real space in which a complex one's forms compute."""

    _inside: PairSpace

    def __init__(self, half: Space) -> None:
        parts = {name: half[name] for name in half} if isinstance(half, Mixed) else {"u": half}
        self._inside = PairSpace(discrete_space(half), {name: discrete_space(part) for name, part in parts.items()})
        self._mesh, self._context = half.mesh, self._inside.context


class ComplexSpace(Space):
    """A Space whose unknowns are complex. Its basis functions are real, and a form does not conjugate them."""

    @checks.enough_memory("for the space")
    def __init__(
        self,
        ceed: Ceed,
        mesh: Mesh,
        degree: int = 1,
        components: int = 1,
        *,
        family: str = "lagrange",
        dtype: Any = complex,
    ) -> None:
        check_dtype(dtype, complex_context(checks.instance("ceed", ceed, Ceed)).dtype)
        self._double(Space(ceed, mesh, degree, components, family=family))

    def _double(self, half: Space) -> None:
        self._half, self._pairs, self._mesh = half, _Pairs(half), half.mesh
        self._context = complex_context(half)

    @property
    def _inside(self) -> NoReturn:  # type: ignore[override]
        raise CeedError(
            "this is not available for a complex space; docs/complex.md lists what is. u.real and u.imag are functions "
            "of the same space without dtype=complex"
        )

    ceed = property(lambda self: self._half.ceed)
    degree = property(lambda self: self._half.degree)
    family = property(lambda self: self._half.family)
    components = property(lambda self: self._half.components)
    size = property(lambda self: self._half.size)
    nodes = property(lambda self: self._half.nodes)

    def dofs(self, boundary: Any, component: int | str | None = None) -> np.ndarray:
        return self._half.dofs(boundary, component)

    def __repr__(self) -> str:
        return repr(self._half).replace(" unknowns", " complex unknowns")

    def form(self, f: Callable[..., Any], *, fields: Mapping[str, Any] | None = None, **options: Any) -> "ComplexForm":
        finish = partial(paired_results, parts=discrete_space(self._half).dofmap.parts)
        return ComplexForm(self, self._on_pairs(self._pairs.form, f, finish, fields, options))

    def energy(
        self, psi: Callable[..., Any], *, fields: Mapping[str, Any] | None = None, **options: Any
    ) -> "ComplexForm":
        """`psi` is real. The form is its derivative by the real part of u, plus i times that by the imaginary part."""
        return ComplexForm(self, self._on_pairs(self._pairs.energy, psi, _checked_real, fields, options))

    def integrate(
        self, f: Any, u: Any = None, boundary: Any = None, *, fields: Mapping[str, Any] | None = None, **options: Any
    ) -> Any:
        """Complex or real, as the integrand is."""
        return _combined(
            *self._of_each_half(partial(self._pairs.integrate, boundary=boundary, **options), f, u, fields)
        )

    def functional(self, f: Any, *, fields: Mapping[str, Any] | None = None, **options: Any) -> Functional:
        """Its integrand is real."""
        return self._on_pairs(self._pairs.functional, f, _checked_real, fields, options)

    def project(
        self,
        f: Any,
        u: Any = None,
        onto: Space | None = None,
        *,
        fields: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> tuple[Space, Vector]:
        """The default space is complex or real, as `f` is."""
        target = onto if onto is None else real_space(checks.instance("onto", onto, Space))
        (space, real), imag = self._of_each_half(partial(self._pairs.project, onto=target, **options), f, u, fields)
        if isinstance(onto, ComplexSpace):
            return onto, ComplexVector(real, imag[1] if imag else vector_halves(real)[1])
        if imag and onto is not None:
            raise CeedError("the function to project is complex, but onto is real; take np.real, np.imag or abs of it")
        return (complex_space(space), ComplexVector(real, imag[1])) if imag else (space, real)

    def cellwise(self, values: Any) -> tuple[Space, Vector]:
        """Complex or real, as the values are."""
        space, real = self._half.cellwise((half := Half(False))(values))
        if not discrete_space(space).total(half.has_met_complex):
            return space, real
        return complex_space(space), ComplexVector(real, self._half.cellwise(Half(True)(values))[1])

    def interpolate(self, g: Any, *, outside: Any = None) -> ComplexVector:
        each = zip(halves(_on_real_space(g)), halves(outside))
        return ComplexVector(*(self._half.interpolate(half, outside=beyond) for half, beyond in each))

    def evaluate(
        self, u: Any, points: Any, f: Any = None, outside: Any = None, *, fields: Mapping[str, Any] | None = None
    ) -> Any:
        """Complex, unless `f` is real."""
        if f is None:
            each = zip(halves(u), halves(outside))
            return _combined(*(self._half.evaluate(half, points, outside=beyond) for half, beyond in each))
        beyond = iter(halves(outside))

        def call(half: Any, pairs: Any, fields: Any) -> Any:
            return self._pairs.evaluate(pairs, points, half, next(beyond), fields=fields)

        return _combined(*self._of_each_half(call, f, u, fields))

    def probe(self, points: Any) -> OperatorBase:
        return OnEachHalf(self._half.probe(points))

    def write(self, path: str | os.PathLike[str], /, **fields: Any) -> None:
        """A complex field `k` becomes `k_real` and `k_imag`."""
        given: dict[str, Coefficient] = {}
        for name in fields:
            parts = self._field_halves(name, fields)
            names = [f"{name}_real", f"{name}_imag"] if len(parts) == 2 else [name]
            for taken in given.keys() & names:
                raise CeedError(f"two fields would be written as {taken!r}; give one of them another name")
            given |= zip(names, parts)
        self._half.write(path, **given)

    def _on_pairs(self, make: Callable[..., Any], f: Any, finish: Any, fields: Any, options: Mapping[str, Any]) -> Any:
        if options.get("state"):
            raise CeedError("state= is not available for a complex space; keep such a quantity in a field")
        given, names = self._paired_fields(fields)
        return make(on_pairs(f, names, finish), fields=given, **options)

    def _of_each_half(self, call: Callable[..., Any], f: Any, u: Any, fields: Any) -> tuple[Any, Any]:
        """`call(f, u, fields=)` on pairs for the real part of `f`, and for its imaginary part if it has one."""
        (given, names), pairs = self._paired_fields(fields), to_pairs(self, "u", u)
        names -= set() if u is not None else self._own_arguments()

        def of(half: Half) -> Any:
            return call(on_pairs(f, names, half) if callable(f) else half(f), pairs, fields=given)

        return of(real := Half(False)), of(Half(True)) if real.has_met_complex else None

    def _own_arguments(self) -> set[str]:
        return {a for name, part in discrete_space(self._half).dofmap.parts.items() for a in part.arguments(name)}

    def _paired_fields(self, fields: Any) -> tuple[dict[str, Coefficient], set[str]]:
        """The real fields that stand for them, and all the arguments of a pointwise function that are complex."""
        if fields is not None and not isinstance(fields, Mapping):
            raise CeedError(f"fields must map names to Vectors, not {checks.describe(fields)}")
        given, names, fields = dict[str, Coefficient](), self._own_arguments(), fields or {}
        for name in fields:
            if not isinstance(name, str) or IMAG in name:
                raise CeedError(f"a field's name must be an identifier without {IMAG!r}, not {name!r}")
            given |= zip((name, name + IMAG), parts := self._field_halves(name, fields))
            names.update(parts[0].dofmap.arguments(as_argument(name)) if len(parts) == 2 else ())
        return given, names

    def _field_halves(self, name: str, fields: Mapping[str, Any]) -> list[Coefficient]:
        """A field whose values are real has one, so that it can be compared."""

        def of(half: Half) -> Coefficient:
            return self._field(name, {**fields, name: half(_on_real_space(fields[name]))})

        first = of(real := Half(False))
        if discrete_space(self._half).total(real.has_met_complex):
            return [first, of(Half(True))]
        real.if_complex = f"field {name!r} was real at first, and cannot become complex; multiply it by 1 + 0j"
        return [first]

    def _field(self, name: str, fields: Mapping[str, Any]) -> Coefficient:
        return self._half._field(name, fields)

    def _panels(self, u: Any) -> dict[str, Coefficient]:
        sides = dict(zip(("real part", "imaginary part"), map(self._half._panels, halves(_on_real_space(u)))))
        return {f"{name} {side}".strip(): sides[side][name] for name in next(iter(sides.values())) for side in sides}


class ComplexMixed(ComplexSpace, Mixed):  # type: ignore[misc]
    def __init__(self, /, **parts: Space) -> None:
        for name, part in parts.items():
            if not isinstance(checks.instance(f"part {name!r}", part, Space), ComplexSpace):
                raise CeedError(f"part {name!r} is real, but another is complex; give all of them dtype=complex")
        self._parts = parts
        self._double(Mixed(**{name: real_space(part) for name, part in parts.items()}))

    def split(self, w: Any) -> dict[str, Vector]:
        assert isinstance(self._half, Mixed)
        real, imag = map(self._half.split, halves(w))
        return {name: ComplexVector(real[name], imag[name]) for name in real}


class ComplexForm(ComplexOperator, Form):
    _pairs: Form

    def __init__(self, space: ComplexSpace, pairs: Form) -> None:
        super().__init__(pairs, space._pairs._inside.pairing)
        self._space: ComplexSpace = space

    @property
    def _inside(self) -> NoReturn:  # type: ignore[override]
        raise CeedError("this is not available for a form on a complex space; docs/complex.md lists what is")

    @property
    def parameters(self) -> SharedParameters:
        return self._pairs.parameters

    def reaction(self, u: Any, boundary: Any) -> Any:
        residual, half = from_pairs(self._space, self._pairs @ to_pairs(self._space, "u", u)), real_space(self._space)
        return _combined(*(reaction(discrete_space(half), part, boundary) for part in vector_halves(residual)))

    def jacobian(self, u: Any, wrt: str | None = None) -> OperatorBase:
        if wrt is not None and (wrt != "u" or wrt in self.parameters):
            raise CeedError(
                f"a complex form has a Jacobian by u only; for the derivative by {wrt!r}, use Solver.gradient"
            )
        return super().jacobian(u)

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Form):
            return super().__add__(other)
        if not isinstance(other, ComplexForm) or other.shape != self.shape:
            raise CeedError(f"forms on different spaces cannot be added: {self.space} and {other.space}")
        return ComplexForm(self._space, self._pairs + other._pairs)

    def __radd__(self, other: Any) -> Any:
        return self if isinstance(other, int) and other == 0 else self + other

    def __sub__(self, other: Any) -> Any:
        return self + -other if isinstance(other, Form) else super().__sub__(other)

    def __mul__(self, factor: Any) -> "ComplexForm":
        if not isinstance(factor, numbers.Number | np.ndarray | Vector):
            return NotImplemented
        (real, imag), (space, summands) = number_halves("a form's factor", factor), weak_form(self._pairs)
        if not imag:
            return ComplexForm(self._space, real * self._pairs)
        turned = imag * Form(self._pairs.space, [times_i(space, summand) for summand in summands])
        return ComplexForm(self._space, real * self._pairs + turned if real else turned)

    __rmul__ = __mul__


COMPLEX_CLASSES.update({Space: ComplexSpace, Mixed: ComplexMixed})


def _on_real_space(value: Any) -> Any:
    """With the real space in each (space, vector)."""
    if isinstance(value, Mapping):
        return {name: _on_real_space(part) for name, part in value.items()}
    return (real_space(value[0]), value[1]) if is_pair(value) else value


def _combined(real: Any, imag: Any) -> Any:
    """Numbers, arrays or mappings to them. A NaN or an infinity in one half stays out of the other."""
    if isinstance(real, Mapping):
        return {name: _combined(real[name], imag[name]) for name in real}
    if imag is None or not isinstance(real, np.ndarray):
        return real if imag is None else complex(real, imag)
    (result := real.astype(np.result_type(real, np.complex64))).imag = imag
    return result


def _checked_real(result: Any) -> Any:
    if np.iscomplexobj(result):
        raise CeedError("the integrand of a functional or an energy must be real; take np.real, np.imag or abs of it")
    return result


def complex_space(half: Space) -> ComplexSpace:
    """With the unknowns of a real one that is not mixed."""
    (space := object.__new__(ComplexSpace))._double(half)
    return space


# Each of these leaves what is real as it is.


def real_space(V: Space) -> Space:
    """That of the real and of the imaginary parts."""
    return V._half if isinstance(V, ComplexSpace) else V


def real_form(F: Form) -> Form:
    """The one that acts on pairs."""
    return F._pairs if isinstance(F, ComplexForm) else F


def to_pairs(V: Space, what: str, value: Any) -> Any:
    return V._pairs._inside.joined(what, value) if isinstance(V, ComplexSpace) and value is not None else value


def load_to_pairs(V: Space, what: str, value: Any) -> Any:
    """As `to_pairs`, for what has an entry for each unknown and cannot be interpolated."""
    return V._pairs._inside.pairing.joined(what, value) if isinstance(V, ComplexSpace) else value


def from_pairs(V: Space, pairs: Vector) -> Vector:
    return V._pairs._inside.pairing.split(pairs) if isinstance(V, ComplexSpace) else pairs

"""`Space` and `Form`, as users see them. Each names the other, so they share a file."""

import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial, wraps
from typing import TYPE_CHECKING, Any

import numpy as np

from ..ceed import Ceed
from ..elements.families import family_named, public_family
from ..interface import checks, limits
from ..interface.errors import CeedError
from ..interface.execution.term import Term
from ..interface.memory.vector import Vector
from ..interface.objects.operator_base import OperatorBase, weighted
from ..interface.parameters import Weight
from ..interface.tracing.trace import Shape
from ..mesh.mesh import Mesh, triangulation
from ..space import unknowns
from ..space.cellwise import cellwise
from ..space.dofmap import Coefficient
from ..space.parameters import SharedParameters, as_argument
from ..space.reaction import reaction
from ..space.space import DiscreteSpace
from ..space.timed import field_in_time
from ..space.values import check_takes_x
from .arguments import Where, arguments, results
from .form import Summand, WeakForm
from .functional import Functional
from .integral import chosen_rule, integral
from .integrand import Integrand
from .partials import Partials
from .projection import MassSolvers, default_degree, projection
from .state import History, State, checked_state, commit
from .variables import variable_named

if TYPE_CHECKING:
    from ..space.series import Series

COMPLEX_CLASSES: dict[type, type] = {}
"""For each class of spaces, its subclass for complex unknowns. complex_api.py fills it."""


class Space:
    """Finite-element functions on a mesh. A function is a Vector of `size` unknowns, component by component.

    `family` is "lagrange", "discontinuous", "nedelec" or "raviart-thomas". `dtype` may be `complex`.
    """

    @checks.enough_memory("for the space")
    def __init__(
        self,
        ceed: Ceed,
        mesh: Mesh,
        degree: int = 1,
        components: int = 1,
        *,
        family: str = "lagrange",
        dtype: Any = None,
    ) -> None:
        ceed, self._mesh = checks.instance("ceed", ceed, Ceed), checks.instance("mesh", mesh, Mesh)
        check_dtype(dtype, ceed.dtype)
        components = checks.integer("components", components, 1, limits.POINT_VALUES // 8)
        self._inside = DiscreteSpace(ceed, triangulation(mesh), public_family(family), degree, components)
        self._context = self._inside.context

    @wraps(__init__, assigned=())  # type: ignore[misc]
    def __new__(cls, /, *_: Any, **options: Any) -> Any:
        # It wraps __init__ only to show that one's signature.
        return super().__new__(COMPLEX_CLASSES.get(cls, cls) if cls._asks_for_complex(options) else cls)

    @staticmethod
    def _asks_for_complex(options: Mapping[str, Any]) -> bool:
        return _as_dtype(options.get("dtype")).kind == "c"

    @property
    def dtype(self) -> np.dtype:
        """That of its Vectors."""
        return self._context.dtype

    @property
    def ceed(self) -> Ceed:
        return self._inside.ceed

    @property
    def mesh(self) -> Mesh:
        return self._mesh

    @property
    def degree(self) -> int:
        return self._inside.degree

    @property
    def family(self) -> str:
        return self._inside.dofmap.family

    @property
    def components(self) -> int:
        return self._inside.components

    @property
    def size(self) -> int:
        """The number of unknowns. On several ranks, that of this rank's, with those that it shares."""
        return self._inside.size

    @cached_property
    def nodes(self) -> Any:
        """Their coordinates, as a read-only (dimension, n). Unknown `c * n + i` is component c at node i."""
        return unknowns.places(self._inside)

    def dofs(self, boundary: Any, component: int | str | None = None) -> np.ndarray:
        """The sorted indices of the unknowns on a boundary, or on a list of them: all components', or one's."""
        return unknowns.on_boundary(self._inside, boundary, component)

    def __repr__(self) -> str:
        cells = f"{self.mesh.cell_count} cells"
        family = "" if self.family == "lagrange" else f"family {self.family!r}, "
        sizes = f"{self.components} components and {self.size} unknowns"
        return f"<Space of {family}degree {self.degree}, {sizes}, on {cells}>"

    def form(
        self,
        f: Callable[..., Any],
        *,
        boundary: Any = None,
        region: Any = None,
        interior: bool = False,
        fields: Mapping[str, Any] | None = None,
        state: Mapping[str, Any] | None = None,
        geometry: str = "auto",
        quadrature: int | str | None = None,
    ) -> "Form":
        """The operator F with F(u)·v = ∫ v·f0 + ∇v·f1, where `f` returns (f0, f1) at one point.

        `f` names what it needs: `u`, `du`, `x`, `h`, `n` on facets, and each field `k` or its gradient `dk`. Vector
        families have `curl_u` or `div_u` for `du`. On `interior` facets, functions and results have a first axis for
        the two sides. Keyword-only arguments become `F.parameters`.

        `state` maps names to first values. `f` reads them at each point, and returns (f0, f1, {name: new value}).
        """
        return self._form(f, Where(boundary, region, interior), fields, state, geometry, quadrature, is_energy=False)

    def energy(
        self,
        psi: Callable[..., Any],
        *,
        boundary: Any = None,
        region: Any = None,
        interior: bool = False,
        fields: Mapping[str, Any] | None = None,
        state: Mapping[str, Any] | None = None,
        geometry: str = "auto",
        quadrature: int | str | None = None,
    ) -> "Form":
        """The form that is the derivative of ∫ψ, where `psi` is like the function of `form` but returns a number.

        With `state` it returns (ψ, {name: new value}), and the derivative is taken with the old state held.
        """
        return self._form(psi, Where(boundary, region, interior), fields, state, geometry, quadrature, is_energy=True)

    def integrate(
        self,
        f: Callable[..., Any] | float,
        u: Any = None,
        boundary: Any = None,
        *,
        region: Any = None,
        interior: bool = False,
        fields: Mapping[str, Any] | None = None,
        quadrature: int | str | None = None,
    ) -> Any:
        """The integral of a number, or of a pointwise function like those of `form`. An array gives an array."""
        given, constant = self._fields(fields), None if callable(f) else checks.real("an integrand", f)
        where = Where(boundary, region, interior)
        offered = self._offered(f, u is not None, given, where)
        integrand = Integrand(f if callable(f) else lambda: constant, offered, {"f0": None})
        checks.integer(f"the size of what {integrand.name} returns", integrand.size, 1, limits.POINT_VALUES // 8)
        points = self.degree + 2 * self._inside.mesh.parts.degree
        term = integral(self._inside, integrand, given, where, quadrature, points)
        vector = None if u is None else self._inside.function("u", u)
        total = self._inside.total(sum(term.value(patch, self._inside.dofmap, vector) for patch in term.patches))
        return total.item() if total.size == 1 else total.reshape(integrand.results["f0"])

    @checks.enough_memory("to project")
    def project(
        self,
        f: Callable[..., Any],
        u: Any = None,
        onto: "Space | None" = None,
        *,
        fields: Mapping[str, Any] | None = None,
        quadrature: int | str | None = None,
    ) -> "tuple[Space, Vector]":
        """The L2 projection of a pointwise function like those of `integrate`, as the field (space, vector).

        By default that is the discontinuous space of this degree, with values of the shape that `f` returns.
        """
        inside, given = self._inside, self._fields(fields)
        integrand = Integrand(f, self._offered(f, u is not None, given, Where(None, None, False)), {"f0": None})
        if u is not None:
            vector = inside.function("u", u)
            given |= {name: Coefficient(part, vector) for name, part in inside.dofmap.parts.items()}
        if onto is None:
            onto = self._default_target(default_degree(inside, integrand, given), integrand.results["f0"])
        elif checks.instance("onto", onto, Space).mesh is not self.mesh or onto.ceed is not self.ceed:
            raise CeedError("onto has another mesh or another Ceed; project on this one, and interpolate the result")
        return onto, projection(inside, integrand, given, onto._inside, onto._mass_solvers, quadrature)

    def cellwise(self, values: Any) -> "tuple[Space, Vector]":
        """A field (space, vector) that is constant in each cell. `values` has a number or an array for each of
        `mesh.cells`, or maps regions to those, or is a function of `x`, which is taken at the cells' centres."""
        space, vector = cellwise(self._inside, values)
        return _public(self, space), vector

    def functional(
        self,
        f: Callable[..., Any],
        *,
        boundary: Any = None,
        region: Any = None,
        interior: bool = False,
        fields: Mapping[str, Any] | None = None,
        quadrature: int | str | None = None,
    ) -> Functional:
        """The J with J(u) = `integrate(f, u)` for a function that returns a number, for `Solver.gradient`."""
        given, where = self._fields(fields), Where(boundary, region, interior)
        integrand = Integrand(f, self._offered(f, True, given, where), {"f0": ()})
        points = self.degree + 2 * self._inside.mesh.parts.degree
        return Functional(self._inside, [integral(self._inside, integrand, given, where, quadrature, points)])

    @checks.enough_memory("to interpolate")
    def interpolate(self, g: Any, *, outside: float | None = None) -> Vector:
        """A constant, one for each component, or a function of `x`, which has shape (dimension, n), at the nodes.

        `(W, w)` is a function of another space, on any mesh. A node outside that mesh is an error, or gets `outside`.
        """
        from ..space.resampling import resampled

        what = "the value to interpolate"
        if is_pair(g):
            return resampled(what, self._inside, g[0]._inside, g[1], outside)
        return self._inside.interpolated(what, g, self._inside.value_size)

    @checks.enough_memory("to evaluate")
    def evaluate(
        self,
        u: Any,
        points: Any,
        f: Callable[..., Any] | None = None,
        outside: float | None = None,
        *,
        fields: Mapping[str, Any] | None = None,
    ) -> Any:
        """`u`, or a pointwise function like those of `form`, at `points` of shape (dimension, n), as (..., n).

        A point outside the mesh is an error, or gets the number `outside`.
        """
        from . import at_points

        if f is None:
            return at_points.evaluate(self._inside, u, points, outside)
        given = self._fields(fields)
        offered = self._offered(f, u is not None, given, Where(None, None, False))
        return at_points.evaluate_pointwise(self._inside, u, points, outside, f, offered, given)

    @checks.enough_memory("for the probe")
    def probe(self, points: Any) -> OperatorBase:
        """The linear operator from u to `evaluate(u, points).ravel()`. Its transpose `T` makes point loads."""
        from ..space.probe import probe

        return probe(self._inside, points)

    def write(self, path: str | os.PathLike[str], /, **fields: Any) -> None:
        """Save the mesh and the fields as a VTU file with Lagrange cells, or as a PVTU file with one for each rank."""
        from ..space.output import write

        given = {name: self._field(name, fields) for name in fields}
        write(path, self._inside.mesh, self.degree, given)

    def series(self, path: str | os.PathLike[str], *, append: bool = False) -> "Series":
        """A PVD file for ParaView, whose `write(t, name=field)` adds a time. With `append`, earlier times stay."""
        from ..space.series import Series

        return Series(path, append, triangulation(self.mesh).comm, lambda file, fields: self.write(file, **fields))

    def plot(self, u: Any) -> Any:
        """A matplotlib figure of `u`, which is anything that `write` takes as a field."""
        from ..space.plot import plot

        return plot(triangulation(self.mesh), self._panels(u))

    def _form(
        self, f: Any, where: Where, fields: Any, state: Any, geometry: str, quadrature: Any, is_energy: bool
    ) -> "Form":
        inside, given = self._inside, self._fields(fields)
        parts, shapes = inside.dofmap.parts, results(inside.dofmap, inside.coordinates.dofmap.components, where)
        by = [argument for name, part in parts.items() for argument in part.arguments(name)] if is_energy else []

        def trace(own: Mapping[str, Coefficient], new: Mapping[str, Shape | None]) -> Integrand:
            return Integrand(f, self._offered(f, True, {**given, **own}, where), shapes, list(parts), new, by)

        if not (initial := checked_state(state, {**parts, **{name: k.dofmap for name, k in given.items()}})):
            term = integral(inside, trace({}, {}), given, where, quadrature, self.degree + 2)
            return Form(self, [Summand.on(inside, term, geometry)])
        rule = chosen_rule(quadrature, self.degree, self.degree + 2)
        history = History(inside, initial, self._pair, trace, given, where, rule)
        return Form(self, [Summand.on(inside, history.integral(shapes), geometry)._replace(history=history)])

    @cached_property
    def _default_target(self) -> Callable[[int, Shape], "Space"]:
        """Like `_mass_solvers`, it refers to a twin of this Space, or memory would linger in a cycle."""
        return cache(partial(space_like, _public(self, self._inside), "discontinuous"))

    @cached_property
    def _mass_solvers(self) -> MassSolvers:
        return MassSolvers(_public(self, self._inside))

    def _pair(self, name: str, value: Any) -> Coefficient | None:
        return field_of(self, name, {name: value}) if is_pair(value) else None

    def _panels(self, u: Any) -> dict[str, Coefficient]:
        return {"": self._field("u", {"u": u})}

    def _offered(self, f: Any, has_u: bool, fields: Mapping[str, Coefficient], where: Where) -> dict[str, Shape]:
        functions = {**(self._inside.dofmap.parts if has_u else {}), **{name: k.dofmap for name, k in fields.items()}}
        return arguments(f, functions, self._inside.coordinates.dofmap.components, where)

    def _fields(self, fields: Any) -> dict[str, Coefficient]:
        if fields is not None and not isinstance(fields, Mapping):
            raise CeedError(f"fields must map names to Vectors, not {checks.describe(fields)}")
        taken, given = {"x", "dx", "n", *(d + name for name in self._inside.dofmap.parts for d in ("", "d"))}, {}
        for typed, value in (fields or {}).items():
            name = as_argument(typed) if isinstance(typed, str) and typed.isidentifier() else None
            if name is None or taken & {name, f"d{name}"}:
                raise CeedError(f"a field's name must be an identifier, but none of {sorted(taken)}; not {typed!r}")
            taken |= {name, f"d{name}"}
            given[name] = value
        found = {name: self._field(name, given) for name in given}
        for name, dofmap in (*self._inside.dofmap.parts.items(), *((name, k.dofmap) for name, k in found.items())):
            if (derivative := list(dofmap.arguments(name))[1]) in found:
                raise CeedError(f"a field cannot be named {derivative!r}, since that is the derivative of {name!r}")
        return found

    def _field(self, name: str, fields: Mapping[str, Any]) -> Coefficient:
        return field_of(self, name, fields)


class Form(OperatorBase):
    """A sum of integrals, as an operator on its `space`. Make one with `Space.form`, and combine them by arithmetic."""

    def __init__(self, space: Space, summands: Sequence[Summand]) -> None:
        super().__init__(space._context)
        self._space, self._inside = space, WeakForm(space._inside, summands)

    @property
    def space(self) -> Space:
        return self._space

    @property
    def parameters(self) -> SharedParameters:
        """The keyword-only arguments of the pointwise functions."""
        return self._inside.parameters

    @property
    def state(self) -> State:
        """Each state by name, as a field (space, vector) that follows the commits. Assign to one to set it."""
        return self._states

    @state.setter
    def state(self, _: Any) -> None:
        raise CeedError('state cannot be replaced; set each one, as in F.state["plastic"] = 0.0, or use F.state.update')

    @cached_property
    def _states(self) -> State:
        return State(self._inside.histories, partial(_public, self.space))

    @checks.enough_memory("to commit")
    def commit(self, u: Any) -> None:
        """Make the new values that the pointwise functions return at `u` the state, or raise and keep the old."""
        commit(self._inside.histories, self._inside.space.function("u", u))

    def reaction(self, u: Any, boundary: Any) -> Any:
        """The sum of F(u) over a boundary's unknowns, for each component: the force or the flux that holds them."""
        return reaction(self._inside.space, self @ self._inside.space.function("u", u), boundary)

    def jacobian(self, u: Any, wrt: str | None = None) -> OperatorBase:
        """The derivative at `u`: by u, or by the field or parameter named `wrt`, or for "x" by the mesh's nodes.

        It follows later changes to a Vector, and copies an array.
        """
        space, integrals = self._inside.space, [summand.integral for summand in self._inside.summands]
        if wrt is None or (wrt == "u" and wrt not in self.parameters):
            return super().jacobian(u)
        variable = variable_named(wrt, space, integrals, self.parameters)
        return Partials(space, integrals, space.function("u", u), is_tested=True).by(variable)

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Form):
            return super().__add__(other)
        if self.space._inside.layout != other.space._inside.layout or self.dtype != other.dtype:
            raise CeedError(f"forms on different spaces cannot be added: {self.space} and {other.space}")
        self._context.check_same_backend("the second form", other._context)
        return Form(self.space, [*self._inside.summands, *other._inside.summands])

    def __mul__(self, factor: Any) -> "Form":
        """A form that shares this one's parameters and fields. A new number compiles nothing."""
        if not isinstance(factor, numbers.Number | np.ndarray | Vector):
            return NotImplemented
        return times(self, Weight(checks.real("a form's factor", factor)))

    __rmul__ = __mul__

    def __neg__(self) -> "Form":
        return self * -1

    def __sub__(self, other: Any) -> Any:
        if not isinstance(other, OperatorBase):
            return NotImplemented
        return self + (-other if isinstance(other, Form) else weighted(other, Weight(-1)))

    def _terms(self) -> Sequence[Term]:
        return self._inside.terms


def check_dtype(dtype: Any, own: np.dtype) -> None:
    """The Ceed decides the precision, so `float` and `complex` suit either."""
    given = _as_dtype(dtype)
    is_unsized = isinstance(dtype, type | str) and dtype in (float, complex, "float", "complex")
    if dtype is not None and not (given.kind == own.kind if is_unsized else given == own):
        raise CeedError(
            f"dtype must be complex, float or, in this Ceed's precision, {own}; not {checks.describe(dtype)}"
        )


def _as_dtype(dtype: Any) -> np.dtype:
    """What NumPy does not know is no number."""
    try:
        return np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        return np.dtype(object)


def discrete_space(V: Space) -> DiscreteSpace:
    return V._inside


def space_like(V: Space, family: str, degree: int, shape: Shape) -> Space:
    """On the mesh of `V`, with values of that shape."""
    return _public(V, V._inside.with_values(family_named(family), degree, shape))


def _public(V: Space, inside: DiscreteSpace) -> Space:
    space = object.__new__(Space)
    space._mesh, space._inside, space._context = V.mesh, inside, inside.context
    return space


def is_pair(value: Any) -> bool:
    """Whether it is a function with its space, as (V, u)."""
    return isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], Space)


def field_of(V: Space, name: str, fields: Mapping[str, Any]) -> Coefficient:
    what, value = f"field {name!r}", fields[name]
    if isinstance(value, Coefficient):  # a half of a complex field
        return value
    check_takes_x(what, value, fields.keys() - {name})
    if not is_pair(value):
        return field_in_time(V._inside, what, value)
    if value[0].mesh is not V.mesh:
        raise CeedError(f"the space of {what} is on another mesh")
    other = value[0]._inside
    if len(other.dofmap.parts) > 1:
        raise CeedError(f'the space of {what} is mixed; give one part, as in (W["u"], W.split(w)["u"])')
    return Coefficient(other.dofmap, V._inside.usable(what, other.function(what, value[1])))


def times(F: Form, weight: Weight) -> Form:
    """`F` times a number that may change. A Solver notices that as it does a parameter."""
    return Form(F.space, [summand.times(weight) for summand in F._inside.summands])


def weak_form(F: Form) -> WeakForm:
    return F._inside

"""What the adapters wrap: a function of some Vectors and parameters, with its transposed derivative."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..forms.api import Form, weak_form
from ..forms.functional import Functional, integrals_on, space_of
from ..forms.integral import Integral
from ..forms.partials import Partials
from ..forms.variables import Field, Parameter, Variable, check_has_no_state, variable_named, vectors_named
from ..interface import checks
from ..interface.context import Context
from ..interface.errors import CeedError
from ..interface.memory.vector import Vector, are_one
from ..interface.parameters import Parameters
from ..interface.tracing.trace import Shape
from ..solvers.gradient import names_in
from ..solvers.solver import Solver, gradients_of
from ..space.dofmap import DofMap
from ..space.pairs import PairSpace
from ..space.parameters import as_argument
from ..space.probe import Probe
from ..space.space import DiscreteSpace
from .settings import Recorder


class Input(NamedTuple):
    name: str
    shapes: Sequence[Shape]
    """Those that it may have."""
    vectors: Sequence[Vector] | None
    """Those that it stands in for. None for a parameter."""

    def with_aliases(self, others: Sequence[Vector]) -> "Input":
        """It also stands in for those that are the same part of a mixed function."""
        if self.vectors is None:
            return self
        aliases = [
            other for other in others if any(are_one(other, ours) and other is not ours for ours in self.vectors)
        ]
        return self._replace(vectors=[*self.vectors, *aliases])


class Model(ABC):
    """Its methods run with the inputs in place. `shape` is the result's."""

    is_solve = False

    def __init__(
        self,
        context: Context,
        inputs: Sequence[Input],
        shape: Shape,
        vectors: Sequence[Vector] = (),
        parameters: Iterable[Parameters] = (),
    ) -> None:
        """`vectors` and `parameters` are all that the result depends on."""
        if context.sharing and context.sharing.comm.size > 1:
            raise CeedError("the adapters for PyTorch and JAX run on one rank; on several, use solver.gradient")
        self.context, self.shape = context, shape
        self.inputs = [each.with_aliases(vectors) for each in inputs]
        replaced = {id(vector) for each in self.inputs for vector in each.vectors or ()}
        self.recorder = Recorder([vector for vector in vectors if id(vector) not in replaced], parameters)

    @abstractmethod
    def value(self, guess: Vector | None) -> Vector | float: ...

    @abstractmethod
    def pulled_back(self, value: Vector, seed: Vector, wanted: Sequence[int]) -> list[Any]:
        """The derivatives of seed·value by the inputs with those numbers: Vectors, or arrays for parameters."""

    def check(self, shapes: Sequence[Shape], guess: Shape | None) -> None:
        if len(shapes) != len(self.inputs):
            names = [each.name for each in self.inputs]
            raise CeedError(f"the function takes one argument for each of {names}, but it was given {len(shapes)}")
        for shape, (name, allowed, _) in zip(shapes, self.inputs):
            if shape not in allowed:
                raise CeedError(f"{name!r} must have shape {' or '.join(map(str, allowed))}, not {shape}")
        if guess is not None and not self.is_solve:
            raise CeedError("only the function of a Solver takes a guess")
        if guess not in (None, self.shape):
            raise CeedError(f"the guess must have shape {self.shape}, not {guess}")


class _Solution(Model):
    is_solve = True

    def __init__(self, solver: Solver, names: Sequence[str]) -> None:
        gradients = gradients_of(solver)
        space, conditions, integrals = (
            gradients.problem.space,
            gradients.problem.dirichlet.conditions,
            gradients.integrals,
        )
        check_has_no_state(integrals)
        variables = [gradients.variable(name) for name in names]
        self._solver, self._rhs = solver, space.unset() if None in variables else None
        inputs = [
            _input(variable, integrals) if variable else Input("rhs", _shapes(space.dofmap), [self._rhs])  # type: ignore[list-item]
            for variable in variables
        ]
        vectors = [condition.part.value for condition in conditions if isinstance(condition.part.value, Vector)]
        parameters = [function.parameters for condition in conditions for function in condition.functions.values()]
        super().__init__(
            space.context, inputs, (space.size,), vectors + _fields(integrals), parameters + _parameters(integrals)
        )

    def value(self, guess: Vector | None) -> Vector:
        return self._solver.solve(guess, self._rhs)

    def pulled_back(self, value: Vector, seed: Vector, wanted: Sequence[int]) -> list[Any]:
        return list(self._solver.gradient(seed, value, [self.inputs[number].name for number in wanted]).values())


class _Integrals(Model):
    def __init__(
        self, model: Form | Functional, space: DiscreteSpace, integrals: Sequence[Integral], names: Sequence[str]
    ) -> None:
        check_has_no_state(integrals)
        self._model, self._u, is_form = model, space.unset(), isinstance(model, Form)
        variables = [variable_named(name, space, integrals, model.parameters) for name in names]
        self._variables, self._partials = [None, *variables], Partials(space, integrals, self._u, is_tested=is_form)
        inputs = [Input("u", _shapes(space.dofmap), [self._u]), *(_input(each, integrals) for each in variables)]
        shape = (space.size,) if is_form else ()
        super().__init__(space.context, inputs, shape, _fields(integrals), _parameters(integrals))

    def value(self, guess: Vector | None) -> Vector | float:
        return self._model @ self._u if isinstance(self._model, Form) else self._model(self._u)

    def pulled_back(self, value: Vector, seed: Vector, wanted: Sequence[int]) -> list[Any]:
        return [self._partials.pulled_back(self._variables[number], seed) for number in wanted]


class _Probe(Model):
    def __init__(self, probe: Probe, names: Sequence[str]) -> None:
        if names:
            raise CeedError(f"a probe has no fields or parameters, so inputs cannot name {names}")
        self._probe, self._u = probe, Vector(Context.of(probe), probe.shape[1])
        super().__init__(Context.of(probe), [Input("u", [probe.shape[1:]], [self._u])], probe.shape[:1])

    def value(self, guess: Vector | None) -> Vector:
        return self._probe @ self._u

    def pulled_back(self, value: Vector, seed: Vector, wanted: Sequence[int]) -> list[Any]:
        return [self._probe.T @ seed]


def model_of(model: Any, inputs: Any) -> Model:
    names = [as_argument(name) for name in names_in("inputs", inputs)]
    if len(set(names)) < len(names):
        raise CeedError(f"inputs has a name twice: {names}")
    if isinstance(model, Solver):
        return _Solution(model, names)
    if isinstance(model, Form):
        space, summands = weak_form(model)[:2]
        return _Integrals(model, space, [summand.integral for summand in summands], names)
    if isinstance(model, Functional):
        if isinstance(space_of(model), PairSpace):
            raise CeedError("PyTorch and JAX cannot take a functional on a complex space; use a Solver's gradient")
        return _Integrals(model, space_of(model), integrals_on(space_of(model), model, "its own"), names)
    if isinstance(model, Probe):
        return _Probe(model, names)
    raise CeedError(f"expected a Solver, a form, a functional or a probe, not {checks.describe(model)}")


def _input(variable: Variable, integrals: Sequence[Integral]) -> Input:
    if isinstance(variable, Field):
        return Input(variable.name, _shapes(variable.dofmap), vectors_named(variable.name, integrals))
    if isinstance(variable, Parameter):
        return Input(variable.name, [variable.shape], None)
    raise CeedError('"x" cannot be an input, since a mesh never changes; solver.gradient gives the derivative by it')


def _shapes(dofmap: DofMap) -> list[Shape]:
    return [(dofmap.size,), (dofmap.components, dofmap.count)][: 1 + (dofmap.components > 1)]


def _fields(integrals: Sequence[Integral]) -> list[Vector]:
    return [field.vector for integral in integrals for field in integral.fields.values()]


def _parameters(integrals: Sequence[Integral]) -> list[Parameters]:
    return [integral.integrand.parameters for integral in integrals]

"""What "auto" chooses: a preconditioner from the cells' shapes, and another when progress is slow."""

from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from ..interface import checks
from ..interface.errors import CeedError
from ..space.pairs import PairSpace
from ..space.space import DiscreteSpace
from .krylov import MAX_ITERATIONS
from .lag import Trial
from .linearisation import Linearisation
from .mixed.constraints import constraints
from .preconditioners.algebraic import LARGEST_FACTORISED
from .preconditioners.base import Diagonal, Foreign, Lu, Preconditioner, can_apply
from .preconditioners.cellwise import Cellwise, has_cell_blocks
from .preconditioners.definite import OnDefinite
from .preconditioners.mass import MassInverse
from .preconditioners.polynomial import JACOBI, SCHWARZ, PolynomialMultigrid
from .preconditioners.refined import LowOrderRefined
from .preconditioners.schwarz import leading_integral
from .preconditioners.triangular import BlockTriangular
from .survey import fits_lu, survey

NAMES = "auto", "none", "jacobi", "chebyshev", "multigrid", "multigrid-float32", "lor", "lu", "block"

_ITERATIONS = {"multigrid": 1000, "lor": 1000, "lu": 30, "block": 1000}
_TRIALS = {
    "multigrid": Trial(12, 8 / 50),
    "forward": Trial(12, 8 / 50),
    "schwarz": Trial(30, 8 / 100),
    "lor": Trial(60, 8 / 300),
    "block": Trial(100, 8 / 600),
}
"""The dearer a preconditioner is to make, the longer it may take to prove itself."""
_ITERATIONS_BEFORE_LU = 150
_STRETCHED, _VERY_STRETCHED = 8, 75
"""A cell's length over its thickness."""


class Choice(NamedTuple):
    name: str
    """One of `NAMES`, "custom", "cellwise", "forward" for a loan, or "schwarz" for multigrid with that smoother."""
    most: int = _ITERATIONS["multigrid"]
    """Iterations."""
    is_single: bool = False
    """Whether its levels compute in float32, under a solve in float64."""
    is_on_trial: bool = False
    """Then it is given up as soon as it proves slow."""

    @property
    def trial(self) -> Trial | None:
        return _TRIALS[self.name] if self.is_on_trial else None

    def is_like(self, other: "Choice") -> bool:
        """Whether one preconditioner serves both."""
        return (self.name, self.is_single) == (other.name, other.is_single)


class Verdict(NamedTuple):
    """Of a choice that did not converge."""

    rate: float
    """Digits for each iteration."""
    blames_float32: bool


Choices = Generator[Choice, Verdict, None]


def make(problem: Linearisation, choice: Choice, given: Any) -> Preconditioner | None:
    dtype = np.dtype("float32") if choice.is_single else problem.state.dtype
    if _definite_half(problem.space) and choice.name not in ("lu", "none", "custom"):
        return OnDefinite(problem, lambda real: make(real, choice, given))
    if choice.name in ("jacobi", "chebyshev"):
        return Diagonal(problem.jacobian, problem.held, 3 if choice.name == "chebyshev" else 0)
    if choice.name in ("multigrid", "lor", "block") and choice.name not in _multilevel(problem.space):
        family = problem.space.dofmap.family
        raise CeedError(
            f'the preconditioner {choice.name!r} is not available for the family {family!r} here; use "auto"'
        )
    if choice.name in ("multigrid", "schwarz"):
        return PolynomialMultigrid(problem, dtype, SCHWARZ if choice.name == "schwarz" else JACOBI)
    if choice.name == "cellwise":
        return Cellwise(problem)
    if choice.name == "lor":
        return LowOrderRefined(problem, dtype)
    if choice.name == "block":
        # With wind a cycle may amplify some errors, and the Schur complement's stand-in limits the rate anyway.
        repeats = any(not constraint.has.wind.any() for constraint in problem.found(constraints).values())
        return BlockTriangular(problem, lambda block: _for_block(block, choice.is_single, repeats), _for_pressure)
    if choice.name == "lu":
        return Lu(problem)
    return None if choice.name == "none" else Foreign(given, problem.held)


def _for_block(block: Linearisation, is_single: bool, repeats: bool = False) -> Preconditioner:
    """For one part of a mixed space."""
    if not _is_elliptic(block):
        return Cellwise(block) if has_cell_blocks(block.space) else MassInverse(block)
    name = next(name for name in _elliptic(block, survey(block.space)[0]) if name != "lor")
    dtype = np.dtype("float32") if is_single and not block.space.dofmap.orientations else block.state.dtype
    # One more step than alone, since an iteration also pays for the other parts and for GMRES's long sums.
    smoothing, space = JACOBI._replace(finest=3, repeats=repeats), block.space
    if space.components > 1 and space.total(any(not cell.is_tensor for cell in space.mesh.topology.cells)):
        smoothing = smoothing._replace(algebraic=6)  # with fewer, each refinement costs several iterations there
    return PolynomialMultigrid(block, dtype, SCHWARZ if name == "schwarz" else smoothing)


def _for_pressure(problem: Linearisation) -> Preconditioner:
    """At degree 0, a Laplacian has only its terms on facets."""
    if not problem.space.degree and _has_fluxes(problem):
        return PolynomialMultigrid(problem, problem.state.dtype)
    return _for_block(problem, is_single=False)


def check(given: Any) -> None:
    if not (given in NAMES if isinstance(given, str) else can_apply(given)):
        raise CeedError(
            f"preconditioner must be one of {', '.join(NAMES)}, or have a method apply(r, z), "
            f"not {checks.describe(given)}"
        )


def choices(problem: Linearisation, given: Any) -> Choices:
    """Each is followed by the next, if there is one, when it does not converge."""
    space, is_double = problem.space, problem.state.dtype == "float64"
    if not isinstance(given, str) or given != "auto":
        name, _, precision = given.partition("-") if isinstance(given, str) else ("custom", "", "")
        yield Choice(name, _ITERATIONS.get(name, MAX_ITERATIONS), bool(precision) and is_double)
        return
    is_small, rates = fits_lu(space), dict[Choice, float]()
    if isinstance(space, PairSpace):
        yield Choice("lu", _ITERATIONS["lu"]) if is_small else _for_large_complex(problem)
        return
    if _is_elliptic(problem):
        stretch, resolves = survey(space)
        # The rounding of a curl or a divergence would swamp the fields that have none.
        resolves = resolves and not space.dofmap.orientations
        is_single = is_double and resolves and space.total(space.size) > LARGEST_FACTORISED
        for name in _elliptic(problem, stretch):
            verdict = yield Choice(name, is_single=is_single, is_on_trial=True)
            if is_single and verdict.blames_float32:
                verdict = yield Choice(name, is_single=(is_single := False), is_on_trial=True)
            rates[Choice(name, is_single=is_single)] = verdict.rate
    best = max(rates, key=rates.__getitem__, default=_one_level(problem))
    if is_small:
        if not rates or rates[best] * _ITERATIONS_BEFORE_LU > 3:
            yield best._replace(most=_ITERATIONS_BEFORE_LU)
        yield Choice("lu", _ITERATIONS["lu"])
        return
    yield best
    if best.is_single:
        yield best._replace(is_single=False)
    if best.name == "block":  # the parts may be tied too tightly for one sweep
        yield _one_level(problem)._replace(most=_ITERATIONS["block"])


def after_loan(own: Choices) -> Choices:
    """An adjoint problem tries the forward problem's preconditioner first."""
    yield Choice("forward", is_on_trial=True)
    yield from own


def reachable(problem: Linearisation, given: Any) -> list[Choice]:
    """What a solve can come to on a larger or a stretched mesh. On this one it may have needed no step at all."""
    if not isinstance(given, str):
        return []
    if given != "auto":
        return [Choice("jacobi") if given == "none" else next(choices(problem, given))]
    direct = [Choice("lu")] if fits_lu(problem.space) else []
    if isinstance(problem.space, PairSpace):
        return [_for_large_complex(problem), *direct]
    if not _is_elliptic(problem):
        return [_one_level(problem), *direct]
    precisions = [False, True] if problem.state.dtype == "float64" else [False]
    names = _multilevel(problem.space)
    names += ["schwarz"] if "lor" in names and leading_integral(problem) else []
    return [*(Choice(name, is_single=is_single) for name in names for is_single in precisions), *direct]


def _definite_half(space: DiscreteSpace) -> DiscreteSpace | None:
    """The real space of a complex one that is not mixed."""
    return space.half if isinstance(space, PairSpace) and len(space.half.dofmap.parts) == 1 else None


def _for_large_complex(problem: Linearisation) -> Choice:
    """A small one is factorised at once, since most are waves, where iterations would be wasted."""
    half = _definite_half(problem.space)
    return (
        Choice("multigrid")
        if half and _multilevel(half) and problem.form.reads("du")
        else Choice("jacobi", MAX_ITERATIONS)
    )


def _one_level(problem: Linearisation) -> Choice:
    """The cells' inverse masses are no better than Jacobi's once fluxes couple the cells."""
    is_mass = has_cell_blocks(problem.space) and not _has_fluxes(problem) and not problem.form.reads("du")
    return Choice("cellwise" if is_mass else "jacobi", MAX_ITERATIONS)


def _has_fluxes(problem: Linearisation) -> bool:
    return bool(problem.space.total(any(len(p.sides) > 1 for i, _ in problem.integrals for p in i.patches)))


def _is_elliptic(problem: Linearisation) -> bool:
    names = _multilevel(problem.space)
    return problem.form.reads("du") and bool(names) and ("block" not in names or BlockTriangular.can_serve(problem))


def _multilevel(space: DiscreteSpace) -> list[str]:
    """The preconditioners with coarser levels that a space has."""
    if space.dofmap.family == "mixed":
        return [] if isinstance(space, PairSpace) else ["block"]
    if space.dofmap.family == "lagrange":
        return ["multigrid", "lor"]
    if space.dofmap.orientations:
        return ["multigrid"]
    return ["multigrid"] if space.dofmap.family == "discontinuous" and space.degree else []


def _elliptic(problem: Linearisation, stretch: float) -> list[str]:
    """The preconditioners to try, in order. Slow progress on cells of good shapes may come from the coefficients."""
    if "lor" not in _multilevel(problem.space):
        return _multilevel(problem.space)
    smoothers = ["multigrid", "schwarz"] if leading_integral(problem) else ["multigrid"]
    if stretch > _STRETCHED:
        smoothers = smoothers[-1:]
    if problem.space.components > 1:  # aggregates of several components do not follow the stretching so well
        return [*smoothers, "lor"] if stretch > _STRETCHED else smoothers
    if stretch > (_VERY_STRETCHED if "schwarz" in smoothers else 2 * _STRETCHED):
        return ["lor", *smoothers]
    return [*smoothers, "lor"]

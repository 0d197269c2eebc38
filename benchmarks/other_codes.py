"""The time to solve a 3D Poisson problem to the same error as scikit-fem with PyAMG, and as PyMFEM's partial assembly.

Each code has one thread, and goes from the mesh's vertices to the solution of BP3's problem on the warped cube.
Times are the process's CPU time. Imports and compilation are left out, by solving a small problem first.
"""

import argparse
import importlib.util
import itertools
import os
import sys
import time

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import numpy as np
from common import open_ceed, verdict

import ceedpy
from ceedpy.bakeoff import cube


def exact(x):
    return np.sin(np.pi * x[0]) * np.sin(np.pi * x[1]) * np.sin(2 * np.pi * x[2])


EIGENVALUE = 6 * np.pi**2


def with_ceedpy(side, degree, rtol):
    """Each of these returns the unknowns, the iterations, and a call that finds the L2 error."""
    V = ceedpy.Space(open_ceed("/cpu/self:threads=1"), ceedpy.Mesh.box((side,) * 3).transform(cube.warp), degree)
    steps = []
    u = ceedpy.solve(V.form(lambda du, x: (-EIGENVALUE * exact(x), du)), {"all": 0.0}, rtol=rtol, monitor=steps.append)
    return V.size, sum(s.iterations for s in steps), lambda: V.integrate(lambda u, x: (u - exact(x)) ** 2, u) ** 0.5


def with_scikit_fem(side, degree, rtol):
    import pyamg
    import skfem
    from skfem.models.poisson import laplace

    straight = skfem.MeshHex.init_tensor(*[np.linspace(0, 1, side + 1)] * 3)
    mesh, element = skfem.MeshHex(cube.warp(straight.p), straight.t), {2: skfem.ElementHex2}[degree]()
    basis = skfem.Basis(mesh, element, intorder=2 * degree + 1)  # far cheaper than its default
    load = skfem.LinearForm(lambda v, w: EIGENVALUE * exact(w.x) * v).assemble(basis)
    A, b, u, free = skfem.condense(laplace.assemble(basis), load, D=basis.get_dofs())
    residuals = []
    u[free] = pyamg.smoothed_aggregation_solver(A).solve(b, tol=rtol, accel="cg", maxiter=500, residuals=residuals)

    def error():
        squared = skfem.Functional(lambda w: (w.u - exact(w.x)) ** 2)
        groups = np.array_split(np.arange(side**3), side)
        bases = (skfem.Basis(mesh, element, intorder=2 * degree + 3, elements=group) for group in groups)
        return sum(squared.assemble(basis, u=u) for basis in bases) ** 0.5

    return basis.N, len(residuals) - 1, error


def with_mfem(multigrid):
    """CG with Jacobi, or with MFEM's own p-multigrid, set up as in its example 26."""
    import mfem.ser as mfem

    source = mfem.jit.scalar(
        lambda x: EIGENVALUE * np.sin(np.pi * x[0]) * np.sin(np.pi * x[1]) * np.sin(2 * np.pi * x[2])
    )

    def solve(side, degree, rtol):
        mesh = mfem.Mesh.MakeCartesian3D(side, side, side, mfem.Element.HEXAHEDRON)
        mesh.SetCurvature(1, False, 3, mfem.Ordering.byNODES)
        nodes = mesh.GetNodes().GetDataArray().reshape(3, -1)
        nodes[:] = cube.warp(nodes)
        degrees = [degree]
        while multigrid and degrees[0] > 1:
            degrees.insert(0, (degrees[0] + 1) // 2)
        families = [mfem.H1_FECollection(p, 3) for p in degrees]
        coarsest = mfem.FiniteElementSpace(mesh, families[0])
        spaces = mfem.FiniteElementSpaceHierarchy(mesh, coarsest, False, False)
        for family in families[1:]:
            spaces.AddOrderRefinedLevel(family)
        kept, operators, smoothers = [], [], []
        for level in range(len(degrees)):
            space, walls, A = spaces.GetFESpaceAtLevel(level), mfem.intArray(), mfem.OperatorPtr()
            space.GetBoundaryTrueDofs(walls)
            form, diagonal = mfem.BilinearForm(space), mfem.Vector(space.GetVSize())
            form.SetAssemblyLevel(mfem.AssemblyLevel_PARTIAL)
            form.AddDomainIntegrator(mfem.DiffusionIntegrator())
            form.Assemble()
            form.FormSystemMatrix(walls, A)
            form.AssembleDiagonal(diagonal)
            smoother = jacobi = mfem.OperatorJacobiSmoother(diagonal, walls)
            if level:
                smoother = mfem.OperatorChebyshevSmoother(A.Ptr(), diagonal, walls, 2)
            elif multigrid:
                smoother = conjugate_gradients(A.Ptr(), jacobi, 1e-2)
            kept.append((walls, form, diagonal, A, jacobi))
            operators.append(A.Ptr())
            smoothers.append(smoother)
        M = smoothers[-1]
        if multigrid:
            M = mfem.PyGeometricMultigrid(spaces, mfem.intArray([1] * 6))
            for A, smoother in zip(operators, smoothers):
                M.AddLevel(A, smoother, False, False)
        b, u = mfem.LinearForm(space), mfem.GridFunction(space)
        b.AddDomainIntegrator(mfem.DomainLFIntegrator(source))
        b.UseFastAssembly(True)
        b.Assemble()
        b.SetSubVector(walls, 0.0)
        solver = conjugate_gradients(operators[-1], M, rtol)
        solver.Mult(b, u)

        def error(alive=(mesh, families, coarsest, spaces)):
            u.__imul__(EIGENVALUE)
            return u.ComputeL2Error(source) / EIGENVALUE

        return space.GetVSize(), solver.GetNumIterations(), error

    def conjugate_gradients(A, M, rtol):
        solver = mfem.CGSolver()
        solver.SetRelTol(rtol)
        solver.SetMaxIter(5000)
        solver.SetOperator(A)
        solver.SetPreconditioner(M)
        solver.iterative_mode = False
        return solver

    return solve


def measure(name, solve, side, degree, rtol):
    solve(3, degree, rtol)
    start = time.process_time()
    size, iterations, find_error = solve(side, degree, rtol)
    seconds, error = time.process_time() - start, find_error()
    print(f"{name:22}{degree:6}{side:6}{size:12,}{iterations:12}{error:10.2e}{seconds:9.2f}", flush=True)
    return seconds, error


def speedup(theirs, ours):
    if not ours[1] <= 1.05 * theirs[1] or not theirs[1] < 10 * ours[1]:
        sys.exit(f"WRONG: the errors are {theirs[1]:.2e} and {ours[1]:.2e}")
    return theirs[0] / ours[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scikit-fem-side", type=int, default=28, help="elements along an edge, at degree 2")
    parser.add_argument("--mfem-side", type=int, default=24, help="elements along an edge, at degree 4")
    options = parser.parse_args()
    print(f"{'':22}degree  side    unknowns  iterations  L2 error  seconds")
    if importlib.util.find_spec("skfem"):
        case = options.scikit_fem_side, 2, 1e-6
        theirs = measure("scikit-fem and PyAMG", with_scikit_fem, *case)
        ours = measure("ceedpy", with_ceedpy, *case)
        print(f"scikit-fem's time over ours, in its space: {speedup(theirs, ours):.1f} x")
        side = next(n for n in itertools.count(2) if with_ceedpy(n, 4, 1e-6)[2]() <= theirs[1])
        ours = measure("ceedpy", with_ceedpy, side, 4, 1e-6)
        verdict("scikit-fem's time over ours, to its error", speedup(theirs, ours), least=10, unit=" x")
    else:
        print("skipped scikit-fem: pip install scikit-fem")
    if importlib.util.find_spec("mfem"):
        case = options.mfem_side, 4, 1e-9
        runs = [measure(f"PyMFEM, {name}", with_mfem(name != "Jacobi"), *case) for name in ("Jacobi", "p-multigrid")]
        ours = measure("ceedpy", with_ceedpy, *case)
        verdict("PyMFEM's better time over ours", speedup(min(runs), ours), least=2, unit=" x")
    else:
        print("skipped PyMFEM: pip install mfem")


if __name__ == "__main__":
    main()

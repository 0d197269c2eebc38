"""The vendors' real compilers on the bake-off kernels. None of this needs a device.

A missing compiler is a skip, unless CEEDPY_REQUIRE names it, as nvrtc or hiprtc. Then hiprtc gets every degree.
"""

import os
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import ceedpy
from ceedpy import BackendUnavailableError, CeedError
from ceedpy.backends.compilers.cuda import Nvcc, Nvrtc, cuda_target
from ceedpy.backends.compilers.hip import Hipcc, Hiprtc, hip_target
from ceedpy.backends.dialects.cuda import Cuda
from ceedpy.backends.generator import stages
from ceedpy.backends.generator.vectors import second_pass_kernel, vector_kernel
from ceedpy.backends.reference import ReferenceBackend
from ceedpy.bakeoff import Case
from ceedpy.bakeoff.problem import Problem
from ceedpy.interface.memory import entrywise
from ceedpy.interface.objects.operator_base import program_of

REQUIRED = os.environ.get("CEEDPY_REQUIRE", "").split(",")
SOME_CASES = [(1, 8), (2, 1), (3, 4), (4, 7), (5, 2), (6, 5)]
ALL_CASES = [(number, degree) for number in range(1, 7) for degree in range(1, 9)]
ELF = b"\x7fELF"


def make(kind, arch):
    try:
        return kind(cuda_target(arch) if arch.startswith("sm_") else hip_target(arch))
    except BackendUnavailableError as error:
        (pytest.fail if kind.__name__.lower() in REQUIRED else pytest.skip)(str(error))


@cache
def plan_of(number, degree):
    """Of the operator that the solver applies."""
    plans, bind = [], ReferenceBackend.bind
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ReferenceBackend, "bind", lambda self, plan, maps: plans.append(plan) or bind(self, plan, maps))
        case = Case(number, degree, 1)
        Problem(ceedpy.Ceed("/cpu/ref"), case).system @ np.ones(case.dofs)
    return next(plan for plan in plans if any(field.name in ("u", "du") for field in plan.inputs))


def build(compiler, number, degree, deterministic=False):
    kernel = stages(plan_of(number, degree), compiler.target, compiler.dialect, deterministic).scheduled.kernel
    assert kernel.threads <= compiler.target.threads
    assert 8 * kernel.shared <= compiler.target.shared_bytes
    return compiler.compile(compiler.dialect.render(kernel))


def amd_metadata(module, key):
    """A small number from the MessagePack note of a code object."""
    value = module[module.index(key.encode()) + len(key) :]
    return value[0] if value[0] < 0x80 else int.from_bytes(value[1 : 1 + 2 ** (value[0] - 0xCC)], "big")


@pytest.mark.parametrize(("number", "degree"), SOME_CASES)
def test_nvrtc_builds_the_bake_offs(number, degree):
    compiler = make(Nvrtc, "sm_90")
    assert build(compiler, number, degree).startswith(ELF)
    assert re.search(r"Used \d+ registers", compiler.log)


@pytest.mark.parametrize(("number", "degree"), ALL_CASES if "hiprtc" in REQUIRED else SOME_CASES)
@pytest.mark.parametrize("arch", ["gfx90a", "gfx942", "gfx1100"])
def test_hiprtc_builds_the_bake_offs_and_cdna_does_not_spill(arch, number, degree):
    compiler = make(Hiprtc, arch)
    module = build(compiler, number, degree)
    if b"amdgcn" not in module:
        (pytest.fail if "hiprtc" in REQUIRED else pytest.skip)("ROCM_PATH names a stand-in")
    assert amd_metadata(module, ".wavefront_size") == compiler.target.warp
    if arch != "gfx1100":
        assert amd_metadata(module, ".vgpr_spill_count") == 0
        assert amd_metadata(module, ".sgpr_spill_count") <= 64  # these go to the lanes of one vector register
        assert amd_metadata(module, ".private_segment_fixed_size") == 0


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "arch"), [(Nvrtc, "sm_75"), (Nvcc, "sm_80"), (Hiprtc, "gfx90a"), (Hipcc, "gfx90a")])
def test_each_compiler_builds_each_kind_of_kernel_and_reports_errors(kind, arch):
    compiler = make(kind, arch)
    target, dialect = compiler.target, compiler.dialect
    kernels = [vector_kernel(entrywise.DOT.plan(np.dtype("float32")), target, dialect)]
    kernels += [vector_kernel(replace(entrywise.COPY.plan(np.dtype("float64")), narrow="output"), target, dialect)]
    kernels += [second_pass_kernel("float64", False, target)]
    modules = [build(compiler, 3, 2, True), *(compiler.compile(dialect.render(kernel)) for kernel in kernels)]
    assert all(ELF in module and b"ceed_kernel" in module for module in modules)
    with pytest.raises(CeedError, match="no_such_name"):
        compiler.compile("__device__ int f() { return no_such_name; }")


def test_an_unknown_architecture_never_reaches_a_compiler():
    with pytest.raises(CeedError, match=r"gfx9000.*gfx900 or a later"):
        hip_target("gfx9000")
    with pytest.raises(CeedError, match="like sm_90"):
        cuda_target("sm_90 -o x")
    assert hip_target("gfx90a:sramecc+:xnack-") == hip_target("gfx90a")


def test_an_unlisted_amd_architecture_gets_its_generations_wavefront():
    assert [hip_target(arch).warp for arch in ("gfx90c", "gfx941", "gfx1153", "gfx1250")] == [64, 64, 32, 32]


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_100", "sm_130"])
def test_blocks_are_taken_to_start_in_order_only_where_that_has_run(arch):
    assert cuda_target(arch).ordered_blocks == (arch == "sm_90")


@pytest.mark.parametrize("cell", ["hexahedron", "tetrahedron"])
def test_elementary_functions_are_not_written_out_for_each_point_of_a_small_element(ref, cell):
    V = ceedpy.Space(ref, ceedpy.Mesh.box([2, 2, 2], cell), 1)
    F = V.form(lambda u: (sum(np.sin(k * u) for k in range(1, 13)), 0))
    made = stages(program_of(F).terms[0].action.plan, cuda_target("sm_90"), Cuda())
    assert made.tuning.held_factors == 1
    assert str(made).count("pointwise(") == 2  # its definition, and one call

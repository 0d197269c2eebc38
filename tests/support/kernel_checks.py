"""What the tests of the generator's kinds of kernel share."""

import numpy as np
from oracle import Problem, assert_close, box_offsets, interp, vector, with_offsets

from ceedpy.backends.generator.blocks import heuristics
from ceedpy.backends.launch import mesh_tables, zeroing
from ceedpy.interface.context import Context
from ceedpy.interface.execution.energy import Energy
from ceedpy.interface.memory.device_scalar import ScalarTable
from ceedpy.interface.objects.operator_base import program_of


def energy(ceed, operator, x):
    """u·Au as the device has it, Au, and whether it took a separate dot product."""
    u, v = vector(ceed, x), ceed.Vector(len(x))
    context = Context.of(ceed)
    applied, table = Energy(context, program_of(operator).terms), ScalarTable(context, 1)
    applied.program.prepare(v)
    applied.run(u, v, False, table[0])
    return table.read()[0], v, not applied.is_fused


def check_energy(problem, separate=False):
    total, v, used_dot = energy(problem.ceed, problem.operator, problem.x)
    expected = problem.expected()[None]
    assert used_dot == separate
    assert_close(v, expected)
    assert abs(total - problem.x @ expected) < 100 * np.finfo(v.dtype).eps * (abs(problem.x) @ abs(expected))


def alike(components):
    """Each component's gradient times one matrix, which is not symmetric and uses all the passive values."""

    def physics(du, data):
        dim = len(du) // components
        entry = lambda i, j: sum(data[(i * dim + j) % len(data) :: dim * dim])  # noqa: E731
        rows = [(i, c) for i in range(dim) for c in range(components)]
        return ([sum(entry(i, j) * du[j * components + c] for j in range(dim)) for i, c in rows],)

    return physics


def check_zeroing(ceed, monkeypatch, element, interlaced, shape):
    """Of an output in many stages, on a box of elements with 27 nodes."""
    planned = []
    monkeypatch.setattr(heuristics, "default_tuning", lambda *_: heuristics.Tuning(128, 128, zeroes=True))
    monkeypatch.setattr(mesh_tables, "plan_zeroing", lambda *x: planned.append(zeroing.plan_zeroing(*x)) or planned[-1])
    monkeypatch.setattr(zeroing, "SMALLEST_BYTES", 0)
    monkeypatch.setattr(zeroing, "STAGE_BYTES", 2**12)
    offsets, count = box_offsets(shape, 3)
    layout = with_offsets(ceed, offsets + 300, count + 1001, 2, interlaced)  # with entries that nothing touches
    problem = Problem(ceed, [interp(layout, element)], [interp(layout, element)], lambda u: ([u[0], u[0] + u[1]],))
    problem.check()

    fixed = np.arange(0, layout.length, 7)
    x = problem.x.copy()
    x[fixed] = 0
    expected = problem.expected(x)[None]
    expected[fixed] = problem.x[fixed]
    assert_close(problem.operator.constrain(fixed) @ problem.x, expected)
    assert planned and all(each.stages > 2 for each in planned)

"""Every block of Python in the manual runs, and gives what its page says."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from checkout import ROOT
from pages import PAGES, code_blocks
from ranks import mpiexec

import ceedpy

slow = pytest.mark.slow
RUN = {("plugins.md", 0)}  # tests/backends/test_plugins.py installs it


def take(page, *numbers):
    """Those blocks as one program, or all of the page's."""
    blocks = code_blocks(page)
    numbers = numbers or range(len(blocks))
    RUN.update((page, number) for number in numbers)
    return "\n".join(blocks[number] for number in numbers)


def with_code(page, *numbers):
    return pytest.mark.parametrize("code", [take(page, *numbers)], ids=[page])


def prints(page, numbers, expected, within, marks=slow):
    return pytest.param(take(page, *numbers), expected, within, marks=marks, id="-".join(map(str, [page, *numbers])))


def run(code, **names):
    exec(code, names)
    return names


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def printed(capsys):
    return lambda: [float(word) for word in capsys.readouterr().out.replace("[", " ").replace("]", " ").split()]


@pytest.mark.parametrize(
    ("code", "expected", "within"),
    [
        prints("README.md", [0], [np.roots([1, 0, 12, -4]).real.max()], 5e-7),
        prints("README.md", [1], [2 / 3], 5e-7, marks=()),
        prints("complex.md", [0], [np.exp(-0.5)], 5e-6),
        prints("derivatives.md", [0, 1], [1 / 12, -1 / 12, 0.998], 5e-7),
        prints("eigen.md", [0], [2, 5, 5, 8, 17, 17, 18], 0),
        prints("materials.md", [0], [3.5], 5e-7),
        prints("materials.md", [1, 2], [1.8, 1.8], 5e-7),
        prints("qfunctions.md", [0], [2, 4, 6], 0, marks=()),
        prints("results.md", [0], [4 / (1 + 1 / 5 + 2 / 9), 1.8, -1.8], 6e-4),
        prints("solvers.md", [1], [np.sin(0.1)], 5e-7),
        prints("solvers.md", [2], [0.5], 5e-7),
        prints("spaces.md", [0], [0.5], 5e-7),
        prints("spaces.md", [1], [2 / 3], 5e-7),
        prints("time.md", [0], [36.60], 0),
    ],
)
def test_what_is_printed(printed, code, expected, within):
    run(code)
    assert printed() == pytest.approx(expected, abs=within)


@with_code("architecture.md")
def test_the_architecture_quotes_its_kernel(capsys, code):
    run(code)
    source = {line.strip() for line in capsys.readouterr().out.splitlines()}
    quoted = code_blocks("architecture.md", "text")
    assert len(quoted) == 3
    assert {line.strip() for block in quoted for line in block.strip().splitlines()} <= source


@slow
@with_code("bakeoffs.md")
def test_a_bakeoff(printed, code):
    assert run(code)["convergence"].converged
    assert printed()[1] < 1e-5


@slow
@with_code("bundles.md")
def test_a_bundle(code, monkeypatch):
    """The page's commands, for the one device that every machine has."""
    command = shlex.split(code_blocks("bundles.md", "sh")[0].replace("/gpu/hip --arch gfx90a", "/cpu/self"), True)
    Path("solve.py").write_text("import ceedpy\nceedpy.Ceed().Vector(3).set_value(1)")
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=":")
    subprocess.run([sys.executable, "-m", *command], check=True)
    vector = run(code.replace("/gpu/hip", "/cpu/self"), ceedpy=ceedpy)["ceed"].Vector(3)
    vector.set_value(2)
    assert vector.dot(vector) == 12


@with_code("c-qfunctions.md")
def test_a_c_qfunction(code):
    Path("mass.h").write_text(code_blocks("c-qfunctions.md", "c")[0])
    ceed = ceedpy.Ceed()
    u, volume, v = (ceed.Vector(1) for _ in range(3))
    u.set_value(2), volume.set_value(3)
    run(code, ceed=ceed, ceedpy=ceedpy)["qf"].apply(1, [u, volume], [v])
    assert np.asarray(v) == [15]


@slow
@with_code("checkpoints.md")
def test_checkpoints(capsys, code):
    run(code)
    assert float(capsys.readouterr().out.split()[0]) == pytest.approx(np.exp(-0.1 * np.pi**2), abs=5e-5)


@slow
@with_code("derivatives.md", 0, 2)
def test_torch(printed, load, code):
    load("torch", "torch")
    run(code)
    assert printed()[2] == pytest.approx(-1 / 6, abs=5e-7)


@with_code("forms.md")
def test_forms(printed, code):
    run(code)
    assert printed() == pytest.approx([0.5])
    assert ceedpy.Mesh.read("heat.vtu").cell_count == 64


@with_code("from-libceed.md")
def test_the_alias(code):
    assert run(code)["libceed"].Ceed is ceedpy.Ceed


@with_code("meshes.md")
def test_meshes(ref, code):
    names = run(code)
    assert ceedpy.Space(ref, names["ring"]).integrate(1) == pytest.approx(3 * np.pi, rel=1e-5)
    assert ceedpy.Space(ref, names["again"]).integrate(1, boundary="top") == pytest.approx(1)
    assert (names["V"].integrate(1), names["V"].integrate(1, boundary="wall")) == pytest.approx((1, 1.5))


@pytest.mark.parametrize("resource", ["/cpu/opencl"], indirect=True)
@with_code("opencl.md")
def test_an_opencl_array(resource, code):
    names = run(code)
    names["v"].scale(2)
    assert list(names["x"].get()) == [0, 2, 4]


@slow
@with_code("operators.md")
def test_operators(code):
    names = run(code)
    assert names["matrix"] @ names["x"] == pytest.approx(names["b"], abs=1e-4)
    assert np.asarray(names["d"]) == pytest.approx(names["matrix"].diagonal())
    assert np.asarray(names["values"]).sum() == pytest.approx(3)


@slow
@with_code("parallel.md")
def test_ranks(code):
    means = [float(mpiexec(n, "-c", f"{code}\nif not MPI.COMM_WORLD.rank: print(mean)").stdout) for n in (1, 2)]
    assert means == pytest.approx([0.020168] * 2, rel=1e-3)  # the series for -Δu = 1, as u² is small
    assert Path("heat_1.vtu").exists()


@slow
@with_code("points.md")
def test_points(printed, code):
    names, m = run(code), np.pi * np.arange(1, 60, 2)
    assert printed() == pytest.approx([np.sum(np.sinh(m / 4) / (m * np.cosh(m / 2)))], abs=5e-5)
    assert names["flux"].shape == (2, 50)


@with_code("solvers.md", 0)
def test_a_solve(ref, code):
    V = ceedpy.Space(ref, ceedpy.Mesh.box((2, 2)), 2)
    u = run(code, ceedpy=ceedpy, F=V.form(lambda du: (-1, du)))["u"]
    assert V.integrate(lambda u: u, u) == pytest.approx(1 / 3)


@slow
@pytest.mark.parametrize("resource", ["/cpu/sycl"], indirect=True)
@with_code("sycl.md")
def test_a_sycl_array(resource, load, printed, code):
    load("dpnp", "dpnp")
    run(code)
    assert printed() == [0, 2, 4]


@with_code("tutorial.md")
def test_the_tutorial_quotes_the_examples(code):
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "examples").glob("*.py"))
    lines = [line for line in code.splitlines() if "ellipse" not in line]
    assert len(lines) > 20
    assert [line for line in lines if line not in sources] == []


def test_no_block_is_left_out():
    assert {(page, number) for page in PAGES for number in range(len(code_blocks(page)))} == RUN
    assert [page for page in PAGES if code_blocks(page, "py")] == []

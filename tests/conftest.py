"""A test that takes `ceed`, `make_ceed` or `resource` runs once for each backend.

`--resource R` (repeatable) chooses the backends. One that is not available is skipped, unless CEEDPY_REQUIRE, a
list with commas, names it. The same goes for gmsh and vtk.
"""

import importlib
import os
import tempfile
from functools import cache, partial

import pytest

import ceedpy
from ceedpy.backends.registry import resources

pytest.register_assert_rewrite("oracle")

RESOURCES = [*sorted(entry.resource for entry in resources.ENTRIES), "/gpu/cuda:deterministic=1"]
FULL_SWEEP = ("/cpu/ref", "/cpu/self", "/gpu/cuda", "/gpu/opencl")
"""The others compile slowly, so unless --resource names them they get only the tests marked `core`."""
SLOW = ("/cpu/opencl", "/cpu/openmp", "/cpu/sycl", "/cpu/occa/")
"""On these every test counts as slow, unless --resource names them."""


def without_options(resource):
    return resource.partition(":")[0]


def pytest_addoption(parser):
    parser.addoption("--resource", action="append", help="run the backends' tests on this resource (repeatable)")
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "core: the part of the conformance suite that even slow backends run")
    config.addinivalue_line("markers", "slow: runs only with --slow, or on /cpu/ref, where nothing is compiled")
    if not os.environ.get("CEEDPY_CACHE"):
        folder = tempfile.TemporaryDirectory(prefix="ceedpy-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["CEEDPY_CACHE"] = folder.name
    for variable, name in ("OCCA_CACHE_DIR", "occa"), ("POCL_CACHE_DIR", "pocl"):
        os.environ.setdefault(variable, os.path.join(os.environ["CEEDPY_CACHE"], name))


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers("parametrize")
    if "resource" in metafunc.fixturenames and not any("resource" in mark.args[0] for mark in marks):
        metafunc.parametrize("resource", metafunc.config.getoption("resource") or RESOURCES, indirect=True)


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        resource = item.callspec.params.get("resource") if hasattr(item, "callspec") else None
        is_on_slow_backend = str(resource).startswith(SLOW) and not config.getoption("resource")
        needs_slow = is_on_slow_backend or (item.get_closest_marker("slow") and resource != "/cpu/ref")
        if needs_slow and not config.getoption("slow"):
            return False
        is_slow = "ceed" in item.fixturenames or "make_ceed" in item.fixturenames
        is_slow = is_slow and resource and without_options(resource) not in FULL_SWEEP
        return not is_slow or item.get_closest_marker("core") or config.getoption("resource")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


shared_ceed = cache(ceedpy.Ceed)


@cache
def why_unavailable(resource):
    try:
        running = shared_ceed(resource).resource
    except ceedpy.BackendUnavailableError as error:
        return str(error)
    fell_back = running == "/cpu/ref" != without_options(resource)
    return f"{resource} has no compiler and would run on NumPy" if fell_back else None


@pytest.fixture
def resource(request):
    """The name of a backend that is available."""
    if reason := why_unavailable(request.param):
        skip_unless_required(reason, request.param, without_options(request.param))
    return request.param


def skip_unless_required(reason, *names):
    required = {name.strip() for name in os.environ.get("CEEDPY_REQUIRE", "").split(",")}
    (pytest.fail if required & set(names) else pytest.skip)(reason)


@pytest.fixture
def load():
    """Imports a module of a package, which may be installed and still lack its system libraries."""

    def load(package, module):
        try:
            return importlib.import_module(module)
        except (ImportError, OSError) as error:
            skip_unless_required(f"{package} cannot be loaded: {error}", package)

    return load


@pytest.fixture
def make_ceed(resource):
    """Takes the options of `Ceed`."""
    return partial(shared_ceed, resource)


@pytest.fixture
def ceed(make_ceed):
    return make_ceed()


@pytest.fixture
def ref():
    """For tests of what no backend has a part in."""
    return shared_ceed("/cpu/ref")

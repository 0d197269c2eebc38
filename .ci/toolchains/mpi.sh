# MPICH, mpi4py and METIS from PyPI. PETSc, with an MPI of its own, from conda-forge; that is installed once and kept.

make .venv/.with-mpi
python_version=$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_python_version())')
export CEEDPY_PETSC_PREFIX="${XDG_CACHE_HOME:-$HOME/.cache}/ceedpy-ci/petsc-python$python_version"
if [ ! -f "$CEEDPY_PETSC_PREFIX/.complete" ]; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) ||
        { echo "micromamba, mamba or conda is needed to install PETSc" >&2; exit 1; }
    rm -rf "$CEEDPY_PETSC_PREFIX"
    "$conda" create --yes --quiet --prefix "$CEEDPY_PETSC_PREFIX" --override-channels --channel conda-forge \
        "python=$python_version" petsc4py mpi4py mpich 'petsc=*=real*' >/dev/null
    touch "$CEEDPY_PETSC_PREFIX/.complete"
fi
export CEEDPY_REQUIRE="${CEEDPY_REQUIRE:+$CEEDPY_REQUIRE,}mpi,petsc"

"""The communicator, and how a job ends when one of its ranks fails."""

import contextlib
import sys
import time
from functools import cache
from typing import Any

from ..backends import launcher
from ..interface import checks
from ..interface.errors import CeedError

_SECONDS_TO_DELIVER = 0.2
"""A launcher drops the output that it has not yet passed on when a job is aborted."""


def mpi() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise CeedError(f"several ranks need mpi4py and an MPI library: pip install 'ceedpy[mpi]' ({error})") from error
    return MPI


def joined(comm: Any) -> Any:
    """A duplicate of `comm`, so that the user's messages never meet ours; or None if there is only one rank."""
    if comm is None:
        return None
    MPI = mpi()
    if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
        raise CeedError(f"comm must be an mpi4py communicator, such as MPI.COMM_WORLD, not {checks.describe(comm)}")
    if comm.size == 1:
        return None
    _abort_on_errors()
    if (ours := comm.Get_attr(_duplicate_key())) is None:
        comm.Set_attr(_duplicate_key(), ours := comm.Dup())
    return ours


def launched() -> Any:
    """All the ranks, if a launcher started several."""
    if launcher.ranks() == 1:
        return None
    if (world := mpi().COMM_WORLD).size == 1:
        raise CeedError(f"{launcher.ranks()} ranks were started, but MPI sees one; use the launcher of mpi4py's MPI")
    return joined(world)


def end_all(status: int) -> None:
    """If other ranks may be waiting for this one, stop them and it."""
    MPI = sys.modules.get("mpi4py.MPI")
    if MPI and _abort_on_errors.cache_info().currsize and MPI.Is_initialized() and not MPI.Is_finalized():
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        time.sleep(_SECONDS_TO_DELIVER)
        MPI.COMM_WORLD.Abort(status)


@cache
def _duplicate_key() -> int:
    return mpi().Comm.Create_keyval()


@cache
def _abort_on_errors() -> None:
    report = sys.excepthook

    def report_and_abort(*error: Any) -> None:
        try:
            report(*error)
        finally:
            end_all(1)

    sys.excepthook = report_and_abort


if launcher.ranks() > 1:  # a rank may fail before it has made a mesh, as when it finds no GPU
    _abort_on_errors()

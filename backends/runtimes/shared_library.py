"""Loading a shared library from its bytes."""

import os
import tempfile
from typing import Any

import cffi

from ...interface.errors import CeedError
from ..modules.cache import private_folder


def open_library(ffi: cffi.FFI, module: bytes, flags: int = 0) -> Any:
    """Opens a copy, since a process crashes if a file that it has mapped is changed. Only `dlclose` closes it."""
    try:
        return _open_copy(ffi, module, flags, None)
    except OSError as error:
        reason = error
    if folder := private_folder():  # the temporary folder may be mounted noexec
        try:
            return _open_copy(ffi, module, flags, str(folder))
        except OSError as error:
            reason = error
    raise CeedError(f"a compiled module could not be loaded (TMPDIR must be writable and allow programs): {reason}")


def _open_copy(ffi: cffi.FFI, module: bytes, flags: int, folder: str | None) -> Any:
    with tempfile.NamedTemporaryFile(prefix="ceedpy-", suffix=".so", dir=folder) as copy:
        copy.write(module)
        copy.flush()
        return ffi.dlopen(copy.name, os.RTLD_NOW | os.RTLD_LOCAL | flags)

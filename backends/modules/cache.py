"""The disk cache of compiled modules."""

import contextlib
import hashlib
import os
import stat
import tempfile
from pathlib import Path

import platformdirs

from ...interface.version import VERSION
from ..runtime import Compiler

_FORMAT = 1
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def compiled(compiler: Compiler, source: str) -> bytes:
    """The module for `source`, from the cache if it has a sound one. A compiler with no identity is not cached."""
    folder = private_folder() if compiler.identity else None
    if folder is None:
        return compiler.compile(source)
    key = hashlib.sha256(repr((VERSION, source, compiler.target, compiler.identity)).encode()).hexdigest()
    module = _read(folder / key)
    if module is None:
        module = compiler.compile(source)
        _write(folder / key, module)
    return module


def private_folder() -> Path | None:
    """The cache's folder, unless it cannot be made or someone else could have put code in it."""
    try:
        root = Path(os.environ.get("CEEDPY_CACHE") or platformdirs.user_cache_dir("ceedpy")).expanduser()
        folder = root / f"modules-v{_FORMAT}-{os.geteuid()}"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.lstat()
    except (OSError, RuntimeError):  # the latter means that there is no home folder
        return None
    return folder if stat.S_ISDIR(status.st_mode) and _is_private(status) else None


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


def _checksum(path: Path, module: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + module).digest()


def _read(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            # The open file is checked too, since whoever can write to the root can swap the folder.
            if not _is_private(os.fstat(file.fileno())):
                return None
            checksum, module = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    return module if checksum == _checksum(path, module) else None


def _write(path: Path, module: bytes) -> None:
    with contextlib.suppress(OSError):
        descriptor, partial = tempfile.mkstemp(dir=path.parent, suffix=".partial")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(_checksum(path, module) + module)
            os.replace(partial, path)
        except BaseException:
            os.unlink(partial)
            raise

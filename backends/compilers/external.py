"""Running a compiler that is a program of its own."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from ...interface.errors import BackendUnavailableError, CeedError
from ..target import Target

_MESSAGE_CHARACTERS = 4000

Library = TypeVar("Library")
Program = TypeVar("Program")


def first_available(
    target: Target, library: Callable[[Target], Library], program: Callable[[Target], Program]
) -> Library | Program:
    """A vendor's run-time compiler, or else its external one."""
    try:
        return library(target)
    except BackendUnavailableError as first:
        try:
            return program(target)
        except BackendUnavailableError as second:
            raise BackendUnavailableError(f"{first}; and {second}") from None


def find(name: str, variable: str, usual_home: str) -> str:
    """A program of the toolkit whose folder the environment variable names."""
    named = [os.path.join(os.environ[variable], "bin")] if os.environ.get(variable) else []
    program = shutil.which(name, path=os.pathsep.join([*named, *os.get_exec_path(), os.path.join(usual_home, "bin")]))
    if program is None:
        raise BackendUnavailableError(f"{name} is neither in {variable} nor on PATH")
    return program


def version(command: Sequence[str], environment: Mapping[str, str] | None = None) -> str:
    try:
        return " ".join(run([*command, "--version"], environment).split())
    except CeedError as error:
        raise BackendUnavailableError(str(error)) from None


def build_error(compiler: str, log: str) -> CeedError:
    return CeedError(f"{compiler} could not build a kernel:\n{log.strip()[:_MESSAGE_CHARACTERS]}")


def run(command: Sequence[str], environment: Mapping[str, str] | None = None) -> str:
    """What the command printed. It gets no input."""
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", env=environment
        )
    except OSError as error:
        raise CeedError(f"{command[0]} could not be run: {error}") from None
    if result.returncode:
        raise build_error(command[0], result.stderr + result.stdout or f"exit status {result.returncode}")
    return result.stdout + result.stderr


def build(
    command: Sequence[str],
    source: str,
    suffix: str,
    libraries: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
) -> tuple[bytes, str]:
    """The file that `command SOURCE -o OUTPUT libraries` writes, and its messages."""
    try:
        with tempfile.TemporaryDirectory(prefix="ceedpy-") as folder:
            text, output = Path(folder, "kernel" + suffix), Path(folder, "kernel.module")
            text.write_text(source, encoding="utf-8")
            log = run([*command, str(text), "-o", str(output), *libraries], environment)
            return output.read_bytes(), log
    except OSError as error:
        raise build_error(command[0], str(error)) from None

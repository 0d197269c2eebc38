"""A Ceed's options, from keywords and from the `:key=value` tail of a resource."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..interface import checks
from ..interface.cores import MOST_THREADS
from ..interface.errors import CeedError

_ON, _OFF = ("1", "true", "on", "yes"), ("0", "false", "off", "no")


@dataclass(frozen=True)
class Options:
    dtype: np.dtype = field(default_factory=lambda: np.dtype(np.float64))
    deterministic: bool = False
    tune: bool | None = None
    """If it is not given, nothing is searched for, but a bundle's tuned kernels are used."""
    threads: int | None = None
    device_id: int | None = None
    platform: int | str | None = None
    """An OpenCL platform's number, or a part of its name."""
    stream: Any = None
    """A stream's address, or an object that has one and is kept alive."""
    modules: Path | None = None
    jit: bool = True
    contractions: Literal["float64", "tf32", "bf16"] = "float64"

    @property
    def uses_bundle(self) -> bool:
        return self.modules is not None or not self.jit


def _integer(least: int, most: int) -> Callable[[str, Any], int]:
    def read(name: str, value: Any) -> int:
        is_numeral = isinstance(value, str) and re.fullmatch("-?[0-9]{1,20}", value)
        return checks.integer(name, int(value) if is_numeral else value, least, most)

    return read


def _switch(name: str, value: Any) -> bool:
    if isinstance(value, str | int | np.integer | np.bool_) and str(value).lower() in _ON + _OFF:
        return str(value).lower() in _ON
    raise CeedError(f"{name} must be true or false (1 or 0), not {checks.describe(value)}")


def stream_address(stream: Any) -> int:
    """Of an address, a CuPy or PyTorch stream, or any stream with the CUDA stream protocol."""
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    return _integer(0, 2**63 - 1)("stream", getattr(stream, "ptr", getattr(stream, "cuda_stream", stream)))


def _stream(name: str, value: Any) -> Any:
    address = stream_address(value)
    return address if isinstance(value, str) else value


def _platform(name: str, value: Any) -> int | str:
    is_name = isinstance(value, str) and not re.fullmatch("-?[0-9]*", value)
    return value if is_name else _integer(0, 2**31 - 1)(name, value)


def _contractions(name: str, value: Any) -> str:
    if not isinstance(value, str) or value not in ("float64", "tf32", "bf16"):
        raise CeedError(f"{name} must be 'float64', 'tf32' or 'bf16', not {checks.describe(value)}")
    return value


def _folder(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or not (path := os.fsdecode(value)) or "\0" in path:
        raise CeedError(f"{name} must be the path of a folder, not {checks.describe(value)}")
    return Path(os.path.expanduser(path)).absolute()


_READERS: dict[str, Callable[[str, Any], Any]] = {
    "dtype": lambda _, value: checks.precision(value),
    "deterministic": _switch,
    "tune": _switch,
    "threads": _integer(1, MOST_THREADS),
    "device_id": _integer(0, 2**31 - 1),
    "platform": _platform,
    "stream": _stream,
    "modules": _folder,
    "jit": _switch,
    "contractions": _contractions,
}


def parse(resource: object, keywords: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """The resource's name, and the checked value of each option that was given. A keyword of None is not given."""
    name, colon, tail = checks.instance("the resource", resource, str).partition(":")
    pairs = [(key, value) for key, value in keywords.items() if value is not None or key not in _READERS]
    for option in re.split(r":(?=\w+=)", tail) if colon else ():  # a value may be a path with a colon in it
        key, equals, value = option.partition("=")
        if not equals:
            raise CeedError(f"an option follows the resource as :key=value, but {checks.describe(option)} has no '='")
        pairs.append((key, value))
    given: dict[str, Any] = {}
    for key, raw in pairs:
        if key not in _READERS:
            raise CeedError(f"there is no option {checks.describe(key)}; the options are {', '.join(_READERS)}")
        checked = _READERS[key](key, raw)
        if given.setdefault(key, checked) != checked:
            raise CeedError(f"the option {key} is given twice, as {given[key]} and as {checked}")
    return name, given

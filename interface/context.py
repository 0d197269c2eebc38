"""What every object gets from the `Ceed` that made it."""

from dataclasses import dataclass

import numpy as np

from .backend import Backend
from .errors import CeedError


@dataclass(frozen=True)
class Context:
    backend: Backend
    dtype: np.dtype

    def check_same_backend(self, what: str, other: "Context") -> None:
        if other.backend is not self.backend and other.backend.identity != self.backend.identity:
            raise CeedError(
                f"{what} belongs to another Ceed, on {other.backend.resource} ({other.backend.device}), and cannot "
                f"be used with one on {self.backend.resource} ({self.backend.device})"
            )

"""The tables of a case that choose how it is solved, and not what the problem is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fp_solver.errors import InputError, suggest
from fp_solver.model.arrays import number, whole_number

MAX_DEGREE = 32
BACKENDS = ("box", "petsc")
SCHEMES = ("euler", "heun")


@dataclass(frozen=True)
class MeshOptions:
    """Choices that replace the automatic ones. `cells` is one count, or one a variable."""

    cells: int | Sequence[int] | None = None
    degree: int | None = None
    grading: float = 1.0
    backend: str = "box"

    def __post_init__(self) -> None:
        if self.cells is not None:
            for count in np.array(self.cells, dtype=object).flat:
                whole_number(count, "mesh.cells", 10**9)
        if self.degree is not None:
            whole_number(self.degree, "mesh.degree", MAX_DEGREE)
        if not 1 <= number(self.grading, "mesh.grading") <= 1e6:
            raise InputError("mesh.grading is the largest cell over the smallest: from 1 to 1e6.")
        if self.grading != 1 and self.cells is None:
            raise InputError("mesh.grading needs mesh.cells beside it.")
        if self.backend not in BACKENDS:
            hint = suggest(str(self.backend), BACKENDS)
            raise InputError(f"mesh.backend '{self.backend}' is unknown. {hint}")


@dataclass(frozen=True)
class ParticleOptions:
    """Of noisy gradient descent. With no `step`, one is chosen to suit the drift."""

    count: int = 2000
    step: float | None = None
    seed: int = 0
    replicas: int = 8
    batch_size: int | None = None  # of data rows: all of them by default
    scheme: str = "euler"

    def __post_init__(self) -> None:
        whole_number(self.count, "particles.count", 10**9)
        whole_number(self.replicas, "particles.replicas", 10**6)
        if self.step is not None:
            number(self.step, "particles.step", positive=True)
        if self.seed != 0 or isinstance(self.seed, float | bool):
            whole_number(self.seed, "particles.seed, unless it is 0,", 2**63 - 1)
        if self.batch_size is not None:
            whole_number(self.batch_size, "particles.batch_size", 10**9)
        if self.scheme not in SCHEMES:
            hint = suggest(str(self.scheme), SCHEMES)
            raise InputError(f"particles.scheme '{self.scheme}' is unknown. {hint}")

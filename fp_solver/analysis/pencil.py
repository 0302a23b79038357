"""The eigenproblem A y = μ C y on a form."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fp_solver.analysis.form import Form, Operator
from fp_solver.analysis.mesh_form import MeshForm
from fp_solver.fem.krylov import orthonormal
from fp_solver.fem.team import Team
from fp_solver.model.arrays import Array


@dataclass(frozen=True, eq=False)
class Pencil:
    stiffness: Operator  # A, which is positive semi-definite
    compliance: Operator | None  # C, or None for the identity
    excluded: Array  # orthonormal rows, to which every y is orthogonal
    team: Team
    admissible: Operator | None  # makes vectors continuous, where some are not


# The pencil on a form, and vectors that span its negative directions.
type PencilMaker = Callable[[Form], tuple[Pencil, Array]]


def generator_pencil(form: Form) -> tuple[Pencil, Array]:
    return pencil_on(form, None, form.root[None]), np.empty((0, form.size))


def pencil_on(form: Form, compliance: Operator | None, excluded: Array) -> Pencil:
    team, admissible = form.space.team, form.continuous if isinstance(form, MeshForm) else None
    return Pencil(
        form,
        compliance,
        orthonormal(form.continuous(excluded), excluded[:0], 0.1, team),
        team,
        admissible,
    )

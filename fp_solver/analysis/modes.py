"""Solves for the slowest modes on each mesh that it is given."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fp_solver.analysis.box_form import BoxForm
from fp_solver.analysis.chain import Hopping
from fp_solver.analysis.davidson import Modes, lowest_modes
from fp_solver.analysis.form import Form
from fp_solver.analysis.mesh_form import MeshForm, form_on
from fp_solver.analysis.pencil import Pencil, PencilMaker
from fp_solver.analysis.resolving import (
    CRUDE,
    Answer,
    allowance,
    bump_field,
    resolve,
    unit_fields,
)
from fp_solver.analysis.seeds import bump_seeds, wave_seeds
from fp_solver.analysis.shelves import Shelves
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.mesh import MeshSpace
from fp_solver.model.arrays import Array

MOST_DENSE = 1500  # unknowns along an axis, for a dense eigensolver
PATIENCE = 25  # steps with the separable inverse in 2D, before a factorisation pays
MOST_STEPS = 400


@dataclass(frozen=True, eq=False)
class Spectrum:
    values: Array  # those below the edge of the continuous spectrum
    errors: Array  # relative
    form: Form
    vectors: Array
    hopping: Hopping | None  # the chain of wells, where that gave the first value
    space: BoxSpace  # the form's, before its degree was raised
    scouted: BoxSpace  # on which the modes were first found
    shelves: Shelves | None  # on a box


class ModeFinder(ABC):
    def __init__(self, terrain: Any, count: int, tolerance: float, pencil: PencilMaker) -> None:
        self._terrain, self._measure, self._pencil = terrain, terrain.measure, pencil
        self._count, self._final = count, tolerance
        self._tolerance, self._scouting = tolerance, True
        self._edge = terrain.tails.edge * (1 - tolerance)
        self._factorise = terrain.box.dimension == 1
        self._last: tuple[Form, Modes] | None = None
        self._vectors = np.empty(0)
        self._hopping: Hopping | None = None

    @abstractmethod
    def find(self) -> Spectrum: ...

    @abstractmethod
    def _bumps(self, space: Any, unseen: bool = False) -> Iterable[Array]:
        """At all the spots, or only at those that p itself does not show."""

    def _hops(self, form: Form, pencil: Pencil, values: Array) -> Hopping | None:
        """The chain of wells, if the first of the values is as slow as a hop between them."""
        return None

    def _resolved(
        self, first: Any, kept: list[Array], scouted: Any, shelves: Shelves | None
    ) -> Spectrum:
        """Each rank ends with all of it."""
        answer, fine = resolve(self._measure, self._solve, first, self._final, kept)
        assert self._last is not None
        form, vectors = self._last[0], self._vectors
        if isinstance(form, MeshForm):
            space, fields = form.whole(vectors)
            form = form_on(space, self._measure.heights(space))
            vectors = form.vector(fields)
            fine = fine.grid or MeshSpace(space.layout, space.degree - 1)
        found = answer.values, answer.errors, form, vectors, self._hopping
        return Spectrum(*found, fine, scouted or fine, shelves)

    def _solve(self, space: BoxSpace) -> Answer:
        form = form_on(space, self._measure.heights(space))
        pencil, negative = self._pencil(form)
        modes = self._modes(form, pencil, negative)
        self._last = form, modes
        count = int((modes.values[: self._count] < self._edge).sum())
        values, vectors = modes.values[:count].copy(), modes.vectors[:count].copy()
        errors, hops = modes.errors[:count] / (abs(values) + 1e-300), 0
        self._hopping = None
        if hopping := self._hops(form, pencil, values):
            hops = min(hopping.trusted(self._tolerance), count)
            if hops:
                self._hopping = hopping
                values[:hops], errors[:hops] = hopping.values[:hops], hopping.errors[:hops]
                vectors[:hops] = hopping.vectors(hops)
        self._vectors = vectors
        needs = form.need(abs(modes.values[:count]).clip(self._floor(form)))
        needs[:hops] = 1
        fields = unit_fields(space, form.field(np.vstack([form.root, modes.vectors[:count]])))
        fields[1:] *= needs[:, None]
        bumps = bump_field(space, self._bumps(space, unseen=not hops))
        if space.team.max(bumps.max()):
            weight = 1 if hops else allowance(self._tolerance) / CRUDE
            fields = np.vstack([fields, weight * bumps])
        return Answer(values, errors, fields)

    def _floor(self, form: Form) -> float:
        """Below this, a value is the chain's to give."""
        return 1e-4 * self._tolerance * form.stiffness

    def _modes(self, form: Form, pencil: Pencil, negative: Array) -> Modes:
        # A few more, so that none is passed over.
        count = max(self._count, len(negative)) + 1 + 2 * (self._tolerance > self._final)

        def allowed(values: Array) -> Array:
            shares = np.where(
                (np.arange(len(values)) < self._count) & (values < self._edge),
                self._tolerance / 30,
                3e-3,
            )
            return shares * abs(values).clip(self._floor(form))

        start, shift = [negative], form.stiffness / 10
        if self._last is not None:
            start.append(form.carry(self._last[1].vectors, self._last[0]))
            shift = max(abs(self._last[1].values[-1]), 1e-4 * form.stiffness)
        if self._scouting:
            start += bump_seeds(form, self._bumps(form.space))
        if self._last is None or form.dimension == 1:
            start += wave_seeds(form, self._terrain.box.periodic, count + 2)
        if not isinstance(form, BoxForm):
            start = [form.continuous(np.vstack(start))]
        elif (self._last is None and form.dimension > 1) or (
            np.isfinite(self._edge) and max(form.shape) < MOST_DENSE
        ):
            start.append(form.product_modes(count + 2)[1:])
        if isinstance(form, BoxForm) and not self._factorise:
            steps = PATIENCE if form.dimension == 2 else MOST_STEPS
            modes = lowest_modes(
                pencil, form.separable_inverse(shift), np.vstack(start), count, allowed, steps
            )
            self._factorise = form.dimension == 2 and not modes.converged
            start = [negative, modes.vectors]
        if self._factorise or not isinstance(form, BoxForm):
            modes = lowest_modes(
                pencil,
                form.factorised_inverse(shift / 4),
                np.vstack(start),
                count,
                allowed,
                MOST_STEPS,
            )
        return modes if pencil.compliance else _sharpened(form, modes)


def _sharpened(form: Form, modes: Modes) -> Modes:
    """The values again, as singular values of the fluxes, which keeps the small ones' digits."""
    fluxes = np.hstack([part.reshape(len(modes.values), -1) for part in form.fluxes(modes.vectors)])
    triangles = form.space.team.joined(np.linalg.qr(fluxes.T, mode="r"))
    _, sizes, mixtures = np.linalg.svd(triangles)
    return Modes(sizes[::-1] ** 2, mixtures[::-1] @ modes.vectors, modes.errors, modes.converged)

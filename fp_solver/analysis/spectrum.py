"""The slowest modes of the generator for a frozen g, or of the whole linearised equation.

Values are in units of the temperature, so that the generator's first is the Poincaré constant.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fp_solver.analysis.chain import Chain, Hopping
from fp_solver.analysis.davidson import Modes, Pencil, lowest_modes
from fp_solver.analysis.form import Form, Operator
from fp_solver.analysis.mesh_form import MeshForm, form_on
from fp_solver.analysis.mesh_terrain import MeshTerrain
from fp_solver.analysis.resolving import (
    CRUDE,
    SCOUTING,
    Answer,
    adapt,
    allowance,
    bump_field,
    holding,
    resolve,
    unit_fields,
)
from fp_solver.analysis.shelves import Shelves, find_shelves
from fp_solver.analysis.terrain import Terrain
from fp_solver.analysis.trial import orthonormal
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import pinned, plain_space
from fp_solver.fem.mesh import MeshSpace
from fp_solver.fem.meshed import first_space
from fp_solver.fem.policy import takes_mesh_path
from fp_solver.model.arrays import Array
from fp_solver.model.options import MeshOptions

SLOW = 1e-4  # a value below this share of the stiffness comes from hops between wells
MOST_SEEDS = 16
MOST_DENSE = 1500  # unknowns along an axis, for a dense eigensolver
PATIENCE = 25  # steps with the separable inverse in 2D, before a factorisation pays
MOST_STEPS = 400
# How far the mesh follows an exponential tail, in units of its length.
EDGE_REACH = {1: 3e5, 2: 300, 3: 30}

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


@dataclass(frozen=True, eq=False)
class Spectrum:
    values: Array  # those below the edge of the continuous spectrum
    errors: Array  # relative
    form: Form
    vectors: Array
    hopping: Hopping | None  # the chain of wells, where that gave the first value
    space: BoxSpace  # one degree below the form's
    scouted: BoxSpace  # on which the modes were first found
    shelves: Shelves | None  # on a box


class ModeFinder:
    def __init__(self, terrain: Terrain, count: int, tolerance: float, pencil: PencilMaker) -> None:
        self._terrain, self._measure, self._pencil = terrain, terrain.measure, pencil
        self._count, self._final = count, tolerance
        self._tolerance, self._scouting = tolerance, True
        wells = terrain.wells
        self._spots = wells[wells.heights > wells.heights.min() + 5]
        self._edge = terrain.tails.edge * (1 - tolerance)
        self._factorise = terrain.space.dimension == 1
        self._last: tuple[Form, Modes] | None = None
        self._vectors = np.empty(0)
        self._hopping: Hopping | None = None

    def find(self) -> Spectrum:
        """A first pass finds where the modes lie, and a second resolves them."""
        terrain, shelves = self._terrain, find_shelves(self._terrain)
        settler = self._measure.settler
        if terrain.box.dimension > 2 - terrain.thorough or takes_mesh_path(
            settler.case, settler.team
        ):
            self._tolerance = max(self._final, SCOUTING)
        space, kept = self._first_space()
        unseen = shelves.spots
        while self._tolerance > self._final or len(unseen):
            space = holding(space, self._spots)
            answer, fitted = adapt(
                self._measure, self._solve, space, allowance(self._tolerance), kept
            )
            space = fitted.space
            highest = answer.values[-1] if len(answer.values) == self._count else self._edge
            flat = unseen.steepness / 4 < min(1.5 * highest, 0.9 * self._edge)
            if not flat.any():
                self._scouting = terrain.box.dimension == 1
                break
            self._spots, unseen = self._spots + unseen[flat], unseen[~flat]
        self._tolerance = self._final
        # The chain of wells needs a box, so a mode as slow as a hop stays on one.
        slow = self._last is not None and self._is_slow(self._last[0], self._last[1].values)
        first = space if slow else settler.spread(space, np.sqrt(self._final))
        self._factorise |= first is not space
        return self._resolved(first, kept, space, shelves)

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
        return Spectrum(
            answer.values,
            answer.errors,
            form,
            vectors,
            self._hopping,
            fine,
            scouted or fine,
            shelves,
        )

    def _is_slow(self, form: Form, values: Array) -> bool:
        return bool(
            len(values) and abs(values[0]) < SLOW * form.stiffness and len(self._terrain.wells) > 1
        )

    def _bumps(self, space: Any, unseen: bool = False) -> Iterable[Array]:
        """At all the spots, or only at those that p itself does not show."""
        return (self._spots if unseen else self._terrain.wells + self._spots).bumps(space)

    @cached_property
    def _chain(self) -> Chain:
        return Chain(self._terrain, self._final)

    def _first_space(self) -> tuple[BoxSpace, list[Array]]:
        terrain, box = self._terrain, self._terrain.box
        dimension, bounds = box.dimension, self._measure.bounds
        degree = int(np.clip(7 - 1.2 * np.log10(self._tolerance), 8, 22))
        space = pinned(
            plain_space(box, bounds, [{1: 6, 2: 3, 3: 2}[dimension]] * dimension, degree),
            list(bounds),
        )
        space = holding(space, terrain.wells)
        if np.isinf(self._edge):
            return space, []
        # A mode just below the edge reaches far beyond the mass.
        reach = EDGE_REACH[dimension] / np.sqrt(self._edge)
        kept = []
        for span, heavy in zip(space.bounds, terrain.tails.heavy, strict=True):
            steps = np.ptp(span) * 4.0 ** np.arange(
                np.log(max(reach / np.ptp(span), 1)) / np.log(4) + 1
            )
            kept.append(np.concatenate([span[0] - steps * heavy[0], span[1] + steps * heavy[1]]))
        wide = plain_space(
            box, np.array([(x.min(), x.max()) for x in kept]), [1] * dimension, degree
        )
        return pinned(
            wide, [np.append(x, axis.edges) for x, axis in zip(kept, space.axes, strict=True)]
        ), kept

    def _solve(self, space: BoxSpace) -> Answer:
        form = form_on(space, self._measure.heights(space))
        pencil, negative = self._pencil(form)
        modes = self._modes(form, pencil, negative)
        self._last = form, modes
        count = int((modes.values[: self._count] < self._edge).sum())
        values, vectors = modes.values[:count].copy(), modes.vectors[:count].copy()
        errors, hops = modes.errors[:count] / (abs(values) + 1e-300), 0
        self._hopping = None
        if isinstance(space, BoxSpace) and self._is_slow(form, values):
            hopping = self._chain.hopping(form, pencil.compliance, count)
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
            start += _bump_seeds(form, self._bumps(form.space))
        if self._last is None or form.dimension == 1:
            start += _wave_seeds(form, self._terrain.box.periodic, count + 2)
        if isinstance(form, MeshForm):
            start = [form.continuous(np.vstack(start))]
        elif (self._last is None and form.dimension > 1) or (
            np.isfinite(self._edge) and max(form.shape) < MOST_DENSE
        ):
            start.append(form.product_modes(count + 2)[1:])
        if not self._factorise:
            steps = PATIENCE if form.dimension == 2 else MOST_STEPS
            modes = lowest_modes(
                pencil, form.separable_inverse(shift), np.vstack(start), count, allowed, steps
            )
            self._factorise = form.dimension == 2 and not modes.converged
            start = [negative, modes.vectors]
        if self._factorise:
            modes = lowest_modes(
                pencil, form.exact_inverse(shift / 4), np.vstack(start), count, allowed, MOST_STEPS
            )
        return modes if pencil.compliance else _sharpened(form, modes)


class MeshModeFinder(ModeFinder):
    def __init__(self, terrain: Any, count: int, tolerance: float, pencil: PencilMaker) -> None:
        self._terrain, self._measure, self._pencil = terrain, terrain.measure, pencil
        self._count, self._final, self._tolerance = count, tolerance, tolerance
        self._edge, self._factorise, self._scouting = np.inf, True, True
        self._last, self._hopping = None, None

    def find(self) -> Spectrum:
        case, team = self._measure.case, self._measure.settler.team
        first = first_space(replace(case, mesh=MeshOptions()), self._final**0.6, team)
        return self._resolved(first, [], None, None)

    def _bumps(self, space: Any, unseen: bool = False) -> Iterable[Array]:
        return self._terrain.bumps(space)  # type: ignore[attr-defined]


def find_spectrum(
    terrain: Any, count: int, tolerance: float, pencil: PencilMaker = generator_pencil
) -> Spectrum:
    finder = MeshModeFinder if isinstance(terrain, MeshTerrain) else ModeFinder
    return finder(terrain, count, tolerance, pencil).find()


def _bump_seeds(form: Form, bumps: Iterable[Array]) -> list[Array]:
    """One a bump or, where there are very many, random sums of them."""
    random, seeds = np.random.default_rng(0), np.zeros((MOST_SEEDS, form.size))
    count = 0
    for count, bump in enumerate(bumps, 1):
        seeds[(count - 1) % MOST_SEEDS] += random.standard_normal() * form.vector(bump)
    return list(seeds[:count])


def _wave_seeds(form: Form, periodic: Array, count: int) -> list[Array]:
    """Waves across the measure, with no symmetry that a mode could hide behind."""
    space, random = form.space, np.random.default_rng(0)
    places = (space.points - space.bounds[:, 0]) / np.ptp(space.bounds, axis=1)
    waves = random.normal(0, 4, (count, form.dimension))
    waves[:, periodic] = 2 * np.pi * random.integers(-2, 3, (count, periodic.sum()))
    return [
        form.at_unknowns(np.cos(places @ wave + random.uniform(0, 7))) * form.root for wave in waves
    ]


def _sharpened(form: Form, modes: Modes) -> Modes:
    """The values again, as singular values of the fluxes, which keeps the small ones' digits."""
    fluxes = np.hstack([part.reshape(len(modes.values), -1) for part in form.fluxes(modes.vectors)])
    triangles = form.space.team.joined(np.linalg.qr(fluxes.T, mode="r"))
    _, sizes, mixtures = np.linalg.svd(triangles)
    return Modes(sizes[::-1] ** 2, mixtures[::-1] @ modes.vectors, modes.errors, modes.converged)


def preconditioner(spectrum: Spectrum, form: Form) -> Operator:
    """An approximate inverse of the form on another mesh, which takes the slow modes exactly."""
    shift = max(spectrum.values[-1], 1e-4 * form.stiffness)
    rough = (
        form.exact_inverse(shift)
        if form.dimension < 3 or isinstance(form, MeshForm)
        else form.separable_inverse(shift)
    )
    vectors = form.carry(spectrum.vectors, spectrum.form)
    gains = 1 / spectrum.values - 1 / (spectrum.values + shift)
    return lambda vector: rough(vector) + (gains * (vectors @ vector)) @ vectors

"""The search for all the stationary states of an energy that is not convex.

It runs on one evenly fine mesh. Descents from many starts find the minima. Then it scans the lines
that join two states, and those along each state's softest modes, for places to start Newton's
method. No search of this kind can prove that it has found every state.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from fp_solver.analysis.census import Census
from fp_solver.analysis.feedback import Feedback
from fp_solver.analysis.grounds import ACCURACY, Ground, box_ground, compact, mesh_ground
from fp_solver.analysis.mesh_settling import MeshSettler
from fp_solver.analysis.newton import newton
from fp_solver.analysis.settling import Lost, Settled, Settler
from fp_solver.analysis.sliding import slides, without_slides
from fp_solver.analysis.trial import Trial
from fp_solver.evolution.passes import start_of
from fp_solver.fem.gibbs import gibbs_density
from fp_solver.fem.team import ALONE
from fp_solver.model.arrays import Array

MOST_STATES = 40
RANDOM_STARTS = {1: 10, 2: 8, 3: 4}
SOFT_MODES = {1: 12, 2: 6, 3: 4}
LINE_POINTS = {1: 96, 2: 24, 3: 12}
NEAREST_STATES = 8  # that each new one is joined to
MOST_SLIDES = 4
SAME = 3e-4  # the least difference between two states


def find_states(settler: Settler) -> tuple[list[Settled], list[str]]:
    """The states, and notes on what the search had to leave out."""
    case, notes = settler.case, []
    first, ground = (
        mesh_ground(settler) if isinstance(settler, MeshSettler) else box_ground(settler)
    )
    search = Search(settler, ground)
    search.run()
    if search.blank.temperature > case.temperature:
        notes.append(
            f"The search ran at the temperature {search.blank.temperature:.3g}, as a mesh for all "
            "colder states would be too large. A state that only appears below it may be missing."
        )
    if len(search.census.trials) >= MOST_STATES:
        notes.append(f"The search stopped after {MOST_STATES} states. There may be more.")
    census, states = Census(case.box, settler.motions, search.bounds, SAME), []
    candidates = [(compact(settler, t), search.is_minimum(t)) for t in search.census.trials]
    if first:  # a descent from a symmetric start may have come to rest on a saddle
        candidates.insert(0, (first, Feedback(first).modes()[0].min(initial=0) > -1))
    for trial, descend in candidates:
        with suppress(Lost):
            settled = settler.settle(settler.cool(trial, descend), descend)
            if census.add(settled.trial):
                states.append(settled)
    states, remarks = without_slides(states)
    return states, notes + remarks


class Search:
    def __init__(self, settler: Settler, ground: Ground) -> None:
        self._case = case = settler.case
        self._accuracy, self._random = ACCURACY[case.dimension], np.random.default_rng(0)
        self.blank, self.bounds, self._wells, self._width = (
            ground.blank,
            ground.bounds,
            ground.wells,
            ground.width,
        )
        self.census = Census(
            case.box, settler.motions, self.bounds, 10 * SAME if case.dimension > 1 else SAME
        )
        self._minima: set[Trial] = set()
        self._slid = 0

    def run(self) -> None:
        self._try(self.blank, descend=False)
        for start in self._starts():
            self._try(start, descend=True)
        for count, state in enumerate(self.census.trials):  # which grows on the way
            self._leave(state)
            others = sorted(self.census.trials[:count], key=lambda other: _gap(state, other))
            for other in others[:NEAREST_STATES]:
                shares = np.linspace(0, 1, LINE_POINTS[self._case.dimension])[1:-1]
                self._scan(state, other.field - state.field, shares)

    def is_minimum(self, trial: Trial) -> bool:
        return trial in self._minima

    def _try(self, start: Trial, descend: bool) -> None:
        if len(self.census.trials) < MOST_STATES:
            solution = newton(start, self._accuracy, descend)
            trial = solution.trial
            # Mass that is pressed against the cut is on its way out, not at rest.
            if solution.converged and trial.space.unresolved(trial.density)[1] < 0.01:
                sliding = slides(trial, 30 * self._accuracy)
                if not sliding or self._slid < MOST_SLIDES:
                    self._slid += self.census.add(trial) and sliding

    def _starts(self) -> Iterator[Trial]:
        """Clumps in each well, at random places, and where the case itself starts."""
        case, blank = self._case, self.blank
        yield blank
        anywhere = case.box.confine(
            self._random.uniform(
                self.bounds[:, 0],
                self.bounds[:, 1],
                (RANDOM_STARTS[case.dimension], 4, case.dimension),
            )
        )
        if case.geometry:
            places = self._random.choice(
                blank.space.size,
                anywhere.shape[:2],
                p=blank.space.weights / blank.space.weights.sum(),
            )
            anywhere = blank.space.points[places]
        groups = [
            *self._wells[:, None],
            *(points[: 1 + k % 4] for k, points in enumerate(anywhere)),
        ]
        for centres in groups:
            offsets = (blank.space.points - centres[:, None]) / self._width
            heights = -np.logaddexp.reduce(-(offsets**2).sum(axis=-1) / 2)
            yield blank.with_field(blank.temperature * heights - blank.variation.fixed)
        if case.initial is not None:
            points, masses = start_of(case, 1e-2, ALONE).representatives
            yield blank.with_field(
                case.variation(points, masses, blank.space.points) - blank.variation.fixed
            )

    def _leave(self, state: Trial) -> None:
        """Along each mode in which the energy curves down most."""
        feedback = Feedback(state)
        strengths, vectors = feedback.modes()
        if strengths.min(initial=0) > -1:
            self._minima.add(state)
        count = min(int((strengths < -0.15).sum()), SOFT_MODES[self._case.dimension])
        shares = np.geomspace(0.01, 300, LINE_POINTS[self._case.dimension])
        for strength, vector in zip(strengths[:count], vectors, strict=False):
            for side in (1, -1):
                direction = side * feedback.field(vector) / abs(strength)
                self._scan(state, direction, shares)
                if strength < -1:
                    self._try(state.with_field(state.field + 0.3 * direction), descend=True)

    def _scan(self, origin: Trial, direction: Array, shares: Array) -> None:
        """Starts Newton's method wherever L is level along the line."""
        slopes = self._slopes(origin, direction, shares)
        for k in np.flatnonzero(slopes[:-1] * slopes[1:] < 0):
            low, high = shares[k : k + 2]
            # At a low temperature, the whole change of q lies within a short stretch.
            while (high - low) * np.ptp(
                direction
            ) > 3 * origin.temperature and high - low > 1e-4 * high:
                middle = (low + high) / 2
                same = self._slopes(origin, direction, np.array([middle]))[0] * slopes[k] > 0
                low, high = (middle, high) if same else (low, middle)
            self._try(origin.with_field(origin.field + (low + high) / 2 * direction), descend=False)

    def _slopes(self, origin: Trial, direction: Array, shares: Array) -> Array:
        variation, weights = origin.variation, origin.space.weights
        fields = origin.field + shares[:, None] * direction
        densities, _ = gibbs_density((variation.fixed + fields) / origin.temperature, origin.space)
        masses = weights * densities
        centred = direction - (masses @ direction)[:, None]
        return (masses * centred * (fields - variation.induced(densities))).sum(axis=1)


def _gap(one: Trial, other: Trial) -> float:
    """How far apart their fields are, in units of the temperature."""
    masses = one.space.weights * (one.density + other.density) / 2
    change = one.field - other.field
    return float(np.sqrt(masses @ (change - masses @ change) ** 2)) / one.temperature

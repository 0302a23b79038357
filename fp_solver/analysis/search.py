"""The search for all the stationary states of an energy that is not convex.

It runs on one evenly fine mesh. Descents from many starts find the minima. Then it scans the lines
that join two states, and those along each state's softest modes, for places to start Newton's
method. No search of this kind can prove that it has found every state.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import numpy as np

from fp_solver.analysis.bearings import potentials_lookout
from fp_solver.analysis.census import Census
from fp_solver.analysis.landscape import local_minima
from fp_solver.analysis.newton import newton
from fp_solver.analysis.settling import Lost, Settled, Settler
from fp_solver.analysis.sliding import slides, without_slides
from fp_solver.analysis.trial import Feedback, Trial
from fp_solver.errors import InputError
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import fit, pinned, plain_space
from fp_solver.fem.gibbs import gibbs_density, normalised
from fp_solver.fem.start import prepare_start
from fp_solver.fem.variation import Coupling
from fp_solver.model.arrays import Array, as_points, open_grid
from fp_solver.model.case import Case
from fp_solver.model.convexity import shortest_wave
from fp_solver.model.motions import find_motions
from fp_solver.model.terms import Interaction

MOST_STATES = 40
ACCURACY = {1: 1e-8, 2: 1e-4, 3: 1e-3}  # on the search's mesh
LONGEST_AXIS = {1: 1150, 2: 130, 3: 42}
DEGREE = 12
RANDOM_STARTS = {1: 10, 2: 8, 3: 4}
SOFT_MODES = {1: 12, 2: 6, 3: 4}
LINE_POINTS = {1: 96, 2: 24, 3: 12}
NEAREST_STATES = 8  # that each new one is joined to
MOST_SLIDES, MOST_FAR_WELLS = 4, 6
FAINTEST_WAVE = 0.1  # the feedback on an even density, below which no state's wave can grow
MOST_WAVES = {1: 300, 2: 50, 3: 14}
SAME = 3e-4  # the least difference between two states


def find_states(settler: Settler) -> tuple[list[Settled], list[str]]:
    """The states, and notes on what the search had to leave out."""
    case, notes = settler.case, []
    settler.motions = find_motions(case, settler.bounds)
    seen = settler.bounds
    _make_room_for_waves(settler)
    try:
        first, _ = settler.adapt(settler.first(), ACCURACY[case.dimension], descend=True)
        assert isinstance(first.space, BoxSpace)
        seen = _hull(first.space.bounds, seen) if settler.confined else first.space.bounds
    except Lost:
        first = None
    search = Search(settler, seen, first)
    search.run()
    if search.blank.temperature > case.temperature:
        notes.append(
            f"The search ran at the temperature {search.blank.temperature:.3g}, as a mesh for all "
            "colder states would be too large. A state that only appears below it may be missing."
        )
    if len(search.census.trials) >= MOST_STATES:
        notes.append(f"The search stopped after {MOST_STATES} states. There may be more.")
    census, states = Census(case.box, settler.motions, search.bounds, SAME), []
    candidates = [(_compact(settler, t), search.is_minimum(t)) for t in search.census.trials]
    for trial, descend in [*([(first, True)] if first else []), *candidates]:
        with suppress(Lost):
            settled = settler.settle(settler.cool(trial, descend), descend)
            if census.add(settled.trial):
                states.append(settled)
    states, remarks = without_slides(states)
    return states, notes + remarks


def _make_room_for_waves(settler: Settler) -> None:
    """A kernel may make waves grow that are far shorter than anything in the state itself."""
    case = settler.case
    bounds = np.where(case.box.periodic[:, None], case.box.bounds, settler.bounds)
    kernels = [term.kernel for term in case.energy_terms if isinstance(term, Interaction)]
    for kernel, (k, span) in product(kernels, enumerate(bounds)):
        reach = np.ptp(span) * np.eye(case.dimension)[k]
        cells = int(1 / shortest_wave(kernel, reach, FAINTEST_WAVE * case.temperature))
        if cells > MOST_WAVES[case.dimension]:
            raise InputError(
                f"The interaction can make waves grow that are 1/{cells} of the region's width, "
                "and no mesh can hold that many. Widen the kernel, or raise the temperature."
            )
        settler.pins.found[k] = np.union1d(
            settler.pins.found[k], np.linspace(span[0], span[1], cells + 1)[1:-1]
        )


class Search:
    def __init__(self, settler: Settler, bounds: Array, first: Trial | None) -> None:
        self._case = case = settler.case
        self._accuracy, self._random = ACCURACY[case.dimension], np.random.default_rng(0)
        self._wells = _wells(case, bounds)
        reach = (
            np.ptp(first.space.points[first.density > 1e-5 * first.density.max()], axis=0) / 2
            if first
            else np.ptp(bounds, axis=1) / 4
        )
        self.bounds = _hull(bounds, *(np.column_stack([x - reach, x + reach]) for x in self._wells))
        self.bounds = np.where(
            case.box.periodic[:, None], case.box.bounds, self.bounds.T.clip(*case.box.bounds.T).T
        )
        self._width = _peak_width(first) if first else np.ptp(bounds, axis=1) / 20
        digits = -np.log10(self._accuracy)
        wanted = np.ptp(self.bounds, axis=1) / self._width * (1.3 + 0.45 * digits)
        warmth = max(float(wanted.max()) / LONGEST_AXIS[case.dimension], 1.0)
        # A little under-resolution costs less than a search at another temperature.
        temperature = case.temperature * max(warmth / 1.6, 1.0) ** 2
        cells = np.ceil(wanted / warmth / (DEGREE + 1)).astype(int).clip(8 // case.dimension)
        space = plain_space(case.box, self.bounds, cells, DEGREE)
        space = pinned(space, settler.pins.inside(space.bounds))
        peak = np.array([1 / np.prod(2 * self._width)])
        variation = Coupling(case, self._accuracy).on(space, peak)
        self.blank = Trial(variation, temperature, np.zeros(space.size), settler.motions)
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
        groups = [
            *self._wells[:, None],
            *(points[: 1 + k % 4] for k, points in enumerate(anywhere)),
        ]
        for centres in groups:
            offsets = (blank.space.points - centres[:, None]) / self._width
            heights = -np.logaddexp.reduce(-(offsets**2).sum(axis=-1) / 2)
            yield blank.with_field(blank.temperature * heights - blank.variation.fixed)
        if case.initial is not None:
            points, masses = prepare_start(case, 1e-2).representatives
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


def _compact(settler: Settler, trial: Trial) -> Trial:
    """On a mesh for itself alone."""
    wide = trial.space
    assert isinstance(wide, BoxSpace)
    points = wide.points[trial.density > settler.accuracy * trial.density.max() / 100]
    margin = np.ptp(points, axis=0) / 20 + [axis.widths.min() / 4 for axis in wide.axes]
    bounds = np.column_stack([points.min(axis=0) - margin, points.max(axis=0) + margin])
    bounds = bounds.T.clip(*wide.bounds.T).T

    def sample(space: BoxSpace) -> Array:
        heights = wide.resample(trial.heights, [axis.nodes for axis in space.axes]).ravel()
        return normalised(space, heights).snapshot.values

    first = pinned(plain_space(settler.case.box, bounds, [3] * len(bounds), 16), list(bounds))
    fitted = fit(
        sample, first, settler.accuracy, np.inf, settler.pins.inside(first.bounds), wide.size
    )
    field = wide.resample(trial.field, [axis.nodes for axis in fitted.space.axes]).ravel()
    variation = settler.coupling.on(fitted.space, trial.density, rough=True)
    return Trial(variation, trial.temperature, field, trial.motions)


def _gap(one: Trial, other: Trial) -> float:
    """How far apart their fields are, in units of the temperature."""
    masses = one.space.weights * (one.density + other.density) / 2
    change = one.field - other.field
    return float(np.sqrt(masses @ (change - masses @ change) ** 2)) / one.temperature


def _peak_width(trial: Trial) -> Array:
    """Along each variable: σ for a Gaussian."""
    space, masses = trial.space, trial.space.weights * trial.density
    sharpness = [masses @ slope**2 for slope in space.gradient(trial.heights)]
    return 1 / np.sqrt(sharpness + (40 / np.ptp(space.points, axis=0)) ** 2 / 10)


def _wells(case: Case, bounds: Array) -> Array:
    """Of the potentials, however high they lie, since attraction can hold all the mass in one."""
    lookout = potentials_lookout(case, case.temperature)
    axes = [np.linspace(low, high, {1: 2000, 2: 80, 3: 30}[case.dimension]) for low, high in bounds]
    points = as_points(open_grid(axes))
    heights = lookout.height(points).reshape([len(x) for x in axes])
    inside = points[local_minima(heights, case.box.periodic)]
    if np.ptp(heights) == 0:
        return bounds.mean(axis=1)[None]
    far = lookout.wells(bounds, inside[0], np.inf)
    far = far[np.argsort(np.linalg.norm(far - inside[0], axis=1))][:MOST_FAR_WELLS]
    return np.concatenate([inside, far])[:MOST_STATES]


def _hull(*bounds: Array) -> Array:
    return np.column_stack([np.min(bounds, axis=0)[:, 0], np.max(bounds, axis=0)[:, 1]])

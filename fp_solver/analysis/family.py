"""A case as a function of one of its numbers, and the states of all those cases."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from fp_solver.analysis.census import Census
from fp_solver.analysis.feedback import Feedback
from fp_solver.analysis.grounds import DEGREE, make_room_for_waves
from fp_solver.analysis.mesh_settling import MeshSettler, make_settler
from fp_solver.analysis.settling import Lost, Settler
from fp_solver.analysis.stationary import tolerance_of
from fp_solver.analysis.trial import Trial
from fp_solver.fem.coupling import Coupling
from fp_solver.fem.fitting import with_degrees
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.motions import find_motions, no_motions
from fp_solver.model.ranges import Range, coupling_mentions
from fp_solver.model.terms import Potential

TIGHTEST = 1e-13


@dataclass(frozen=True, eq=False)
class Point:
    """A state, at a `share` of the way along the range."""

    trial: Trial
    share: float
    error: float = np.inf  # in L1

    @cached_property
    def feedback(self) -> Feedback:
        return Feedback(self.trial)

    @cached_property
    def modes(self) -> tuple[Array, Array]:
        """The curvatures of L over those of the entropy, ascending, and their vectors."""
        strengths, vectors = self.feedback.modes()
        return 1 + strengths, vectors

    def curvatures(self, count: int) -> Array:
        """The lowest so many, with 1 for any above that."""
        return np.append(self.modes[0], np.ones(count))[:count].clip(max=1)

    @property
    def margin(self) -> float:
        """How far it is from a bifurcation."""
        return float(abs(self.modes[0]).min(initial=1))

    def chord(self, other: "Point") -> Array:
        """The way to a point on the same mesh: δq as `Feedback` holds it, and then δshare."""
        rise = (self.trial.heights - other.trial.heights) * self.feedback.root
        return np.append(self.feedback.project(rise), other.share - self.share)


class Family:
    def __init__(self, case: Case, key: str, span: Range) -> None:
        self.key, self.span, self.tolerance = key, span, tolerance_of(case)
        self._base, self.motions = case, no_motions(case.dimension)
        self._parameter = key.partition(".")[2]
        self._moves_coupling = coupling_mentions(case, self._parameter)
        self.flat = max(1e-8, 3 * self.tolerance)  # a curvature whose sign is in doubt
        self.case = lru_cache(32)(self._case)
        self._couplings: dict[tuple[float, float], Coupling] = {}
        self.settler = lru_cache(4)(self._settler)

    def _case(self, share: float) -> Case:
        return self._with_value(self.span.value(share))

    def _with_value(self, value: float) -> Case:
        base = self._base
        if self._parameter:
            return replace(base, parameters={**base.parameters, self._parameter: value})
        changes: dict[str, Any] = {self.key: value}
        return replace(base, **changes)

    def _settler(self, share: float, tightening: float = 1.0) -> Settler:
        tolerance = max(self.tolerance / tightening, min(self.tolerance, TIGHTEST))
        settler = make_settler(self.case(share), tolerance, False)
        settler.motions = self.motions
        if not self._moves_coupling:
            settler.coupling = self._coupling(settler)
        if not isinstance(settler, MeshSettler):
            make_room_for_waves(settler)
        return settler

    def _coupling(self, settler: Settler) -> Coupling:
        """Compressed once for all the temperatures of an octave."""
        case, accuracy = settler.case, settler.accuracy
        least = 2.0 ** np.floor(np.log2(case.temperature))
        if (accuracy, least) not in self._couplings:
            self._couplings[accuracy, least] = Coupling(replace(case, temperature=least), accuracy)
        return self._couplings[accuracy, least].for_case(case)

    def unstable_modes(self, point: Point) -> int:
        return int((point.modes[0] < -self.flat).sum())

    def place(self, near: Point, field: Array, share: float) -> Point:
        """On the mesh of `near`."""
        share = 0.0 if abs(share) < 1e-20 else share  # the key may be invalid just below its range
        variation, case = near.trial.variation, self.case(share)
        space = variation.space
        if share != near.share and self._moves_coupling:
            variation = Coupling(case, self.tolerance / 100).on(space, near.trial.density)
        elif share != near.share and self.key != "temperature":
            terms = (term for term in case.energy_terms if isinstance(term, Potential))
            potentials = {term.name: term.function(space.coordinates).ravel() for term in terms}
            variation = Variation(case, space, potentials, variation.parts)
        return Point(Trial(variation, case.temperature, field, self.motions), share)

    def carry(self, point: Point, space: Any) -> Point:
        if space is point.trial.space:
            return point
        return Point(self.settler(point.share).move(point.trial, space), point.share, point.error)

    def settle(self, point: Point, tightening: float = 1.0) -> Point:
        """To the tolerance, at that very share, on a mesh of its own."""
        best = None
        # Near a bifurcation, the state amplifies the errors of compression.
        for factor in (tightening, 300 * tightening):
            settler = self.settler(point.share, factor)
            start = settler.move(point.trial, self._first_space(point))
            settled = settler.settle(start, descend=False)
            if best is None or settled.error < best.error:
                best = Point(settled.trial, point.share, settled.error)
            if best.error <= self.tolerance:
                break
        assert best is not None
        return self.carry(best, self._fit_for_modes(best.trial.space))

    def fitted_space(self, point: Point) -> Any:
        """A mesh that holds it, found with no solve, which might fail beside a bifurcation."""
        settler = self.settler(point.share)
        first = self.carry(point, self._first_space(point)).trial
        trial, held = settler.adapt(
            first, settler.accuracy / 3, True, lambda space: self.carry(point, space).trial
        )
        if not held:
            raise Lost
        return self._fit_for_modes(trial.space)

    def gains_symmetry(self, point: Point, error: float) -> bool:
        """Whether it can slide at a round value of the key near its own, as when a field is 0."""
        value, trial = self.span.value(point.share), point.trial
        rounded = (round(value, digits) for digits in range(17))
        value = next((x for x in rounded if abs(x - value) <= 10 * error), value)
        motions = find_motions(self._with_value(value), trial.space.bounds)
        freed = Feedback(Trial(trial.variation, trial.temperature, trial.field, motions))
        return len(freed.symmetry_modes) > len(point.feedback.symmetry_modes)

    def same(self, one: Point, other: Point, slack: float) -> bool:
        """Whether they are one state, or a continuous symmetry makes them so."""
        if not len(self.motions):
            return one.trial.distance(self.carry(other, one.trial.space).trial) < slack
        census = Census(self._base.box, self.motions, one.trial.space.bounds, slack)
        gaps = census.mark(one.trial) - census.mark(other.trial)
        # The marks are blind to short waves, which the entropy sees at second order.
        entropies = [x.trial.energies["entropy"] / x.trial.temperature for x in (one, other)]
        return bool(abs(gaps).max() < slack and np.ptp(entropies) < slack / 10)

    def _first_space(self, point: Point) -> Any:
        """Poorer than the last, or meshes would only ever grow along a branch."""
        settler = self.settler(point.share)
        if isinstance(settler, MeshSettler):
            return settler.patches(settler.accuracy)
        return with_degrees(point.trial.space, lambda old: np.maximum(old - 2, DEGREE - 1))

    def _fit_for_modes(self, space: Any) -> Any:
        """A state as plain as the uniform one has a mesh too poor for the modes that upset it."""
        return space if self._base.geometry else with_degrees(space, lambda old: old.clip(DEGREE))

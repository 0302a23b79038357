"""A Gibbs measure p ∝ exp(−g/λ) with g held fixed, which can be read on any mesh."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fp_solver.analysis.bearings import locate, potentials_lookout
from fp_solver.analysis.settling import Settler
from fp_solver.analysis.trial import Trial
from fp_solver.errors import InputError
from fp_solver.fem.lookout import Lookout, sketches
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

DEPTH = 22.0  # of the first bounds, in units of the temperature


@dataclass(frozen=True, eq=False)
class Measure:
    """`source` is the q that induces g, with its variation. A bare potential has none."""

    settler: Settler
    lookout: Lookout
    bounds: Array  # which hold its deepest well, at least
    source: tuple[Variation, Array] | None
    _known: dict[Any, Array] = field(default_factory=dict)

    @classmethod
    def bare(cls, settler: Settler) -> "Measure":
        lookout = potentials_lookout(settler.case, settler.case.temperature)
        return cls(settler, lookout, _located(settler, lookout, settler.bounds), None)

    @classmethod
    def of_state(cls, settler: Settler, state: Trial) -> "Measure":
        source, known = (state.variation, state.density), {state.space: state.heights}
        return cls(settler, settler.lookout(state), state.space.bounds, source, known)

    @classmethod
    def induced(cls, settler: Settler, snapshot: Snapshot) -> "Measure":
        """p_q, for the density q of a run."""
        variation = settler.coupling.on(snapshot.space, snapshot.values)
        lookout = Lookout.of(settler.case, variation, snapshot.values)
        if not lookout.confines(snapshot.space.bounds):
            raise InputError(
                "p_q does not exist at that time, because exp(-g_q / temperature) has no finite "
                "integral. Choose another time."
            )
        bounds = _located(settler, lookout, snapshot.space.bounds)
        return cls(settler, lookout, bounds, (variation, snapshot.values))

    @property
    def case(self) -> Case:
        return self.settler.case

    @cached_property
    def induced_sketch(self) -> Lookout:
        """Of the terms that depend on q."""
        assert self.source is not None
        case, (variation, density) = self.case, self.source
        terms = [
            f for name, f in sketches(case, variation, density).items() if name in variation.parts
        ]
        return Lookout(case.box, case.temperature, terms, self.lookout.landmarks)

    def heights(self, space: Any) -> Array:
        """g/λ at the nodes."""
        if space not in self._known:
            if len(self._known) > 2:
                del self._known[next(iter(self._known))]
            self._known[space] = self._field(space) / self.case.temperature
        return self._known[space]

    def _field(self, space: Any) -> Array:
        coupling = self.settler.coupling
        if self.source is None:
            return coupling.on(space, space.weights).fixed
        variation, density = self.source
        return coupling.away(variation, density, space)(density)


def _located(settler: Settler, lookout: Lookout, bounds: Array) -> Array:
    return settler.bounds if settler.case.geometry else locate(lookout, bounds, DEPTH)

"""One solution, at one time, on one space."""

from dataclasses import dataclass, replace
from functools import cached_property

from fp_solver.errors import InputError, ToleranceError
from fp_solver.evolution.radau import radau
from fp_solver.evolution.stepper import Absorption, Step, Stepper
from fp_solver.fem.coupling import Coupling
from fp_solver.fem.resolution import Resolution
from fp_solver.fem.space import Space, integral
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case

RICH_LEEWAY = 1.3
LEAST_REMAINDER = 1e-9  # of the mass, after one step
LEAST_SEEN = 1e-40  # a survival at which g_q is that of no mass at all


@dataclass(frozen=True, eq=False)
class Ledger:
    """Where the mass has gone."""

    outflow: float = 0.0  # through truncated sides. It is put back, unless boundaries absorb
    survival: float = 1.0
    absorbed: Absorption | None = None


@dataclass(frozen=True, eq=False)
class Track:
    """Its state has the mass 1: with absorption, it is the survivors' law."""

    stepper: Stepper
    state: Array
    time: float
    ledger: Ledger

    @property
    def space(self) -> Space:
        return self.stepper.space

    @property
    def survival(self) -> float:
        return max(self.ledger.survival, LEAST_SEEN)

    @cached_property
    def density(self) -> Array:
        return self.space.values(self.state)

    @cached_property
    def case(self) -> Case:
        """As it stands at this time."""
        return self.stepper.case.frozen(self.time)

    @cached_property
    def variation(self) -> Variation:
        return self.stepper.variation.at(self.time)

    @cached_property
    def width(self) -> float:
        """Of the density's peaks, along the narrowest variable: σ for a Gaussian."""
        space = self.space
        steepest = max(integral(space, abs(slope)) for slope in space.gradient(self.density))
        shortest = (space.bounds[:, 1] - space.bounds[:, 0]).min()
        return float(0.8 / max(steepest, 3 / shortest))

    def after(self, step: Step, time: float) -> "Track":
        ledger, absorption = self.ledger, step.absorption
        if absorption is None:
            ledger = replace(ledger, outflow=ledger.outflow + step.escaped)
            return Track(self.stepper, step.end, time, ledger).normalised()
        mass, survival = float(integral(self.space, self.space.values(step.end))), ledger.survival
        if mass < LEAST_REMAINDER and not self.time and survival:
            raise InputError(
                "The start lies on an absorbing boundary, so all of it leaves at once. Move it in."
            )
        if mass < LEAST_REMAINDER:
            raise ToleranceError("the survivors come from tails that are lost in the error")
        ledger = Ledger(
            ledger.outflow + survival * (1 - mass - absorption.exits.sum()),
            survival * mass,
            ledger.absorbed.then(absorption, survival) if ledger.absorbed else absorption,
        )
        return Track(self.stepper, step.end / mass, time, ledger)

    def extinct(self, time: float) -> "Track":
        absorbed = self.ledger.absorbed and replace(
            self.ledger.absorbed, rates=0 * self.ledger.absorbed.rates
        )
        return replace(self, time=time, ledger=Ledger(self.ledger.outflow, 0.0, absorbed))

    def normalised(self) -> "Track":
        """With the mass put back that left through truncated sides."""
        mass = float(integral(self.space, self.density))
        outflow = self.ledger.outflow + (1 - mass) * self.ledger.survival
        return replace(self, state=self.state / mass, ledger=replace(self.ledger, outflow=outflow))


@dataclass(frozen=True, eq=False)
class TrackMaker:
    case: Case
    coupling: Coupling
    resolution: Resolution
    stages: int

    def moved(self, earlier: Track, space: Space, *, scout: bool) -> Track:
        state = space.transfer(earlier.space)(earlier.state)
        return self.make(space, state, earlier.time, earlier.ledger, scout=scout)

    def make(
        self, space: Space, state: Array, time: float, ledger: Ledger, *, scout: bool
    ) -> Track:
        rough = scout and not self.resolution.answers_on_scout
        variation = self.coupling.on(space, space.values(state), rough)
        tableau, leeway = radau(self.stages + (not scout)), 1 if scout else RICH_LEEWAY
        return Track(
            Stepper(self.case, variation, tableau, leeway), state, time, ledger
        ).normalised()

"""A whole problem: what a case file says, checked and ready to solve."""

import keyword
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, number
from fp_solver.model.display import call_repr
from fp_solver.model.domain import Box
from fp_solver.model.driving import (
    Drive,
    TemperatureSchedule,
    make_drive,
    make_force,
    make_temperature,
)
from fp_solver.model.functions import Function, FunctionLike, make_function
from fp_solver.model.geometry import Geometry
from fp_solver.model.initial import ComputedDensity, Density, Gaussian, InitialLaw, Samples
from fp_solver.model.losses import is_built_in
from fp_solver.model.network import Network, Risk
from fp_solver.model.options import MeshOptions, ParticleOptions
from fp_solver.model.terms import EnergyTerm, Interaction, Potential, weight_decay_term
from fp_solver.model.times import times_to_save


class Unstated(float):
    """A default that a command may replace with its own."""


DEFAULT_TOLERANCE = Unstated(1e-6)


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """The free energy, the start and the accuracy asked for. Its fields follow the case file.

    L(q) = risk + weight_decay E|θ|² + E potential + ½ ∬ interaction q q + terms
           + temperature E log q
    """

    variables: Sequence[str]
    temperature: Any  # a number, or a formula or a callable in t, which becomes a float with `at`
    weight_decay: float = 0.0
    potential: FunctionLike | Callable[[Array, float], Array] | None = None
    interaction: FunctionLike | None = None
    force: Sequence[FunctionLike] | Callable[..., Array] | None = None
    network: Network | None = None
    terms: Sequence[EnergyTerm] = ()
    parameters: Mapping[str, float] = field(default_factory=dict)
    initial: InitialLaw | None = None
    domain: Box | Geometry | None = None
    mesh: MeshOptions = field(default_factory=MeshOptions)
    particles: ParticleOptions = field(default_factory=ParticleOptions)
    end_time: float | None = None
    times: Sequence[float] | None = None
    tolerance: float = DEFAULT_TOLERANCE
    observables: Mapping[str, FunctionLike] = field(default_factory=dict)
    name: str = "case"

    box: Box = field(init=False, repr=False)  # the domain, or else a box around it
    energy_terms: tuple[EnergyTerm, ...] = field(init=False, repr=False)  # at t = 0
    moving_potential: Drive | None = field(init=False, repr=False)  # if it depends on t
    forces: tuple[Drive, ...] = field(init=False, repr=False)
    saved_times: tuple[float, ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self._check_names()
        self._check_numbers()
        self._check_parts()
        derive = partial(object.__setattr__, self)
        derive("saved_times", times_to_save(self.times, self.end_time))
        end = max(self.saved_times, default=0)
        derive("temperature", make_temperature(self.temperature, self.parameters, end))
        derive("box", self._box())
        derive("forces", make_force(self.force, self.variables, self.parameters))
        potential = None
        if self.potential is not None:
            potential = make_drive(self.potential, self.variables, self.parameters, "potential")
        derive("moving_potential", potential if potential and potential.timed else None)
        derive("energy_terms", self._energy_terms(potential))
        self.observed_functions()
        if isinstance(self.initial, Density):
            self.function(self.initial.density, "initial.density")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled by its fields, since the formulas that are built from them are closures."""
        return partial(Case, **{f.name: getattr(self, f.name) for f in fields(self) if f.init}), ()

    def __repr__(self) -> str:
        """Without the fields that have their defaults."""
        stated = {}
        for each in (each for each in fields(self) if each.init):
            value = getattr(self, each.name)
            default = each.default if each.default_factory is MISSING else each.default_factory()
            empty = isinstance(value, list) and not value
            if not (empty or (isinstance(value, type(default)) and value == default)):
                stated[each.name] = value
        if isinstance(self.temperature, TemperatureSchedule):
            stated["temperature"] = self.temperature.source
        return call_repr(self, **stated)

    @property
    def dimension(self) -> int:
        return len(self.variables)

    @property
    def risk(self) -> Risk | None:
        return next((term for term in self.energy_terms if isinstance(term, Risk)), None)

    @property
    def is_convex(self) -> bool:
        """Whether the energy is known to be convex in q, whatever its formulas are."""
        known_loss = self.network is None or is_built_in(self.network.loss)
        return known_loss and self.interaction is None and not self.terms

    @property
    def interacts(self) -> bool:
        """Whether g_q depends on q."""
        return not all(isinstance(term, Potential) for term in self.energy_terms)

    @property
    def geometry(self) -> Geometry | None:
        """The domain, unless it is a box."""
        return None if isinstance(self.domain, Box) else self.domain

    @property
    def exits(self) -> tuple[str, ...]:
        """The names of the boundaries that absorb."""
        return (self.geometry or self.box).absorbing

    @property
    def mass_columns(self) -> list[str]:
        """Those that say where the mass is, if some leaves."""
        return ["mass", *(f"exit_{name}" for name in self.exits)] if self.exits else []

    @property
    def energy_moves(self) -> bool:
        """Whether L itself depends on the time."""
        return isinstance(self.temperature, TemperatureSchedule) or bool(self.moving_potential)

    @property
    def timed_drives(self) -> list[Drive]:
        return [drive for drive in (self.moving_potential, *self.forces) if drive and drive.timed]

    @property
    def depends_on_time(self) -> bool:
        return self.energy_moves or bool(self.timed_drives)

    @property
    def is_gradient_flow(self) -> bool:
        """Whether the density flows down L at each moment, and keeps its mass."""
        return not (self.forces or self.exits)

    def temperature_at(self, times: Any) -> Array:
        if isinstance(self.temperature, TemperatureSchedule):
            return self.temperature.at(times)
        return np.full(np.shape(times), float(self.temperature))

    def frozen(self, time: float) -> "Case":
        """With the temperature, the potential and the force held as they are at that time."""
        if not self.depends_on_time:
            return self
        return replace(
            self,
            temperature=float(self.temperature_at(time)),
            potential=self.moving_potential.at(time) if self.moving_potential else self.potential,
            force=[force.at(time) for force in self.forces] or None,
        )

    def run_times(self) -> tuple[float, ...]:
        """The saved times, for what can't do without them."""
        if not self.saved_times:
            raise InputError("The case has no end. Add [solve] with end_time.")
        return self.saved_times

    def variation(self, points: Array, masses: Array, at: Array) -> Array:
        """g_q at the points `at`, summed directly over the masses."""
        return sum((t.variation(points, masses, at) for t in self.energy_terms), np.zeros(len(at)))

    def function(self, source: FunctionLike, label: str) -> Function:
        return make_function(source, self.variables, self.parameters, label)

    def observed_functions(self) -> dict[str, Function]:
        return {k: self.function(f, f"observables.{k}") for k, f in self.observables.items()}

    def _check_names(self) -> None:
        if not isinstance(self.variables, list | tuple) or not self.variables:
            raise InputError('variables must be a list of names, such as ["a", "b"].')
        for table in ("parameters", "observables"):
            if not isinstance(getattr(self, table), Mapping):
                raise InputError(f"{table} must be a dict, with a name for each.")
        names = [*self.variables, *self.parameters]
        for name in [*names, *self.observables]:
            if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
                raise InputError(
                    f"{name!r} can't be a name. Use letters, digits and _, starting with a "
                    "letter, and no reserved word such as lambda."
                )
            if names.count(name) > 1:
                raise InputError(f"'{name}' names two variables or parameters. Rename one.")

    def _check_numbers(self) -> None:
        if number(self.weight_decay, "weight_decay") < 0:
            raise InputError(f"weight_decay must be 0 or more, not {self.weight_decay}.")
        if number(self.tolerance, "solve.tolerance", positive=True) >= 1:
            raise InputError(
                "solve.tolerance is an L1 distance between densities: give one below 1."
            )
        for name, value in self.parameters.items():
            number(value, f"parameters.{name}")

    def _check_parts(self) -> None:
        kinds: dict[str, tuple[Any, str]] = {
            "network": (Network | None, "a Network"),
            "domain": (Box | Geometry | None, "a Box or a MeshDomain"),
            "terms": (list | tuple, "a list"),
            "mesh": (MeshOptions, "a MeshOptions"),
            "particles": (ParticleOptions, "a ParticleOptions"),
            "initial": (
                Gaussian | Density | Samples | ComputedDensity | None,
                "a Gaussian, Density, Point, Samples or result.state(time)",
            ),
        }
        for name, (kind, wanted) in kinds.items():
            part = getattr(self, name)
            if not isinstance(part, kind):
                raise InputError(f"{name} must be {wanted}, not {type(part).__name__}.")
            if getattr(part, "dimension", self.dimension) != self.dimension:
                raise InputError(
                    f"[{name}] is for {part.dimension} variable(s), but the case has "
                    f"{self.dimension}: {', '.join(self.variables)}."
                )
        if np.shape(self.mesh.cells or 1) not in ((), (self.dimension,)) or self.mesh.cells == []:
            raise InputError("mesh.cells must be one count, or one a variable.")
        if self.geometry and self.mesh.cells is not None:
            raise InputError("mesh.cells is for a box. With domain.mesh, give only mesh.degree.")

    def _box(self) -> Box:
        if isinstance(self.domain, Box):
            return self.domain.named(self.variables)
        return Box(self.domain.bounds) if self.domain else Box.whole_space(self.dimension)

    def _energy_terms(self, potential: Drive | None) -> tuple[EnergyTerm, ...]:
        terms: list[EnergyTerm] = []
        if self.network is not None:
            terms.append(Risk(self.network, self.variables, self.parameters))
        if self.weight_decay:
            terms.append(weight_decay_term(self.weight_decay, self.dimension))
        if potential is not None:
            terms.append(Potential("potential", potential.at(0.0)))
        if self.interaction is not None:
            terms.append(Interaction(self.function(self.interaction, "interaction")))
        for term in self.terms:
            if isinstance(term, type) or not isinstance(term, EnergyTerm):
                raise InputError(
                    "Each of terms must be an instance with a name, energy and variation."
                )
            if not str(term.name).isidentifier() or term.name in [t.name for t in terms]:
                raise InputError(f"The energy term {term.name!r} needs a one-word name of its own.")
            terms.append(term)
        return tuple(terms)

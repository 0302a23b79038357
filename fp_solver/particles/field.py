"""The part of the drift that particles don't make themselves: ∇V − F."""

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.driving import TIME, Drive, takes_time
from fp_solver.model.formula import Formula
from fp_solver.model.functions import call_user
from fp_solver.model.terms import Potential
from fp_solver.particles.callables import central_differences
from fp_solver.particles.tape import Tape


class Field:
    def __init__(self, case: Case, scale: float) -> None:
        self._variables, self._forces, self._scale = case.variables, case.forces, scale
        fixed = (t for t in case.energy_terms if isinstance(t, Potential) and t.name == "potential")
        self._potential = case.moving_potential or next(
            (Drive(term.function, False) for term in fixed), None
        )
        source = self._potential and self._potential.function.source
        self._tape = Tape(source.program, case.variables) if isinstance(source, Formula) else None
        self._gradient = getattr(source, "gradient", None)
        self._timed_gradient = self._gradient is not None and (
            bool(case.moving_potential) or takes_time(self._gradient)
        )

    def add_to(self, total: Array, positions: Array, time: float) -> None:
        """Both are shaped (variable, replica, particle)."""
        names, potential = self._variables, self._potential
        if self._tape is not None:
            symbols = {TIME: np.array(time), **dict(zip(names, positions, strict=True))}
            for name, slope in self._tape.backward(self._tape.forward(symbols)).items():
                total[names.index(name)] += slope
        elif potential is not None and self._gradient is not None:
            points, label = positions.reshape(len(names), -1).T, potential.function.label
            clock = [np.array(time)[()]] * self._timed_gradient
            slopes = call_user(self._gradient, points.shape, f"{label}'s gradient", points, *clock)
            total += slopes.T.reshape(positions.shape)
        elif potential is not None:
            total += central_differences(
                lambda x: potential.raw(list(x), time), positions, self._scale
            )
        for component, force in zip(total, self._forces, strict=False):
            component -= force.raw(list(positions), time)

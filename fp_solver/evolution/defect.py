"""The defect of a step's equations, at an anchor and near it."""

import numpy as np

from fp_solver.fem.flux import Transport
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array


class Defect:
    """The anchor's defect is taken in double precision.

    The defect of a small change from it needs only a few digits, so the space may take that in
    single precision. Changes and defects are in multiples of `unit`, to stay within its range.
    g_q sees the density times `survival`.
    """

    def __init__(
        self,
        variation: Variation,
        temperature: float | Array,
        survival: float,
        differentiation: Array,
        origin: Array,
        increments: Array | None,
    ) -> None:
        self._space = space = variation.space
        kind = space.precision
        density = space.values(origin[None] if increments is None else origin + increments)
        self._survival = survival
        slopes, self._respond = variation.linearise(
            density if survival == 1 else survival * density
        )
        middle = len(density) // 2
        self.midway = density[middle], [x if x.ndim == 1 else x[middle] for x in slopes]
        self._transport = Transport(space, temperature, slopes)
        defect = self._transport.rate(density)
        if increments is None:
            defect = np.repeat(defect, len(differentiation), axis=0)
        else:
            defect -= space.mass(differentiation @ increments)
        if (sinks := space.sinks) is not None:
            # What the equations of those nodes lack is the flux through the boundary.
            self.exit_rates = space.team.sum(defect[:, sinks.nodes] @ sinks.shares)
            defect[:, sinks.nodes] = 0
        self.unit = float(space.team.max(abs(defect[-1]).max()) / differentiation[-1, -1]) + 1e-200
        self.at_anchor = np.multiply(defect, 1 / self.unit, out=np.empty(defect.shape, kind))
        self._density = density.astype(kind, copy=False) if variation.parts else density
        self._differentiation: Array = differentiation.astype(kind)

    @property
    def escape_rate(self) -> float:
        return self._transport.escape_rate(self._density)

    def after(self, change: Array) -> Array:
        """With g_q recomputed for the changed density."""
        space = self._space
        density = space.values(change)
        responses = self._respond(density, self.unit * self._survival)
        if responses:
            changed = self._density + self.unit * density
            if self._survival != 1:
                changed *= self._survival
            for response in responses:
                response *= changed
        defect = self._transport.unjoined(density, responses)
        defect -= space.mass(self._differentiation @ change)
        defect += self.at_anchor
        return defect

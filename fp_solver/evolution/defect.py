"""The defect of a step's equations, at an anchor and near it."""

import numpy as np

from fp_solver.fem.flux import Transport
from fp_solver.fem.variation import Variation
from fp_solver.model.arrays import Array


class Defect:
    """The anchor's defect is taken in double precision.

    The defect of a small change from it needs only a few digits, so the space may take that in
    single precision. Changes and defects are in multiples of `unit`, to stay within its range.
    """

    def __init__(
        self,
        variation: Variation,
        temperature: float,
        differentiation: Array,
        origin: Array,
        increments: Array | None,
    ) -> None:
        self._space = space = variation.space
        kind = space.precision
        density = space.values(origin[None] if increments is None else origin + increments)
        slopes, self._respond = variation.linearise(density)
        middle = len(density) // 2
        self.midway = density[middle], [x if x.ndim == 1 else x[middle] for x in slopes]
        self._transport = Transport(space, temperature, slopes)
        defect = self._transport.rate(density)
        if increments is None:
            defect = np.repeat(defect, len(differentiation), axis=0)
        else:
            defect -= space.mass(differentiation @ increments)
        self.unit = float(abs(defect[-1]).max() / differentiation[-1, -1]) + 1e-200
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
        responses = self._respond(density, self.unit)
        if responses:
            changed = self._density + self.unit * density
            for response in responses:
                response *= changed
        defect = self._transport.unjoined(density, responses)
        defect -= space.mass(self._differentiation @ change)
        defect += self.at_anchor
        return defect

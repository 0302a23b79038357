"""Point masses that stand for a density with jumps or ridges across the axes.

The integral is taken one variable at a time. Along each line, panels are halved until a
polynomial fits them, which closes in on a jump wherever that line meets it.
"""

from collections.abc import Sequence

import numpy as np

from fp_solver.errors import InputError
from fp_solver.fem.element import element, tabulate
from fp_solver.model.arrays import Array
from fp_solver.model.functions import Function

MOST_HALVINGS = 44
MOST_POINTS = 30_000_000


class Cubature:
    """`edges` are each variable's first panels. `error` is relative to the density's `mass`.

    With `lines`, the first variables are not integrated over, but take each row of that in turn.
    Each line is checked at `checks` points or more.
    """

    def __init__(
        self,
        density: Function,
        edges: Sequence[Array],
        degree: int,
        mass: float,
        error: float,
        lines: Array | None = None,
        checks: float = 30,
    ) -> None:
        self._density, self._edges, self._degree = density, edges, degree
        # A line that grazes a shape meets it in a short chord, which only close checks can find.
        lines = np.empty((1, 0)) if lines is None else lines
        wanted = error ** (-1 / (len(edges) - lines.shape[1] + 1)) / len(lines) ** 0.5
        self._checks = int(np.clip(wanted, max(checks, 30), 4000))
        _, self.points, self.weights = self._integrate(lines, error * mass)
        self.total = float(self.weights.sum())

    @property
    def masses(self) -> Array:
        return self.weights / self.total

    def entropy(self) -> float:
        """∫ q log q."""
        return float(self.masses @ np.log(abs(self._density(list(self.points.T))) / self.total))

    def _integrate(self, lines: Array, allowed: float) -> tuple[Array, Array, Array]:
        """Over the variables that `lines` leaves free: each atom's line, its point and its mass."""
        edges, rule = self._edges[lines.shape[1]], element(self._degree)
        length = edges[-1] - edges[0]
        owners = np.repeat(np.arange(len(lines)), len(edges) - 1)
        lefts, widths = np.tile(edges[:-1], len(lines)), np.tile(np.diff(edges), len(lines))
        kept, count = [], 0
        for halving in range(MOST_HALVINGS + 1):
            nodes = _extend(lines[owners], lefts[:, None] + widths[:, None] * rule.nodes)
            if nodes.shape[1] == len(self._edges):
                homes, points, masses = np.arange(len(nodes)), nodes, self._density(list(nodes.T))
            else:
                homes, points, masses = self._integrate(nodes, allowed / length / 3)
            values = np.bincount(homes, masses, len(nodes)).reshape(len(owners), -1)
            misfit = abs(values @ rule.to_legendre[-2:].T).sum(axis=1)
            if nodes.shape[1] == len(self._edges):
                checks = int(self._checks * widths.max() / length) + 1
                local = (np.arange(checks) + 0.43) / checks
                between = _extend(lines[owners], lefts[:, None] + widths[:, None] * local)
                basis = tabulate(np.full(checks, self._degree), local, self._degree)
                actual = self._density(list(between.T)).reshape(len(owners), -1)
                misfit += abs(actual - values @ basis.T).mean(axis=1)
            done = (misfit * widths <= allowed) | (halving == MOST_HALVINGS)
            panels, places = np.divmod(homes, self._degree + 1)
            masses = masses * widths[panels] * rule.weights[places]
            chosen = done[panels] & (masses != 0)
            kept.append((owners[panels[chosen]], points[chosen], masses[chosen]))
            count += int(chosen.sum())
            if count + 2 * np.count_nonzero(~done) * (self._degree + 1) > MOST_POINTS:
                raise InputError(
                    f"{self._density.label} is too rough to integrate to this tolerance in the "
                    "memory set aside. Smooth it, or loosen solve.tolerance."
                )
            if done.all():
                break
            owners, widths = np.tile(owners[~done], 2), np.tile(widths[~done] / 2, 2)
            lefts = np.concatenate([lefts[~done], lefts[~done] + widths[: len(widths) // 2]])
        owned, points, masses = map(np.concatenate, zip(*kept, strict=True))
        return owned, points, masses


def _extend(prefixes: Array, coordinates: Array) -> Array:
    """Each prefix followed by each coordinate in its row."""
    repeated = np.repeat(prefixes, coordinates.shape[1], axis=0)
    return np.column_stack([repeated, coordinates.ravel()])

"""What is compared at each time: the named moments, and then a probe's features."""

from collections.abc import Sequence

import numpy as np

from fp_solver.evolution.columns import covariance_column
from fp_solver.evolution.result import Result
from fp_solver.model.arrays import Array
from fp_solver.particles.drift import Drift
from fp_solver.particles.estimates import conditional, moment_names, moments
from fp_solver.particles.survivors import pooled
from fp_solver.validation.probes import Probe

LEAST_SURVIVORS = 10  # in a replica, for a scatter of their moments that can be scaled


def named_values(result: Result, times: Sequence[float]) -> Array:
    """Shaped (time, quantity), in the order of `moment_names`."""
    case, rows = result.case, np.searchsorted(result.history["time"], times)
    variances = {
        f"variance_{name}": covariance_column(case, k, k) for k, name in enumerate(case.variables)
    }
    return np.array(
        [result.history[variances.get(name, name)][rows] for name in moment_names(case)]
    ).T


class Features:
    """Arrays end in (time, feature). `values` are the PDE's."""

    def __init__(self, run: Result, times: Sequence[float]) -> None:
        self._case, self.times, case = run.case, times, run.case
        self.probes = [Probe(run.states[time], bool(case.exits)) for time in times]
        self.values = np.hstack([named_values(run, times), [each.values for each in self.probes]])
        self.named = slice(len(moment_names(case)))
        self.smooth = slice(self.named.stop, self.named.stop + self.probes[0].smooth)
        self._conditional = np.full(self.values.shape[1], bool(case.exits))
        self._conditional[self.named], self._conditional[self.smooth] = conditional(case), False
        self.survival = self.masses(self.values)

    def masses(self, features: Array) -> Array:
        return (
            features[..., self.named.stop - 1] if self._case.exits else np.ones(features.shape[:-1])
        )

    def of_run(self, run: Result) -> Array:
        pairs = zip(self.probes, self.times, strict=True)
        probed = [probe.of_density(run.states[time]) for probe, time in pairs]
        return np.hstack([named_values(run, self.times), probed])

    def of_particles(self, positions: Array) -> Array:
        """Over all the replicas, from positions shaped (replica, time, particle, variable)."""
        drift, rows = Drift(self._case, 1.0), []
        for index, own in enumerate(positions.transpose(1, 3, 0, 2)):
            found = self._of_replicas(index, drift, np.ascontiguousarray(own))
            rows.append(
                np.where(self._conditional, pooled(found, self.masses(found))[0], found.mean(0))
            )
        return np.array(rows)

    def linearised(self, index: int, drift: Drift, positions: Array) -> Array:
        """A row a replica. Each departs from the PDE in proportion to its survivors.

        That is its part in a mean over all the survivors, and exists even if it has none.
        """
        found, exact = self._of_replicas(index, drift, positions), self.values[index]
        if not self._case.exits:
            return found
        shares = self.masses(found)[:, None] / max(self.survival[index], 1e-30)
        return np.where(self._conditional, exact + shares * np.nan_to_num(found - exact), found)

    def too_few(self, count: int) -> Array:
        """Where a replica of that size leaves too few survivors to average over."""
        return np.outer(count * self.survival < LEAST_SURVIVORS, self._conditional)

    def _of_replicas(self, index: int, drift: Drift, positions: Array) -> Array:
        probed = self.probes[index].of_particles(positions)
        return np.hstack([moments(self._case, drift, positions), probed])

"""The initial law, in a form that any space can take up."""

from abc import ABC, abstractmethod
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NoReturn

import numpy as np
from scipy.special import xlogy

from fp_solver.errors import InputError
from fp_solver.fem import indicators
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.cubature import Cubature
from fp_solver.fem.density_fit import fit_density, fit_gaussian, sample_density
from fp_solver.fem.expectation import expectation
from fp_solver.fem.fitting import Fit, fit, pinned, plain_space
from fp_solver.fem.moments import representatives
from fp_solver.fem.snapshot import Snapshot
from fp_solver.model.arrays import Array
from fp_solver.model.case import Case
from fp_solver.model.domain import Box
from fp_solver.model.extents import clipped, hull
from fp_solver.model.functions import Function
from fp_solver.model.initial import NO_START, Density, Gaussian, Samples

SHARE = 0.05  # of the accuracy, for the error in the start itself


class Start(ABC):
    """A `rough` start may be beyond any mesh. Its projection still has the right moments, and so
    evolves into the right density once diffusion has smoothed it.
    """

    snapshot: Snapshot | None = None
    cut_mass = 0.0  # an estimate of what lies beyond its bounds

    def __init__(self, points: Array, masses: Array, bounds: Array, rough: bool) -> None:
        self.bounds, self.rough = bounds, rough
        self.representatives = representatives(points, masses)

    @abstractmethod
    def project(self, space: Any, crude: bool) -> Array:
        """With `crude`, from a poorer form of the start, so that the estimate sees its error."""

    @abstractmethod
    def entropy(self, accuracy: float) -> float:
        """∫ q log q."""

    @abstractmethod
    def expectation(self, function: Function, accuracy: float) -> float: ...


class FittedStart(Start):
    """Piecewise polynomials, which may jump between cells."""

    snapshot: Snapshot

    def __init__(self, fitted: Snapshot, rough: bool, crude: Snapshot | None = None) -> None:
        space, values = fitted.space, fitted.values / (fitted.values @ fitted.space.weights)
        super().__init__(space.points, values * space.weights, space.bounds, rough)
        self.snapshot = Snapshot(space, values)
        self._crude = crude or self.snapshot
        if crude:
            self.cut_mass = sum(x.end_errors.sum() for x in indicators.survey(space, values))

    def project(self, space: BoxSpace, crude: bool) -> Array:
        source = self._crude if crude else self.snapshot
        return space.join(space.transfer(source.space)(source.values))

    def entropy(self, accuracy: float) -> float:
        home, values = self.snapshot.space, self.snapshot.values

        def sample(space: BoxSpace) -> Array:
            density = home.resample(values, [axis.inner_nodes for axis in space.axes]).ravel()
            return xlogy(density, abs(density))

        # Where q reaches zero, q log q needs a finer grid than q does.
        fitted = fit(
            sample, home, 3 * accuracy, np.inf, [a.edges for a in home.axes], 6 * home.size + 50_000
        )
        return float(fitted.space.weights @ fitted.values)

    def expectation(self, function: Function, accuracy: float) -> float:
        return expectation(function, self.snapshot, accuracy)


class SampledStart(Start):
    def __init__(self, points: Array) -> None:
        self._points, self._masses = points, np.full(len(points), 1 / len(points))
        super().__init__(points, self._masses, hull(points), rough=True)

    def project(self, space: BoxSpace, crude: bool) -> Array:
        return space.join(space.deposit(self._points, self._masses))

    def entropy(self, accuracy: float) -> float:
        return np.inf

    def expectation(self, function: Function, accuracy: float) -> float:
        return float(self._masses @ function(list(self._points.T)))


class IntegratedStart(Start):
    """A density that no tensor grid fits, such as a disk, integrated afresh for each space."""

    def __init__(self, density: Function, attempt: Fit, pins: list[Array], error: float) -> None:
        space = attempt.space
        super().__init__(space.points, attempt.values * space.weights, space.bounds, rough=True)
        self._density, self._error = density, error
        self._marks = [np.union1d(*pair) for pair in zip(pins, density.landmarks, strict=True)]
        self._edges = [
            np.unique(np.append(np.linspace(span[0], span[1], 9), marks).clip(*span))
            for span, marks in zip(space.bounds, self._marks, strict=True)
        ]
        self._mass = float(density(space.coordinates).ravel() @ space.weights)
        self._entropy = np.nan

    def project(self, space: BoxSpace, crude: bool) -> Array:
        highest = max(int(axis.degrees.max()) for axis in space.axes)
        # A space and its enrichment get different rules, so that the estimate sees their error.
        degree = highest // 2 + 2 + 2 * (highest % 2)
        edges = [
            np.union1d(axis.edges, marks).clip(*span)
            for axis, marks, span in zip(space.axes, self._marks, self.bounds, strict=True)
        ]
        rule = Cubature(self._density, [*map(np.unique, edges)], degree, self._mass, self._error)
        self._entropy = rule.entropy()
        return space.join(space.deposit(rule.points, rule.masses))

    def entropy(self, accuracy: float) -> float:
        return self._entropy

    def expectation(self, function: Function, accuracy: float) -> float:
        def integral(integrand: Function, size: float) -> float:
            return Cubature(integrand, self._edges, 8, size, accuracy / 10).total

        size = float(abs(function(list(self.representatives[0].T))).max()) or 1.0
        weighted = replace(function, evaluate=lambda x: function(x) * self._density(x))
        return integral(weighted, size * self._mass) / integral(self._density, self._mass)


class ResumedStart(Start):
    """Stands in for the start, in a run that goes on from this density."""

    def __init__(self, snapshot: Snapshot) -> None:
        space = snapshot.space
        super().__init__(space.points, space.weights * snapshot.values, space.bounds, rough=False)

    def _unused(self, *_: Any, **__: Any) -> NoReturn:
        raise AssertionError("A run that is resumed has no step at its start.")

    project = entropy = expectation = _unused


def prepare_start(case: Case, accuracy: float) -> Start:
    law, domain, error = case.initial, case.box, SHARE * accuracy
    if isinstance(law, Samples):
        return SampledStart(law.within(domain))
    if isinstance(law, Snapshot) and isinstance(law.space, BoxSpace):
        return _from_snapshot(law, domain)
    if isinstance(law, Snapshot):
        raise InputError("initial.result is on a mesh. Give this case the same domain.mesh.")
    if isinstance(law, Gaussian):
        density = law.function(domain)
        fitted, pins = fit_gaussian(law, domain, error)
    elif isinstance(law, Density):
        density = case.function(law.density, "initial.density")
        fitted, pins = fit_density(density, domain, error)
    else:
        raise InputError(NO_START)
    if not fitted.converged:
        return IntegratedStart(density, fitted, pins, error)
    rough = any(x.size for x in pins) or _meets_wall(fitted, error)
    finer = fitted.space.enriched()
    crude = Snapshot(fitted.space, fitted.values)
    return FittedStart(Snapshot(finer, sample_density(density, finer)), rough, crude)


def _from_snapshot(earlier: Snapshot, domain: Box) -> Start:
    """The part of `earlier` that lies in the domain, once it is wrapped round any period."""
    source = earlier.space
    images = [
        _images(*parts) for parts in zip(source.axes, domain.bounds, domain.periodic, strict=True)
    ]
    bounds = np.array([(axes[0].span[0], axes[-1].span[1]) for axes in images])
    bounds = clipped(bounds, domain.bounds)
    if (bounds[:, 0] < bounds[:, 1]).all():
        degree = max(int(axis.degrees.max()) for axis in source.axes)
        inside = plain_space(domain, bounds, [1] * source.dimension, degree)
        for group in zip_longest(*images):
            inside = pinned(inside, [np.empty(0) if axis is None else axis.edges for axis in group])
        operators = [
            sum(new.projection(old) for old in axes)
            for new, axes in zip(inside.axes, images, strict=True)
        ]
        values = source.apply_each(operators, earlier.values)
        if values @ inside.weights > 1e-3:
            return FittedStart(Snapshot(inside, values), rough=True)
    raise InputError("The start has no mass: initial.result lies outside [domain] box.")


def _images(axis: Axis, limits: Array, periodic: bool) -> list[Axis]:
    """The axis, moved by each whole number of periods that leaves some of it within `limits`."""
    if not periodic:
        return [axis]
    period = limits[1] - limits[0]
    first, last = (limits - axis.span[::-1]) / period
    turns = range(int(np.floor(first + 1e-9)) + 1, int(np.ceil(last - 1e-9)))
    if len(turns) > 100:
        raise InputError('initial.result is many periods wide. Use the uniform density = "1".')
    return [Axis(axis.edges + turn * period, axis.degrees) for turn in turns]


def _meets_wall(fitted: Fit, error: float) -> bool:
    """Mass at a wall seldom fits the condition there, and so forms a thin layer."""
    return any(
        (survey.tails[[0, -1]] * ~survey.axis.open_ends).max() > 1000 * error
        for survey in indicators.survey(fitted.space, fitted.values)
        if not survey.axis.periodic
    )

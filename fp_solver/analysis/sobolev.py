"""What `lsi` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from fp_solver.analysis.shapes import Shapes
from fp_solver.evolution.result import common_summary
from fp_solver.fem.snapshot import Snapshot
from fp_solver.fem.views import HIDDEN_ON_A_GRID, view_around, view_of
from fp_solver.model.arrays import Array, as_points, open_grid
from fp_solver.model.case import Case
from fp_solver.model.display import html_table
from fp_solver.model.labelled import density_array, grid_lines

RATE_NAMES = {
    "a_priori": "2λα, a-priori bound",
    "best_lower_bound": "2λα, best lower bound",
    "least_along_run": "2λα, least along the run",
    "lsi": "2λα",
    "poincare": "2λρ",
    "linearised": "linearised rate",
    "observed": "observed rate",
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LsiResult:
    """The constants of one measure p. docs/constants.md says how far to trust each."""

    measure: str  # which measure p is, in words
    time: float | None  # of the run, if p is its p_q
    poincare: float
    lsi: float  # an upper estimate
    lsi_lower_bound: float  # the best of `lower_bounds`, or 0
    eigenvalues: list[float]  # of the generator: the first is the temperature times `poincare`
    lsi_source: str  # "extremiser", or the limit that it is: "poincare" or "tails"
    extremiser_kl: float | None
    lower_bounds: Mapping[str, float | None]
    not_applicable: Mapping[str, str]  # why a lower bound is null
    hardy_upper_bound: float | None
    oscillation: float | None
    rates: Mapping[str, float | None]  # by the keys of RATE_NAMES
    along_run: Mapping[str, Any] | None

    case: Case = field(repr=False)
    shapes: Shapes = field(repr=False)
    tolerance: float = field(repr=False)
    error_estimate: float = field(repr=False)  # the largest relative error of the constants
    seconds: float = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    failure: str | None = field(repr=False)

    @property
    def lsi_holds(self) -> bool:
        return self.lsi > 0 or self.lsi_source != "tails"

    @property
    def lsi_attained(self) -> bool:
        return self.lsi_source == "extremiser"

    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        return {
            **common_summary(self),
            "lsi_kind": "upper estimate",
            "lsi_holds": self.lsi_holds,
            "lsi_attained": self.lsi_attained,
            **{f.name: getattr(self, f.name) for f in fields(self) if f.repr},
        }

    def ranked_rates(self) -> dict[str, float]:
        """Those that there are, slowest first."""
        known = [(key, rate) for key, rate in self.rates.items() if rate is not None]
        return dict(sorted(known, key=lambda pair: float(f"{pair[1]:.6g}")))

    def density(self, points: Any) -> Array:
        """p, at points shaped (m, d)."""
        return self.shapes.density(points)

    def eigenfunction(self, points: Any, index: int = 0) -> Array:
        """With mean 0 and variance 1 under p. It is NaN where it is too far out to be known."""
        return self.shapes.eigenfunction(points, index)

    def extremiser(self, points: Any) -> Array:
        """The density ν at which I(ν‖p) / (2 KL(ν‖p)) is `lsi`."""
        return self.shapes.extremiser(points)

    @property
    def picture(self) -> Snapshot:
        """p along the columns of `shapes.frame`, resolved well enough to draw."""
        return Snapshot(self.shapes.log_density.space, np.exp(self.shapes.log_density.values))

    def to_xarray(self, count: int | None = None, /, **coordinates: Any) -> Any:
        """p over the variables, on a grid as for `Result.to_xarray`."""

        def on_grid(*lines: Array) -> Array:
            return self.density(as_points(open_grid(lines))).reshape([len(x) for x in lines])

        view = view_around(view_of([self.picture], HIDDEN_ON_A_GRID), self.shapes.frame)
        lines = grid_lines(self.case, view, count, coordinates)
        return density_array([on_grid], lines, "measure", [0])[0].reset_coords(drop=True)

    def _repr_html_(self) -> str:
        keys = ("measure", "poincare", "lsi", "lsi_lower_bound", "lsi_source", "eigenvalues")
        return html_table(self, [self.summary()], (*keys, "error_estimate"))

    def __repr__(self) -> str:
        return (
            f"<LsiResult of {self.case.name!r}: Poincaré {self.poincare:.8g}, "
            f"LSI from {self.lsi_lower_bound:.3g} to about {self.lsi:.8g}>"
        )

"""Plans one axis's cells and degrees from its survey."""

from dataclasses import dataclass, field

import numpy as np

from fp_solver.fem import indicators
from fp_solver.fem.axis import Axis
from fp_solver.fem.grid import Grid
from fp_solver.fem.indicators import Survey
from fp_solver.fem.matrices import along
from fp_solver.model.arrays import Array

LOWEST_DEGREE, HIGHEST_DEGREE = 6, 32
HYSTERESIS = 1.5
NOISE_SHARE = 0.3
NARROWEST_CELL = 3000  # in units of the coordinates' round-off


@dataclass(frozen=True, eq=False)
class Goal:
    """What to aim for along one axis."""

    cell_error: float  # a mass, over all its cells
    pins: Array = field(default_factory=lambda: np.empty(0))  # coordinates that must be edges
    degrees: tuple[int, int] = (LOWEST_DEGREE, HIGHEST_DEGREE)
    coarsen: bool = True


type Cell = tuple[float, float, int]  # its two edges and its degree


def plan_axis(
    grid: Grid, direction: int, fields: Array, survey: Survey, goal: Goal, span: Array | None
) -> Axis:
    """An axis over `span` that should hold `fields` to the goal with few nodes."""
    axis, (lowest, highest) = survey.axis, goal.degrees
    span = axis.span if span is None else span
    target = goal.cell_error / max(len(axis.widths), 3)
    cells: list[Cell] = []
    degrees = np.maximum(_needed_degrees(survey, target), 0 if goal.coarsen else axis.degrees)
    for index, needed in enumerate(degrees.tolist()):
        left, right = max(axis.edges[index], span[0]), min(axis.edges[index + 1], span[1])
        if right <= left:
            continue
        # Slow decay far above the target is a kink. Near the target, it may be noise.
        kinked = survey.decay[index] > 0.75 and survey.cell_errors[index] > 30 * target
        smooth = not kinked or axis.degrees[index] < 10
        divisible = right - left > NARROWEST_CELL * np.spacing(max(abs(left), abs(right)))
        if divisible and needed > (highest if smooth else min(highest, axis.degrees[index])):
            degree = max(lowest, round(0.65 * min(needed, highest + 6)))
            degree = min(degree, highest)
            cells += [(left, (left + right) / 2, degree), ((left + right) / 2, right, degree)]
        else:
            cells.append((left, right, max(lowest, min(needed, highest))))
    if goal.coarsen and isinstance(grid, Grid):  # on the mesh path, a neighbour may be far away
        cells = _merge(grid, direction, fields, cells, goal, target)
    for end in (0, -1):
        left, right, degree = cells[end]
        inner, outer = (right, left) if end == 0 else (left, right)
        growth = (span[end] - outer) / (outer - inner)
        stretched = degree + int(np.ceil(0.5 * degree * growth))
        if growth > 0 and growth < 0.8 and stretched <= highest:
            cells[end] = (min(inner, span[end]), max(inner, span[end]), stretched)
        elif growth > 0:
            added = (min(outer, span[end]), max(outer, span[end]), int(np.clip(7, lowest, highest)))
            cells.insert(len(cells) if end else 0, added)
    edges = np.array([cells[0][0], *(cell[1] for cell in cells)])
    return with_pins(axis.with_cells(edges, np.array([cell[2] for cell in cells])), goal.pins)


def subdivided(axis: Axis, highest: int) -> Axis:
    """About as accurate, with no degree above `highest`."""
    pieces = np.ceil((axis.degrees / highest) ** 1.3).astype(int)
    if pieces.max() == 1:
        return axis
    degrees = np.repeat(np.minimum(axis.degrees, highest), pieces)
    return axis.with_cells(axis.split_edges(pieces), degrees)


def with_pins(axis: Axis, pins: Array) -> Axis:
    pins = missing_pins(axis, pins)
    if not pins.size:
        return axis
    edges = np.union1d(axis.edges, pins)
    return axis.with_cells(edges, axis.degrees[np.searchsorted(axis.edges[1:], edges[1:])])


def missing_pins(axis: Axis, pins: Array) -> Array:
    pins = pins[(pins > axis.edges[0]) & (pins < axis.edges[-1])]
    gaps = abs(np.subtract.outer(pins, axis.edges)).min(axis=1)
    return pins[gaps > 1e-10 * (axis.edges[-1] - axis.edges[0])]


def _needed_degrees(survey: Survey, target: float) -> Array:
    axis = survey.axis
    decay = np.minimum(survey.decay, 0.7)
    shortfall = np.log(np.maximum(survey.cell_errors / target, 1)) / -np.log(decay)
    # The decay quickens as a cell comes to resolve its content, so a far miss overstates the need.
    raised = axis.degrees + np.ceil(np.minimum(shortfall, 2 + shortfall**0.6)).astype(int)
    # A mode can go when the indicator would still pass without it.
    ratio = (survey.decay / (1 - survey.decay)).clip(0, 1)[axis.cell_of_node]
    orders = np.arange(axis.size) - axis.starts[axis.cell_of_node]
    wanted = np.maximum.reduceat(
        (orders + 1) * (survey.spectrum * ratio > target), axis.starts[:-1]
    )
    return np.where(
        survey.cell_errors > HYSTERESIS * target, raised, np.minimum(wanted, axis.degrees)
    )


def _merge(
    grid: Grid, direction: int, fields: Array, cells: list[Cell], goal: Goal, target: float
) -> list[Cell]:
    """Joins neighbours of low degree, where one cell does their work with fewer nodes."""
    axis, (lowest, highest) = grid.axes[direction], goal.degrees
    merged = cells[:1]
    for cell in cells[1:]:
        (left, middle, first), (_, right, second) = merged[-1], cell
        pinned = np.isclose(goal.pins, middle, rtol=0, atol=1e-9 * (right - left)).any()
        cheap = first + second <= highest + 2 or lowest == highest
        if cheap and not pinned and middle in axis.edges:
            trial = Axis([left, right], min(highest, first + second))
            first_cell, last_cell = np.searchsorted(axis.edges[1:-1], [left, right], "right")
            part = Axis(
                axis.edges[first_cell : last_cell + 2], axis.degrees[first_cell : last_cell + 1]
            )
            nodes = np.arange(axis.starts[first_cell], axis.starts[last_cell + 1])
            local = grid.tensor(fields).take(nodes, axis=direction + 1)
            operator = trial.to_legendre @ trial.projection(part)
            modes = abs(along(operator, local, direction - grid.dimension))
            others = [trial if k == direction else a for k, a in enumerate(grid.axes)]
            spectrum = Grid(others).marginal(direction, modes.reshape(len(fields), -1)).max(axis=0)
            _, error = indicators.extrapolate(spectrum, trial.starts)
            if error[0] < target / 2:
                needed = int(np.max((np.arange(trial.size) + 1) * (spectrum > target / 2)))
                merged[-1] = (left, right, min(max(needed, lowest), int(trial.degrees[0])))
                continue
        merged.append(cell)
    return merged


def plan_span(survey: Survey, end_error: float, keep: Array, noise: float = 0.0) -> Array:
    """Ends with about `end_error` of mass beyond each, and the coordinates `keep` between them.

    `noise` is the mass of the field's own error.
    """
    axis, tails = survey.axis, survey.tails
    span = axis.span.copy()
    # Below the noise a tail can't be read, and is continued from where it can.
    readable = max(end_error / 3, NOISE_SHARE * noise)
    occupied = np.flatnonzero(tails > readable)
    beyond = (1 + np.log(3 * readable / end_error) / np.log(3 + tails.max() / readable)) ** 0.7
    for end, outward in ((0, -1), (-1, 1)):
        distance = abs(span[end] - survey.centre)
        if survey.end_errors[end] > max(10 * end_error, 0.02 * noise):
            # This supposes a Gaussian tail. For a heavier one, the next plan goes further.
            depth = max(np.log(tails.max() / tails[end]), 1.0)
            growth = np.sqrt(1 + np.log(tails[end] / end_error) / depth) - 1
            span[end] += outward * distance * np.clip(growth, 0.1, 1.5)
        elif not axis.periodic and occupied.size:
            cut = axis.nodes[np.clip(occupied[end] + outward, 0, axis.size - 1)]
            cut = survey.centre + (cut - survey.centre) * beyond
            cut = outward * np.max(outward * np.append(keep, cut))
            cell = np.searchsorted(axis.edges[1:-1], cut, "right" if end == 0 else "left")
            outer = axis.edges[cell if end == 0 else cell + 1]
            if abs(outer - cut) < 0.15 * axis.widths[cell]:
                cut = outer
            if outward * (span[end] - cut) > 0.12 * distance:
                span[end] = cut
    return snapped(np.array([np.min([*keep, span[0]]), np.max([*keep, span[1]])]), axis.limits)


def snapped(span: Array, limits: Array) -> Array:
    """`span` within `limits`, with an end that nears a wall moved onto it."""
    span = span.clip(*limits)
    return np.where(abs(span - limits) < 0.03 * (span[1] - span[0]), limits, span)

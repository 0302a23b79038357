"""The conductance ∫ |∇u|² exp(−h) between two basins, where u goes from 0 in one to 1 in the other.

Only the passes matter to it, so it can be had to full relative accuracy under any barrier.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import softmax

from fp_solver.analysis.box_form import BoxForm
from fp_solver.analysis.resolving import Answer, resolve
from fp_solver.analysis.terrain import Terrain
from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.fitting import fit, pinned, plain_space
from fp_solver.model.arrays import Array
from fp_solver.model.descent import differences
from fp_solver.model.domain import Box
from fp_solver.model.extents import hull


@dataclass(frozen=True)
class Conductance:
    logarithm: float
    error: float  # relative
    guessed: bool = False


def along_line(terrain: Terrain, top: float, ends: Array, tolerance: float) -> Conductance:
    """In one dimension it is exactly 1 / ∫ exp(h), between the bottoms on either side of `top`."""
    box, measure = terrain.box, terrain.measure
    ends = np.sort(ends)
    low, high = box.bounds[0]
    spans = [ends] if ends[0] <= top <= ends[1] else [(ends[1], high), (low, ends[0])]
    level, integrals = float(terrain.height(np.array([top]))), np.zeros(2)
    for span in filter(np.ptp, map(np.array, spans)):

        def sample(space: BoxSpace) -> Array:
            return np.exp((measure.heights(space) - level).clip(-300, 300))

        first = pinned(BoxSpace([Axis(np.linspace(span[0], span[1], 5), 14)]), [np.array([top])])
        size = float(terrain.widths(np.array([[top]]))[0, 0])
        pins = measure.settler.pins.inside(first.bounds)
        space = fit(sample, first, size * tolerance / 10, np.inf, pins).space
        integrals += [sample(each) @ each.weights for each in (space, space.enriched())]
    return Conductance(-level - np.log(integrals[1]), 2 * abs(integrals[0] / integrals[1] - 1))


def find_saddles(terrain: Terrain, points: Array) -> tuple[Array, Array]:
    """From each point, a saddle and the direction across it: NaN where Newton's method fails.

    It goes uphill along the direction of least curvature, and downhill along the others.
    """
    scale = float((np.ptp(terrain.space.bounds, axis=1) / terrain.scan.shape).max())
    steps = np.minimum(terrain.widths(points).min(axis=1, keepdims=True) / 5, scale)
    for _ in range(60):
        gradients, hessians = differences(terrain.confined_height, points, steps)
        curvatures, frames = np.linalg.eigh(hessians)
        slopes = (gradients[:, None] @ frames)[:, 0]
        shifts = -slopes / (abs(curvatures) + abs(slopes) / (2 * scale) + 1e-300)
        shifts[:, 0] *= -1
        earlier, points = points, terrain.box.confine(points + (frames @ shifts[..., None])[..., 0])
        still = (abs(terrain.box.offsets(points, earlier)) < steps / 20).all(axis=1, keepdims=True)
        if still.all():
            break
    return np.where(still, points, np.nan), frames[..., 0]


def through_saddle(
    terrain: Terrain, saddles: Array, index: int, floor: float, tolerance: float
) -> dict[int, Conductance]:
    """Of one of the saddles, and of those that share its stream. `floor` is the shallower bottom.

    u is an error function across the saddle, plus a correction on a mesh around it.
    """
    measure, box, saddle = terrain.measure, terrain.box, saddles[index]
    level = float(terrain.height(saddle))
    drop = float(np.clip(level - floor, 1, 2 - np.log(tolerance)))
    across, sharpness, bounds = _cross_section(terrain, saddle, drop)
    if sharpness <= 0:
        return {index: Conductance(-level, np.inf)}
    streams: dict[int, float] = {}

    def exponent_of(points: Array, heights: Array) -> Array:
        """Of the error function's flux, √p ∇u."""
        return (level - heights - sharpness * (box.offsets(points, saddle) @ across) ** 2) / 2

    def solve(space: BoxSpace) -> Answer:
        heights = measure.heights(space)
        form, exponent = BoxForm(space, heights), exponent_of(space.points, heights)
        profile = np.sqrt(sharpness / (2 * np.pi)) * np.exp(exponent.clip(-150, 50))
        known = [x * form.on_lines(profile, k) * form.line_scales(k) for k, x in enumerate(across)]
        # Deep in the basins, this holds u at 0 and 1.
        penalty = sharpness * form.at_unknowns(np.exp((level - heights - drop).clip(-50, 3)))
        flat = space.dimension == 2
        inverse = form.factorised_inverse(penalty) if flat else form.separable_inverse(sharpness)
        operator, metric = (
            LinearOperator((form.size,) * 2, apply, dtype=float)
            for apply in (lambda x: form(x) + penalty * x, inverse)
        )
        goal = np.sqrt(tolerance) / 100
        correction, failed = cg(operator, -form.gather(known), rtol=goal, maxiter=1000, M=metric)
        energies = [(a + b) ** 2 for a, b in zip(form.fluxes(correction), known, strict=True)]
        inside = Box(space.bounds).contains(saddles)
        sharing = inside & (exponent_of(saddles, terrain.height(saddles)) > -drop)
        sharing &= sharpness * (box.offsets(saddles, saddle) @ across) ** 2 < 9
        shares = _partition(box, space.points, saddles[sharing])
        streams.clear()
        for other, share in zip(np.flatnonzero(sharing), shares, strict=True):
            parts = (np.vdot(form.on_lines(share, k), x) for k, x in enumerate(energies))
            streams[int(other)] = float(sum(parts))
        fields = np.array([profile, np.sqrt(sharpness) * form.field(correction)])
        # The plane across the saddle must not cut through a basin.
        error = np.inf if failed or exponent.max() > 4 else 3 * np.exp(-drop)
        total = sum(streams.values())
        return Answer(np.array([total]), np.array([error]), fields / (profile @ space.weights))

    first = pinned(plain_space(box, bounds, [2] * len(saddle), 16), list(bounds))
    answer, _ = resolve(measure, solve, first, max(tolerance, 6 * np.exp(-drop)))
    error = float(answer.errors[0] * answer.values[0])
    return {
        other: Conductance(float(np.log(stream)) - level, error / stream)
        for other, stream in streams.items()
        if other == index or stream > 30 * error
    }


def _cross_section(terrain: Terrain, saddle: Array, drop: float) -> tuple[Array, float, Array]:
    """The way across, a curvature no less than the fall's, and bounds for a change of `drop`."""
    widths = terrain.widths(saddle[None])
    frame = np.linalg.eigh(differences(terrain.confined_height, saddle[None], widths / 2)[1][0])[1]
    distances = widths.min() * np.geomspace(0.3, 300, 60)
    lines = saddle + distances[:, None, None, None] * np.array([frame.T, -frame.T])
    changes = terrain.confined_height(lines) - terrain.height(saddle)
    changes[..., 0] *= -1
    # Each line is followed until it has changed by `drop`, or until it turns back.
    done = (changes > drop) | (changes < np.maximum.accumulate(changes) - 0.3)
    done[-1] = True
    reached = done.argmax(axis=0)
    ends = np.take_along_axis(lines, reached[None, ..., None], 0).reshape(-1, len(saddle))
    ends = ends.clip(*terrain.box.bounds.T)
    before = np.arange(len(distances))[:, None] <= reached[:, 0]
    sharpness = float((2 * np.where(before, changes[..., 0], 0) / distances[:, None] ** 2).max())
    return frame[:, 0], sharpness, hull(ends)


def _partition(box: Box, points: Array, centres: Array) -> Array:
    """Smooth weights that sum to 1, a row for each centre, and largest near it."""
    gaps = np.linalg.norm(box.offsets(centres[:, None], centres), axis=-1)
    squares = (box.offsets(points, centres[:, None]) ** 2).sum(axis=-1)
    return softmax(-20 * squares / gaps[gaps > 0].min(initial=np.inf) ** 2, axis=0)

"""Finds kinks, jumps and spikes that lie across an axis, where cell edges should go."""

from collections.abc import Callable, Sequence
from itertools import islice, product
from math import comb

import numpy as np

from fp_solver.model.arrays import Array, Coordinates

type Sampler = Callable[[Coordinates], Array]

SCAN_POINTS = 1024
MOST_PER_AXIS = {1: 200, 2: 24, 3: 6}
ORDER = 8  # of the differences, which smooth functions all but cancel


def find_sharp_points(
    function: Sampler, bounds: Array, landmarks: Sequence[Array], smooth: bool, threshold: float
) -> list[Array]:
    """For each axis, where `function` departs abruptly from smoothness by over `threshold`."""
    inside = [x[(x > low) & (x < high)] for x, (low, high) in zip(landmarks, bounds, strict=True)]
    sharp = []
    for k, (low, high) in enumerate(bounds):
        marked = _marked_features(function, bounds, inside, k, threshold)
        scanned = (
            np.empty(0)
            if smooth and len(bounds) > 1
            else _aligned_features(function, bounds, k, threshold)
        )
        # A landmark is exact, so it stands for whatever the scan found beside it.
        apart = abs(np.subtract.outer(scanned, marked)) > 1e-7 * (high - low)
        found = np.concatenate([marked, scanned[apart.all(axis=1)]])
        sharp.append(np.sort(found[: MOST_PER_AXIS[len(bounds)]]))
    return sharp


def _line(
    function: Sampler, direction: int, through: Sequence[float] | Array
) -> Callable[[Array], Array]:
    def profile(x: Array) -> Array:
        coordinates = [np.full(1, coordinate) for coordinate in through]
        coordinates[direction] = x.ravel()
        values = np.nan_to_num(function(coordinates), nan=0, posinf=0, neginf=0)
        return values.reshape(x.shape)

    return profile


def high_differences(values: Array) -> Array:
    """Along the last axis, scaled so that a lone spike gives its own height."""
    return abs(np.diff(values, ORDER)) / comb(ORDER, ORDER // 2)


def _roughness(values: Array) -> Array:
    """Differences along the last axis, less what round-off accounts for."""
    return np.maximum(high_differences(values) - 1e-14 * abs(values).max(-1, keepdims=True), 0)


def _marked_features(
    function: Sampler, bounds: Array, landmarks: Sequence[Array], direction: int, threshold: float
) -> Array:
    candidates = landmarks[direction]
    if not candidates.size:
        return candidates
    low, high = bounds[direction]
    spacing = np.minimum((high - low) / 1000, np.minimum(candidates - low, high - candidates) / 5)
    stencils = candidates[:, None] + spacing[:, None] * np.arange(-ORDER // 2, ORDER // 2 + 1)
    others = [[*x, a + 0.47 * (b - a)] for x, (a, b) in zip(landmarks, bounds, strict=True)]
    others[direction] = [0.0]
    lines = (_line(function, direction, through) for through in islice(product(*others), 100))
    roughness = np.max([_roughness(line(stencils))[:, 0] for line in lines], axis=0)
    return candidates[roughness > threshold]


def _aligned_features(function: Sampler, bounds: Array, direction: int, threshold: float) -> Array:
    """Those that two parallel lines meet at the same coordinate."""
    low, high = bounds[direction]
    shares = [0.5] if len(bounds) == 1 else [0.47, 0.56, 0.38, 0.65]
    lines = [_line(function, direction, bounds @ (1 - share, share)) for share in shares]
    found = np.concatenate([_scan(line, low, high, threshold) for line in lines])
    same = abs(np.subtract.outer(found, found)) < 1e-7 * (high - low)
    is_first = ~np.tril(same, -1).any(axis=1)
    clear = np.minimum(found - low, high - found) > 1e-7 * (high - low)
    return found[is_first & clear & (same.sum(axis=1) >= min(2, len(lines)))]


def _scan(profile: Callable[[Array], Array], low: float, high: float, threshold: float) -> Array:
    """The roughest places first, each closed in on until round-off hides it."""
    x = np.linspace(low, high, SCAN_POINTS)
    roughness = _roughness(profile(x))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(roughness, 4), 9)
    peaks = np.flatnonzero((windows.argmax(axis=1) == 4) & (roughness > threshold))
    peaks = peaks[np.argsort(-roughness[peaks])][: MOST_PER_AXIS[1]]
    if not peaks.size:
        return np.empty(0)
    centres, strengths = x[peaks + ORDER // 2], roughness[peaks]
    spacing, rounds = x[1] - x[0], np.zeros(len(peaks), dtype=int)
    # A smooth spike is so narrow that four times the spacing makes it look little rougher.
    wide = (centres[:, None] + 4 * spacing * np.arange(-8, 9)).clip(low, high)
    inside = (wide[:, 0] > low) & (wide[:, -1] < high)
    isolated = strengths > 1000 * np.median(roughness)
    spikes = (
        inside & isolated & (_roughness(profile(wide)).max(axis=1, initial=0) < 1000 * strengths)
    )
    active = np.arange(len(peaks))
    while active.size and spacing > np.spacing(max(abs(low), abs(high))) / 2:
        spacing /= 4
        stencils = (centres[active, None] + spacing * np.arange(-16, 17)).clip(low, high)
        roughness = _roughness(profile(stencils))
        # A smooth function's differences fall 65,000-fold a round, and a kink's 4-fold.
        persists = roughness.max(axis=1) > strengths[active] / 500
        best = stencils[np.arange(len(active)), roughness.argmax(axis=1) + ORDER // 2]
        strengths[active] = roughness.max(axis=1)
        active = active[persists]
        centres[active] = best[persists]
        rounds[active] += 1
    return centres[(rounds >= 2) | spikes]

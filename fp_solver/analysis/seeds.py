"""Vectors from which the search for the slowest modes starts."""

from collections.abc import Iterable

import numpy as np

from fp_solver.analysis.form import Form
from fp_solver.model.arrays import Array

MOST_SEEDS = 16


def bump_seeds(form: Form, bumps: Iterable[Array]) -> list[Array]:
    """One a bump or, where there are very many, random sums of them."""
    random, seeds = np.random.default_rng(0), np.zeros((MOST_SEEDS, form.size))
    count = 0
    for count, bump in enumerate(bumps, 1):
        seeds[(count - 1) % MOST_SEEDS] += random.standard_normal() * form.vector(bump)
    return list(seeds[:count])


def wave_seeds(form: Form, periodic: Array, count: int) -> list[Array]:
    """Waves across the measure, with no symmetry that a mode could hide behind."""
    space, random = form.space, np.random.default_rng(0)
    places = (space.points - space.bounds[:, 0]) / np.ptp(space.bounds, axis=1)
    waves = random.normal(0, 4, (count, form.dimension))
    waves[:, periodic] = 2 * np.pi * random.integers(-2, 3, (count, periodic.sum()))
    return [
        form.at_unknowns(np.cos(places @ wave + random.uniform(0, 7))) * form.root for wave in waves
    ]

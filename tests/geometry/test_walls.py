import numpy as np
import pytest
from scipy import stats

from tests.geometry.shapes import annulus, blocks, l_shape, shell, slit_square


def uniform(domain, count, random):
    points = random.uniform(*domain.bounds.T, (count, domain.dimension))
    return points[domain.walls.holds(points)]


def walk(domain, points, spread, steps, random):
    starts, alive = domain.walls.admit(points).T.copy(), np.full(len(points), True)
    for _ in range(steps):
        ends = starts + spread * random.standard_normal(starts.shape)
        alive[domain.walls.travel(starts, ends, alive, spread, random).particles] = False
        starts[:, alive] = ends[:, alive]
    return starts.T, alive


@pytest.mark.parametrize("make", [annulus, slit_square, l_shape, lambda: l_shape(3), shell])
def test_walls_keep_every_particle_and_the_uniform_law(make):
    domain, random = make(), np.random.default_rng(0)
    points, others = uniform(domain, 6000, random), uniform(domain, 6000, random)
    moved, _ = walk(domain, points, 0.15, 6, random)
    assert domain.contains(moved).all()
    gaps = [domain.walls.distances(x, np.inf) for x in (moved, others)]
    assert stats.ks_2samp(*gaps).pvalue > 0.002
    # From every node, the corners among them, and with steps far longer than the domain.
    for spread in (1e-7, 5):
        assert domain.contains(walk(domain, domain.points, spread, 2, random)[0]).all()


def test_the_outline_of_a_curve_lies_just_inside_it():
    domain, angles = annulus(), np.random.default_rng(0).uniform(0, 7, 3000)
    for radius in (0.5, 1):
        radii = radius + np.random.default_rng(1).uniform(-3e-5, 3e-5, len(angles))
        points = np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])
        held, contained = domain.walls.holds(points), domain.contains(points)
        assert not (held & ~contained).any() and (contained & ~held).mean() < 0.1
    assert domain.walls.width == pytest.approx(0.25, rel=1e-4)


def test_a_mirror_is_that_of_the_box():
    walls, random = blocks(*[np.linspace(0, 1, 3)] * 3).walls, np.random.default_rng(0)
    starts, ends = random.random((3, 2000)), random.normal(0, 3, (3, 2000))
    folded = 1 - abs(ends % 2 - 1)
    walls.mirror(starts, ends)
    assert ends == pytest.approx(folded, abs=1e-7)


def test_nothing_passes_a_slit():
    points = np.tile([[0.8, 1e-12], [0.8, -1e-3]], (3000, 1))
    domain, random = slit_square(), np.random.default_rng(0)
    sides = domain.walls.admit(points)[:, 1] > 0
    assert np.array_equal(walk(domain, points, 0.02, 40, random)[0][:, 1] > 0, sides)


def test_an_exit_behind_a_thin_wall_takes_nothing():
    domain = blocks(
        np.array([-1, 0, 1.0]),
        np.array([-1, 0, 1e-3, 1]),
        keep=lambda x, y: (x < 0) | (abs(y) > 0.1),
        sides={"under": lambda x, y: (y == 0) & (x >= 0)},
        absorbing=["under"],
    )
    points = np.repeat([[0.8, 2e-3], [0.8, -2e-3]], 1000, axis=0)
    _, alive = walk(domain, points, 0.02, 20, np.random.default_rng(0))
    assert alive[:1000].all() and alive[1000:].mean() < 0.05

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fp_solver.fem.axis import Axis
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.flux import Transport, slopes_of
from fp_solver.fem.space import Frozen


def random_space(random, dimension, periodic=False):
    axes = []
    for _ in range(dimension):
        cells = random.integers(1, 4)
        widths = random.uniform(0.3, 1, cells)
        edges = np.append(0, np.cumsum(widths)) / widths.sum()
        axes.append(Axis([*edges[:-1], 1], random.integers(4, 9, cells), periodic))
    return BoxSpace(axes)


spaces = st.builds(
    random_space, st.integers(0, 999).map(np.random.default_rng), st.integers(1, 3), st.booleans()
)


def polynomial(points):
    return np.prod(1 + points - 0.7 * points**3, axis=1)


@given(spaces)
def test_polynomials_are_read_and_integrated_exactly(space):
    points = np.random.default_rng(0).uniform(0, 1, (20, space.dimension))
    values = polynomial(space.points)
    assert space.evaluate(values, points) == pytest.approx(polynomial(points), abs=1e-13)
    assert space.weights @ values == pytest.approx((1.5 - 0.175) ** space.dimension, abs=1e-13)


@given(spaces)
def test_the_operator_keeps_the_mass(space):
    density, g = (space.join(x) for x in np.random.default_rng(0).random((2, space.size)))
    rate = Transport(space, 0.3, slopes_of(space, g)).rate(density)
    assert abs(rate @ space.weights) < 1e-14 * (abs(rate) @ space.weights)


@given(spaces, st.integers(0, 999))
def test_a_transfer_keeps_the_mass(source, seed):
    random = np.random.default_rng(seed)
    target = random_space(random, source.dimension, source.axes[0].periodic)
    state = source.join(random.random(source.size))
    moved = target.transfer(source)(state)
    assert moved @ target.weights == pytest.approx(state @ source.weights, abs=1e-13)


@given(spaces, st.booleans())
def test_each_inverse_inverts_a_separable_operator(space, exact):
    g = np.cos(2 * np.pi * space.points).sum(axis=1)
    slopes, state = slopes_of(space, g), np.exp(-g) + np.sin(2 * np.pi * space.points[:, 0])
    inverse = space.inverse(Frozen(0.5, slopes, np.ones(space.size), 0.5), None, exact)
    one = np.ones((1, 1), dtype=complex)
    defect = 8 * state - Transport(space, 0.5, slopes).rate(state)
    found = inverse.stage_solver(8 * one[0], one, one)(defect[None])[0]
    assert abs(found - state).max() < (1e-3 if inverse.exact else 0.1) * abs(state).max()

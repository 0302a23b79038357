import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fp_solver as fp

LOSSES = [fp.SquaredLoss(), fp.LogisticLoss(), fp.HuberLoss(0.3)]


@pytest.mark.parametrize("loss", LOSSES)
@given(z=st.floats(-30, 30), y=st.sampled_from([-1.0, 1.0]))
def test_a_loss_has_its_derivative(loss, z, y):
    slope = (loss.value(z + 1e-6, y) - loss.value(z - 1e-6, y)) / 2e-6
    assert loss.derivative(z, y) == pytest.approx(slope, abs=1e-6)


def test_huber_is_quadratic_and_then_linear():
    assert fp.HuberLoss(2.0).value(np.array([1.0, 5.0]), 0) == pytest.approx([0.5, 8.0])


@pytest.mark.parametrize("loss", LOSSES)
@given(seed=st.integers(0, 1000))
def test_each_variation_is_the_derivative_of_its_energy(make_case, loss, seed):
    random = np.random.default_rng(seed)
    network = fp.Network("a * tanh(b * x)", random.normal(size=6), [1, -1] * 3, loss)
    case = make_case(
        "ab", network=network, weight_decay=0.1, potential="a * b**3", interaction="cos(a - b)"
    )
    points, masses, change = random.normal(size=(9, 2)), np.full(9, 1 / 9), random.normal(size=9)
    for term in case.energy_terms:
        up, down = (term.energy(points, masses + side * change) for side in (1e-6, -1e-6))
        slope = term.variation(points, masses, points) @ change
        assert (up - down) / 2e-6 == pytest.approx(slope, abs=1e-5)


def test_labels_of_zero_and_one_are_classes():
    assert fp.Network("w * x", [1, 2], [0, 1], "logistic").targets.tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"temperature": 0}, "temperature must be above 0"),
        ({"temperature": float("nan")}, "finite"),
        ({"weight_decay": -1}, "weight_decay"),
        ({"tolerance": 2}, "tolerance"),
        ({"times": [2.0]}, "not between 0 and end_time"),
        ({"parameters": {"x": 1}}, "names two"),
        ({"initial": fp.Gaussian([0, 0], 1)}, "2 variable"),
        ({"terms": [object()]}, "energy and variation"),
    ],
)
def test_a_bad_case_names_its_cause(make_case, fields, cause):
    with pytest.raises(fp.InputError, match=cause):
        make_case(**fields)

import numpy as np
import pytest
from PIL import Image

import fp_solver as fp
from fp_solver.plots.density import density_figure
from fp_solver.plots.gap import gap_figure
from fp_solver.plots.predictor import predictor_figure


def test_the_curves_are_the_density_and_its_gibbs_distribution(make_case):
    result = fp.solve(make_case(potential="(x - 1)**2 / 2"))
    density, gibbs = density_figure(result).axes[-1].lines
    x, y = gibbs.get_data()
    assert y == pytest.approx(np.exp(-((x - 1) ** 2)) / np.sqrt(np.pi), abs=1e-3)
    assert density.get_ydata() == pytest.approx(result.density(density.get_xdata()))


def test_a_map_has_its_first_variable_across(make_case):
    result = fp.solve(
        make_case("xy", potential="(x - 4)**2 + y**2", initial=fp.Gaussian([2, 0], 0.5))
    )
    image = density_figure(result).axes[0].images[0]
    left, right, *_ = image.get_extent()
    column = image.get_array().max(axis=0).argmax() / image.get_array().shape[1]
    assert left + column * (right - left) == pytest.approx(2, abs=0.05)


def test_the_gap_is_not_drawn_below_the_error(make_case):
    result = fp.solve(make_case(potential="(x - 1)**2", end_time=30))
    drawn = gap_figure(result).axes[1].lines[0].get_ydata()
    assert np.isnan(drawn[-1])
    # q_t is N(1 − exp(−2t), 1/4), so that λ KL is exp(−4t).
    exact = np.exp(-4 * result.history["time"])
    assert np.nanmax(abs(drawn / exact - 1)) < 0.2


def test_a_columns_name_stays_text(make_case):
    network = fp.Network(lambda p, x: p @ x.T, {"$\\cost{$": [1.0, 2.0]}, [0.1, 0.3])
    result = fp.solve(make_case(network=network, weight_decay=1))
    figure = predictor_figure(result, network, result.predictions)
    figure.draw_without_rendering()
    assert figure.axes[0].get_xlabel() == "$\\cost{$"


@pytest.mark.parametrize("variables", ["x", "xy", "xyz"])
def test_every_figure_is_written(make_case, tmp_path, variables):
    result = fp.solve(make_case(variables, tolerance=1e-3, times=[0.5, 1]))
    names = {path.name for path in fp.plot(result, tmp_path, animate=True)}
    assert names >= {"density.png", "density.pdf", "gap.png", "gap.pdf", "density.gif"}
    assert ("density_pairs.pdf" in names) == (variables == "xyz")
    with Image.open(tmp_path / "density.gif") as animation:
        assert animation.n_frames == 2

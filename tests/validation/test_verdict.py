import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fp_solver as fp
from benchmarks.calibration import loops, network_1d
from fp_solver.cli.main import main
from fp_solver.validation.significance import p_value
from fp_solver.validation.studies import convergence_study

CASE = """
variables = ["x", "y"]
temperature = 0.5
potential = "x**2 / 2 + y**2"
[initial]
mean = [2.0, -1.0]
std = 0.5
[solve]
end_time = 1.0
"""
TIMES = np.array([0, 0.25, 0.5, 1.0])


@pytest.fixture
def exact(tmp_path, monkeypatch):
    """Particles of CASE, from its transition law."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.toml").write_text(CASE)
    random, rates = np.random.default_rng(0), np.array([1, 2])
    path = [random.normal([2, -1], 0.5, (2, 200, 2))]
    for gap in np.diff(TIMES):
        kept = np.exp(-rates * gap)
        path.append(random.normal(kept * path[-1], np.sqrt(0.5 / rates * (1 - kept**2))))
    return np.stack(path, axis=1)


def test_the_p_value_is_uniform_under_any_correlation():
    random = np.random.default_rng(0)
    mixing = random.standard_normal((24, 24)) * np.geomspace(1, 1e-2, 24)[:, None]
    draws = (random.standard_t(5, (300, 100, 24)) @ mixing).reshape(300, 100, 6, 4)
    chances = np.array([p_value(each[0], each[1:]) for each in draws])
    assert 0.02 < np.mean(chances <= 0.05) < 0.09 and 0.45 < chances.mean() < 0.56


@given(st.floats(8, 1e3), st.integers(0, 5))
def test_a_large_deviation_at_any_time_has_the_least_p_value(size, time):
    draws = np.random.default_rng(0).standard_normal((200, 6, 4))
    draws[0, time, 1] = size
    assert p_value(draws[0], draws[1:]) == 1 / 200


def test_planted_faults_are_named_and_a_correct_loop_passes():
    loop = network_1d(step=0.05)
    verdicts = [loop.judge(seed) for seed in range(6)]
    assert sum(v.consistent and v.moments_within_band for v in verdicts) >= 5
    assert sum(v.rate["interval"][0] < v.rate["pde"] < v.rate["interval"][1] for v in verdicts) >= 5
    for fault, cause, factor in [
        ({"noise": 1}, "temperature", 0.5),
        ({"decay": 1}, "weight_decay", 0.5),
        ({"clock": 1.5}, "clock", 1.5),
    ]:
        assert loop.judge(0, **fault).diagnosis == {
            "cause": cause,
            "factor": pytest.approx(factor, rel=0.1),
        }
    shifted = fp.validate(
        loop.case,
        loop.run(0) + 0.3 * np.sin(loop.times)[:, None, None],
        loop.times,
        step=0.05,
        workers=1,
    )
    assert shifted.diagnosis == {"cause": "unknown", "factor": None}


def test_the_errors_of_an_attraction_are_split_as_its_closed_form_says():
    loop = replace(
        next(each for each in loops() if each.name == "strong attraction"), count=1000, step=0.02
    )
    table = loop.judge(0).moments
    # The mean feels the potential alone, and so scatters far more than the particles' width says.
    assert table["mean_x"]["standard_error"][-1] == pytest.approx(np.sqrt(0.25 / 1000), rel=0.15)
    assert table["variance_x"]["step_bias"][-1] == pytest.approx(
        0.25 / 11 * (1 / (1 - 0.11) - 1), rel=0.02
    )


def test_the_slopes_are_the_orders(cases):
    study = convergence_study(fp.load_case(cases / "tanh_network_1d.toml"), 1)
    slopes = {name: entry["slope"] for name, entry in study.items()}
    orders = {
        "sampling": -0.5,
        "finite_n_bias": -1,
        "euler": 1,
        "drift_change": 1,
        "heun": 2,
        "floor": 2,
    }
    assert slopes == pytest.approx(orders, rel=0.2)
    assert study["floor"]["reached"]


def test_every_kind_of_file_gives_one_verdict(exact, tmp_path):
    np.savez("p.npz", times=TIMES, positions=exact)
    with h5py.File("p.h5", "w") as file:
        file.update(Times=TIMES, positions=exact)
    rows = [
        f"{y};{TIMES[t]};{r};{x}"
        for r, t, k in np.ndindex(exact.shape[:3])
        for x, y in [exact[r, t, k]]
    ]
    (tmp_path / "p.csv").write_text("y;Time;replica;x\n" + "\n".join(rows[::-1]).replace(".", ","))
    case = fp.load_case("c.toml")
    verdicts = [
        fp.validate(case, exact, TIMES),
        *(fp.validate(case, f"p.{kind}") for kind in ("npz", "h5", "csv")),
    ]
    assert len({verdict.p_value for verdict in verdicts}) == 1 and verdicts[0].consistent
    swapped = fp.validate(case, exact[..., ::-1], TIMES)
    assert swapped.diagnosis["cause"] == "unknown" and "order y, x" in " ".join(swapped.notes)


def test_the_commands_write_what_loads_and_set_the_status(exact, tmp_path):
    options = ["--set", "particles.count=200", "--set", "particles.replicas=2"]
    assert main(["particles", "c.toml", *options, "--set", "temperature=0.2"]) == 0
    assert main(["validate", "c.toml", "--particles", "results/c-particles"]) == 1
    for command in ("particles", "validate"):
        folder = tmp_path / f"results/c-{command}"
        summary = json.loads((folder / "summary.json").read_text())
        assert fp.load(folder).summary() == summary and (folder / "moments.png").exists()
    assert summary["diagnosis"] == {"cause": "temperature", "factor": pytest.approx(0.4, rel=0.2)}
    assert main(["validate", "c.toml", *options, "--level", "0.01"]) == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda t, x: (t, x[0].swapaxes(0, 1)), "axes of positions seem swapped"),
        (lambda t, x: (t, x.swapaxes(2, 3)), "axes of positions seem swapped"),
        (lambda t, x: (t, np.where(t[:, None, None] > 0.3, np.nan, x)), "NaN, first at t = 0.5"),
        (lambda t, x: (t[:3], x), "times don't fit"),
        (lambda t, x: (100 * t, x), "multiply them by the step"),
        (lambda t, x: (t[::-1], x), "must increase"),
        (lambda t, x: (0.9 * t, x), "no multiple of 0.05"),
        (lambda t, x: (t, x[:1, ..., :1]), "don't fit the case"),
    ],
)
def test_a_bad_file_has_its_cause_named(exact, capsys, change, cause):
    np.savez("p.npz", **dict(zip(("times", "positions"), change(TIMES, exact), strict=True)))
    assert main(["validate", "c.toml", "--particles", "p.npz", "--step", "0.05"]) == 2
    assert cause in capsys.readouterr().err


def test_a_few_runaways_and_a_wrong_start_fail(exact):
    case, runaway, shifted = fp.load_case("c.toml"), exact.copy(), exact.copy()
    runaway[0, 2:, 0], shifted[:, 0] = 1e6, exact[:, 0] + 1
    for positions, hint in ((runaway, "far beyond the density"), (shifted, "At t = 0")):
        verdict = fp.validate(case, positions, TIMES)
        assert not verdict.consistent and hint in " ".join(verdict.notes)


def test_the_bias_of_heuns_scheme_is_allowed_for(make_case):
    options = fp.ParticleOptions(20_000, 0.4, replicas=1, scheme="heun")
    verdict = fp.validate(
        make_case(
            potential="x**2 / 2", initial=fp.Gaussian([2], 0.5), end_time=2, particles=options
        )
    )
    assert verdict.p_value > 0.01
    assert verdict.moments["mean_x"]["step_bias"][-1] == pytest.approx(
        2 * (0.68**5 - np.exp(-2)), rel=0.2
    )

"""Verdicts under drives, with absorption and on meshes, for particles from plain loops."""

import json
from dataclasses import replace

import numpy as np
import pytest

import fp_solver as fp
from fp_solver.cli.main import main
from fp_solver.validation import reference
from fp_solver.validation.expected import expect
from fp_solver.validation.significance import p_value
from tests.geometry.shapes import annulus

LEAKY = """
variables = ["x"]
temperature = 0.5
potential = "x**2 / 2"
[domain]
box = [[-1, 1]]
absorbing = ["x_min", "x_max"]
[initial]
point = [0.25]
[solve]
end_time = 8
"""
STEP, TIMES = 0.05, np.array([0, 0.05, 0.25, 0.5, 1, 2, 4, 8])


def loop(seed, count=2000, bridge=True, temperature=0.5):
    random, x, saved = np.random.default_rng(seed), np.full(count, 0.25), []
    for steps in np.diff(np.round(TIMES / STEP), prepend=0).astype(int):
        for _ in range(steps):
            y = x - STEP * x + np.sqrt(2 * temperature * STEP) * random.standard_normal(count)
            gaps = np.minimum((1 - x) * (1 - y), (1 + x) * (1 + y))
            x = np.where(
                gaps > bridge * temperature * STEP * random.exponential(size=count), y, np.nan
            )
        saved.append(x)
    return np.array(saved)[..., None]


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    path = tmp_path_factory.mktemp("leaky") / "c.toml"
    path.write_text(LEAKY)
    return fp.load_case(path)


def test_a_correct_absorbing_loop_passes_until_none_is_left(leaky):
    verdicts = [fp.validate(leaky, loop(seed), TIMES, step=STEP, level=0.005) for seed in range(30)]
    chances = np.array([verdict.p_value for verdict in verdicts])
    assert (chances <= 0.05).sum() <= 4 and 0.35 < chances.mean() < 0.7
    assert verdicts[0].moments["mean_x"]["band"][-1] is None


def test_times_after_all_have_left_raise_no_alarm(leaky):
    late = replace(leaky, end_time=40)
    assert fp.validate(late, np.full((2, 100, 1), np.nan), [30, 40]).p_value == 1


def test_faults_of_absorption_are_named(leaky):
    naive = fp.validate(leaky, loop(0, bridge=False), TIMES, step=STEP)
    assert not naive.consistent and "Too many particles survive" in " ".join(naive.notes)
    cold = fp.validate(leaky, loop(0, temperature=0.25), TIMES, step=STEP)
    assert cold.diagnosis == {"cause": "temperature", "factor": pytest.approx(0.5, rel=0.1)}


def test_a_csv_may_mark_the_absorbed_or_leave_them_out(leaky, tmp_path):
    positions, path = loop(1)[:-1], tmp_path / "p.csv"
    rows = [f"{t},{x}" for t, own in zip(TIMES, positions[..., 0], strict=False) for x in own]
    left = [row for row in rows if "nan" not in row]
    expected = fp.validate(leaky, positions, TIMES[:-1]).p_value
    for lines in (rows, left, rows[2000:]):
        path.write_text("\n".join(["time,x", *lines]))
        assert fp.validate(leaky, path).p_value == expected
    path.write_text("\n".join(["time,x", *left[2000:]]))
    with pytest.raises(fp.InputError, match="rows of time 0"):
        fp.validate(leaky, path)


def test_the_absorbed_must_be_nan_and_stay_so(leaky):
    for positions, cause in (
        (loop(0)[::-1], "must stay NaN"),
        (np.nan_to_num(loop(0), nan=2), "absorbed NaN"),
    ):
        with pytest.raises(fp.InputError, match=cause):
            fp.validate(leaky, positions, TIMES)


def test_the_commands_report_and_draw_the_exits(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "c.toml").write_text(LEAKY + "[particles]\ncount = 200\nstep = 0.02")
    assert main(["particles", "c.toml"]) == 0 and "Mean exit time" in capsys.readouterr().out
    assert (
        main(["validate", "c.toml", "--particles", "results/c-particles", "--level", "0.01"]) == 0
    )
    folder = tmp_path / "results/c-validate"
    assert fp.load(folder).summary() == json.loads((folder / "summary.json").read_text())
    assert (folder / "survival.png").exists()


def test_a_schedule_is_diagnosed(make_case):
    fields = {"potential": "(x - sin(2 * t))**2 / 2", "end_time": 2, "times": [0.5, 1, 1.5]}
    case = make_case(temperature="1 / (1 + t)", particles=fp.ParticleOptions(500, 0.1), **fields)
    assert fp.validate(case, level=0.01).consistent
    other = make_case(temperature="0.5 / (1 + t)", particles=case.particles, **fields)
    diagnosis = fp.validate(case, fp.simulate(other, estimates=False)).diagnosis
    assert diagnosis == {"cause": "temperature", "factor": pytest.approx(0.5, rel=0.1)}


def test_the_false_alarms_depend_little_on_the_luck_of_the_reference(make_case, monkeypatch):
    options = fp.ParticleOptions(step=0.1)
    case = make_case(
        temperature="1 / (1 + t)", potential="x**2 / 2", force=["sin(3 * t)"], particles=options
    )
    random, saved = np.random.default_rng(0), []
    x = random.normal(0, 0.5, (600, 50, 1))
    for t in np.arange(6) / 10:
        saved.append(x := random.normal(0.9 * x + 0.1 * np.sin(3 * t), np.sqrt(0.2 / (1 + t))))
    runs, shares, observed = np.stack(saved[1::2], axis=1), [], None
    for seed in range(12):
        monkeypatch.setattr(reference, "SEED", (seed,))
        expected = expect(case, (0.2, 0.4, 0.6), 50, 1, 1)
        if observed is None:
            observed = np.array([expected.features.of_particles(run[None]) for run in runs])
        deviations = (observed - expected.centre)[..., expected.smooth]
        scatter = expected.scatter[..., expected.smooth]
        shares.append(np.mean([p_value(each, scatter) <= 0.05 for each in deviations]))
    assert 0.03 < np.mean(shares) < 0.07 and np.std(shares) < 0.01


def test_a_density_that_circles_for_ever_gets_a_verdict_without_a_rate(make_case):
    ring, options = fp.Box([[-np.pi, np.pi]], periodic=True), fp.ParticleOptions(50, 0.1)
    case = make_case(
        temperature=0.3, interaction="-cos(x)", force=["1"], domain=ring, particles=options
    )
    verdict = fp.validate(case, level=0.01, workers=1)
    assert verdict.consistent and verdict.rate is None


def test_the_law_at_a_step_follows_its_recursion_under_every_drive(make_case):
    case = make_case(
        temperature="0.2 + t / 10",
        potential="(1 + t) * x**2 / 2",
        force=["8 * sin(2 * pi * t) - x"],
        times=[1],
        tolerance=1e-8,
    )
    mean, variance = 0.0, 0.25
    for t in np.arange(10) / 10:
        kept = 1 - 0.1 * (2 + t)
        mean, variance = (
            kept * mean + 0.8 * np.sin(2 * np.pi * t),
            kept**2 * variance + 0.04 + t / 50,
        )
    entry = fp.finite_step(case, 0.1).at[-1]
    assert [*entry["mean"], *entry["covariance"][0]] == pytest.approx([mean, variance], abs=1e-7)
    assert entry["free_energy"] is None


def test_a_mesh_gets_a_verdict_and_refuses_what_needs_a_box(make_case):
    fields = {"domain": annulus(absorbing=["inner"]), "end_time": 0.3, "times": [0.1, 0.2]}
    fields |= {"initial": fp.Density("(2 + x) * log(4 * (x**2 + y**2))**2")}
    case = make_case("xy", particles=fp.ParticleOptions(500, 0.01), **fields)
    result = fp.simulate(case, estimates=False)
    assert fp.validate(case, result, level=0.01).consistent
    with pytest.raises(fp.InputError, match=r"outside \[domain\] mesh"):
        fp.validate(case, 1.1 * result.positions, result.times)
    with pytest.raises(fp.InputError, match="can't take a meshed domain"):
        fp.finite_step(case, 0.01)
    with pytest.raises(fp.InputError, match="Leave out study"):
        fp.validate(case, study=True)

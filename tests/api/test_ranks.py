"""Two ranks give what one does: on a box, that is the box path's own answer."""

import subprocess
import sys

import pytest

import fp_solver as fp
from tests.api import on_ranks


def test_two_ranks_agree_with_one(tmp_path):
    subprocess.run(
        ["mpiexec", "-n", "2", sys.executable, on_ranks.__file__, tmp_path], check=True, timeout=500
    )
    for name in on_ranks.JOBS:
        alone, shared = on_ranks.run(name), fp.load(tmp_path / name)
        tolerance = alone.tolerance
        if isinstance(alone, fp.LsiResult):
            assert shared.eigenvalues == pytest.approx(alone.eigenvalues, rel=2 * tolerance)
            assert shared.lsi == pytest.approx(alone.lsi, rel=2 * tolerance)
            continue
        if isinstance(alone, fp.Result):
            pairs = [(alone.state(), shared.state())]
            for key in ("mass", "mean", "free_energy", "duality_gap"):
                assert shared.at[-1][key] == pytest.approx(alone.at[-1][key], abs=tolerance), name
        else:
            pairs = [
                (a.snapshot, b.snapshot) for a, b in zip(alone.states, shared.states, strict=True)
            ]
            assert shared.states[0].decay_rate == pytest.approx(
                alone.states[0].decay_rate, rel=1e-3
            )
        for one, other in pairs:
            gap = other.density(one.space.points) - one.values.clip(0)
            assert abs(gap) @ one.space.weights < tolerance, name

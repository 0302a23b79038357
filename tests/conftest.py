from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

import fp_solver as fp

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The tests already run in a process a core."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def cases():
    return Path(__file__).parents[1] / "cases"


@pytest.fixture(scope="session")
def mesh():
    """A bundled one, by its name."""

    def load(name, *absorbing):
        return fp.load_mesh(Path(__file__).parents[1] / "meshes" / f"{name}.msh", absorbing)

    return load


@pytest.fixture(scope="session")
def make_case():
    """A small problem, whose every field can be replaced."""

    def make(variables="x", **fields):
        initial = fp.Gaussian([0.0] * len(variables), 0.5)
        defaults = {"temperature": 0.5, "end_time": 1.0, "initial": initial}
        return fp.Case(variables=list(variables), **defaults | fields)

    return make


@pytest.fixture(scope="session")
def network_result(cases):
    return fp.solve(fp.load_case(cases / "tanh_network_1d.toml"))

"""Finite elements for the McKean–Vlasov Fokker–Planck equation, to a requested tolerance."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fp_solver.api.public import *  # noqa: F403

__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """Loads the solver on first use, so that `fp-solver --help` need not wait for it."""
    public = import_module("fp_solver.api.public")
    if name == "__all__" or name in public.__all__:
        return getattr(public, name)
    raise AttributeError(f"module 'fp_solver' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]

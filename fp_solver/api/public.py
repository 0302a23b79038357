"""Every public name. The package hands these out on first use."""

from fp_solver.api.run import plot, save, solve
from fp_solver.errors import InputError, ToleranceError
from fp_solver.evolution.result import Result
from fp_solver.io.case_file import load_case
from fp_solver.io.result_file import read_result as load
from fp_solver.model.case import Case, MeshOptions
from fp_solver.model.domain import Box
from fp_solver.model.initial import Density, Gaussian, Point, Samples
from fp_solver.model.losses import HuberLoss, LogisticLoss, Loss, SquaredLoss
from fp_solver.model.network import Network
from fp_solver.model.terms import EnergyTerm

__all__ = [
    "Box",
    "Case",
    "Density",
    "EnergyTerm",
    "Gaussian",
    "HuberLoss",
    "InputError",
    "LogisticLoss",
    "Loss",
    "MeshOptions",
    "Network",
    "Point",
    "Result",
    "Samples",
    "SquaredLoss",
    "ToleranceError",
    "load",
    "load_case",
    "plot",
    "save",
    "solve",
]

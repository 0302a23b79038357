"""Every public name. The package hands these out on first use."""

from fp_solver.analysis.diagram import BranchesResult
from fp_solver.analysis.sobolev import LsiResult
from fp_solver.analysis.states import StationaryState, SteadyResult
from fp_solver.api.analysis import lsi, steady
from fp_solver.api.branches import branches
from fp_solver.api.outputs import export, plot, save
from fp_solver.api.panels import (
    plot_branches,
    plot_current,
    plot_density,
    plot_eigenfunction,
    plot_exits,
    plot_gap,
    plot_histogram,
    plot_history,
    plot_predictor,
    plot_sweep,
    plot_verdict,
)
from fp_solver.api.particles import finite_step, simulate, validate
from fp_solver.api.resume import resume
from fp_solver.api.run import solve
from fp_solver.api.sweep import sweep
from fp_solver.errors import InputError, ToleranceError
from fp_solver.evolution.result import Result
from fp_solver.geometry.domain import MeshDomain
from fp_solver.io.case_file import load_case
from fp_solver.io.mesh_file import load_mesh
from fp_solver.io.result_file import read_result as load
from fp_solver.io.sweep_result import SweepResult
from fp_solver.io.table_file import load_table
from fp_solver.model.case import Case
from fp_solver.model.domain import Box
from fp_solver.model.initial import Density, Gaussian, Point, Samples
from fp_solver.model.losses import HuberLoss, LogisticLoss, Loss, SquaredLoss
from fp_solver.model.network import Network
from fp_solver.model.options import MeshOptions, ParticleOptions
from fp_solver.model.table import tabulated
from fp_solver.model.terms import EnergyTerm
from fp_solver.particles.result import ParticleResult
from fp_solver.validation.verdict import Verdict

__all__ = [
    "Box",
    "BranchesResult",
    "Case",
    "Density",
    "EnergyTerm",
    "Gaussian",
    "HuberLoss",
    "InputError",
    "LogisticLoss",
    "Loss",
    "LsiResult",
    "MeshDomain",
    "MeshOptions",
    "Network",
    "ParticleOptions",
    "ParticleResult",
    "Point",
    "Result",
    "Samples",
    "SquaredLoss",
    "StationaryState",
    "SteadyResult",
    "SweepResult",
    "ToleranceError",
    "Verdict",
    "branches",
    "export",
    "finite_step",
    "load",
    "load_case",
    "load_mesh",
    "load_table",
    "lsi",
    "plot",
    "plot_branches",
    "plot_current",
    "plot_density",
    "plot_eigenfunction",
    "plot_exits",
    "plot_gap",
    "plot_histogram",
    "plot_history",
    "plot_predictor",
    "plot_sweep",
    "plot_verdict",
    "resume",
    "save",
    "simulate",
    "solve",
    "steady",
    "sweep",
    "tabulated",
    "validate",
]

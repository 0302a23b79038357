"""The arguments of `fp-solver`."""

import argparse
from pathlib import Path
from typing import Any

from fp_solver import __version__


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fp-solver",
        description="Solves the McKean-Vlasov Fokker-Planck equation to a requested tolerance.",
        epilog="Exit status: 0 for success, 1 if the tolerance was not reached or validation "
        "failed, 2 for bad input.",
    )
    parser.add_argument("--version", action="version", version=f"fp-solver {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, purpose: str, default_out: str, group: Any = commands
    ) -> argparse.ArgumentParser:
        added = group.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )
        added.add_argument("--out", type=Path, metavar="DIR", help=f"default: {default_out}")
        return added

    def solver(
        name: str, purpose: str, out: str, source: str, group: Any = commands
    ) -> argparse.ArgumentParser:
        added = command(name, purpose, out, group)
        added.add_argument("path", type=Path, metavar="CASE", help=source)
        settable(added, "replace a value of the case, as in solve.tolerance=1e-9")
        return added

    def settable(added: argparse.ArgumentParser, purpose: str) -> None:
        added.add_argument(
            "--set",
            dest="settings",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help=f"{purpose}; may be repeated",
        )

    toml = "a TOML case file"
    run = solver("run", "evolve a case's density in time", "results/<case>", toml)
    run.add_argument("--animate", action="store_true", help="save more times, and draw a GIF")
    solver(
        "steady", "find the stationary states, and their stability", "results/<case>-steady", toml
    )
    lsi = solver(
        "lsi",
        "compute Poincare and log-Sobolev constants, with bounds and rates",
        "results/<case>-lsi",
        f"{toml}, or a CSV or NPZ table of a log-density",
    )
    _add_lsi_options(lsi)
    particles = solver("particles", "run noisy gradient descent", "results/<case>-particles", toml)
    validate = solver(
        "validate", "hold particles against the density", "results/<case>-validate", toml
    )
    _add_validate_options(validate)
    branches = solver(
        "branches",
        "follow the stationary states in one key, and locate transitions",
        "results/<case>-branches",
        toml,
    )
    _add_over(
        branches,
        "KEY=A:B",
        "temperature, weight_decay or parameters.NAME, over a:b, lin:a:b:n or log:a:b:n",
    )
    purpose = "run a command for each value of one key or two"
    sweep = commands.add_parser("sweep", help=purpose, description=f"{purpose.capitalize()}.")
    choices = sweep.add_subparsers(dest="swept", required=True, metavar="COMMAND")
    swept = {
        name: solver(name, f"sweep {name}", "results/<case>-sweep", toml, choices)
        for name in ("run", "steady", "lsi", "particles", "validate")
    }
    for each in swept.values():
        _add_over(each, "KEY=VALUES", "a,b,c, lin:a:b:n or log:a:b:n; once or twice")
    _add_lsi_options(swept["lsi"])
    _add_validate_options(swept["validate"])
    plot = command("plot", "draw a saved result's figures again", "the result's folder")
    plot.add_argument("path", type=Path, metavar="DIR", help="a result's folder")
    purpose = "finish a stopped run or sweep, or extend a finished run"
    resume = commands.add_parser("resume", help=purpose, description=f"{purpose.capitalize()}.")
    resume.add_argument("path", type=Path, metavar="DIR", help="a run's folder")
    settable(resume, "solve.end_time, solve.times or solve.tolerance")
    for parallel in (particles, validate, resume, *swept.values()):
        parallel.add_argument(
            "--workers", type=int, metavar="K", help="processes. Default: one a core"
        )
    for drawing in (plot, resume):
        drawing.add_argument(
            "--animate", action="store_true", help="also draw a GIF of the saved times"
        )

    export = command("export", "write a saved result's densities for ParaView", "DIR/paraview")
    export.add_argument("path", type=Path, metavar="DIR", help="a result's folder")

    example = command("example", "copy out a bundled case, or list them", "the current folder")
    example.add_argument("name", nargs="?", metavar="NAME")
    return parser


def _add_over(parser: argparse.ArgumentParser, form: str, purpose: str) -> None:
    parser.add_argument("--over", action="append", required=True, metavar=form, help=purpose)


def _add_lsi_options(lsi: argparse.ArgumentParser) -> None:
    lsi.add_argument(
        "--result",
        type=Path,
        metavar="DIR",
        help="a run of the case: adds its saved times and its rate",
    )
    lsi.add_argument(
        "--time",
        type=float,
        metavar="T",
        help="with --result: the constants of p_q at this saved time",
    )
    lsi.add_argument(
        "--along-run",
        action="store_true",
        help="run the case, and find the least constant on the way",
    )
    lsi.add_argument("--eigenvalues", type=int, default=4, metavar="N", help="how many: default 4")


def _add_validate_options(validate: argparse.ArgumentParser) -> None:
    validate.add_argument(
        "--particles",
        type=Path,
        metavar="FILE",
        help="NPZ, HDF5 or CSV. Default: run the case's own",
    )
    validate.add_argument(
        "--step", type=float, metavar="ETA", help="theirs, so that its bias is allowed for"
    )
    validate.add_argument(
        "--level", type=float, default=0.05, help="the share of false alarms: default 0.05"
    )
    validate.add_argument(
        "--observable", metavar="NAME", help="whose rate is fitted. Default: the clearest"
    )
    validate.add_argument(
        "--study", action="store_true", help="also fit the error against the count and the step"
    )

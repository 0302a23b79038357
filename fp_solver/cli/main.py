"""Runs a command, and gives its exit status."""

import io
import signal
import sys
from collections.abc import Sequence

from fp_solver.cli.arguments import make_parser
from fp_solver.cli.ranks import is_first, world
from fp_solver.errors import InputError, ToleranceError

DISTRIBUTED = ("run", "resume", "steady", "lsi", "sweep")


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the tables have Greek letters
        sys.stdout.reconfigure(errors="replace")
    if not is_first():
        sys.stdout = sys.stderr = io.StringIO()
    options = vars(make_parser().parse_args(arguments))
    command = options.pop("command")
    # A scheduler stops a job by SIGTERM.
    former = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        # Imported only now, so that --help is quick.
        from fp_solver.cli import commands
        from fp_solver.fem.team import Team

        with Team(world() if command in DISTRIBUTED else None).jointly():
            works = command in DISTRIBUTED or is_first()
            return (works and getattr(commands, command)(**options)) or 0
    except ToleranceError as error:
        swept = hasattr(error.result, "rows")  # whose points fail for other reasons too
        return _fail("tolerance not reached. " * (not swept) + str(error), 1)
    except (InputError, OSError) as error:
        return _fail(f"error: {error}", 2)
    except MemoryError:
        return _fail("error: The problem is too large for memory. Loosen solve.tolerance.", 2)
    except KeyboardInterrupt:
        return _fail(
            "interrupted." + " fp-solver resume goes on." * (command in ("run", "resume", "sweep")),
            130,
        )
    finally:
        signal.signal(signal.SIGTERM, former)


def _fail(message: str, status: int) -> int:
    print(f"fp-solver: {message}", file=sys.stderr)
    return status

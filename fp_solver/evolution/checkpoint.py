"""What a run needs to go on from the end of a step."""

from dataclasses import dataclass
from typing import Any

from fp_solver.evolution.track import Ledger
from fp_solver.fem.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Both tracks are kept, so that the error estimate goes on from where it was."""

    time: float
    length: float  # of the last step
    accuracy: float
    attempt: int  # the number of the pass, from 0
    snapshots: tuple[Snapshot, Snapshot]  # the scout's, then the richer one's
    ledgers: tuple[Ledger, Ledger]
    memory: dict[str, Any]  # the recorder's

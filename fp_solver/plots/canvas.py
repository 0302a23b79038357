"""The axes that a single panel is drawn on."""

from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes

from fp_solver.errors import InputError


@contextmanager
def canvas(ax: Axes | None) -> Iterator[Axes]:
    """The user's axes in the user's style, or else a new figure of pyplot's."""
    if ax is None:
        from matplotlib import pyplot  # the saved figures do without it

        _, ax = pyplot.subplots(layout="constrained")
    elif not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    # LaTeX would read users' names as code.
    with matplotlib.rc_context({"text.usetex": False}):
        yield ax
    for text in (ax.title, ax.xaxis.label, ax.yaxis.label):
        text.set_usetex(False)

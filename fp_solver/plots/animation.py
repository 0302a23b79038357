"""The density as a GIF, with a frame a saved time."""

from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from fp_solver.evolution.result import Result
from fp_solver.plots.density import both_at, draw_time, view_of

MOST_FRAMES = 120
SECONDS = 5


def write_animation(result: Result, path: Path) -> None:
    times = list(result.states)[:: -1 - (len(result.states) - 1) // MOST_FRAMES][::-1]
    view = view_of(part for time in times for part in both_at(result, time))
    frames = []
    for time in times:
        count = result.case.dimension
        # Fixed margins, so that the axes don't move from frame to frame.
        margins = {"left": 0.2 / count, "right": 1 - 0.2 / count, "bottom": 0.17, "wspace": 0.5}
        figure = Figure((3.4 * count + 0.3, 3))
        (row,) = figure.subplots(1, count, squeeze=False, gridspec_kw=margins)
        draw_time(result, time, row, view, key=True)
        pixels, size = FigureCanvasAgg(figure).print_to_buffer()
        frames.append(Image.frombytes("RGBA", size, pixels).convert("RGB"))
    durations = np.append(np.full(len(frames) - 1, max(1000 * SECONDS // len(frames), 40)), 1500)
    frames[0].save(
        path, save_all=True, append_images=frames[1:], duration=durations.tolist(), loop=0
    )

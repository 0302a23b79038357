"""The density as a GIF, with a frame a saved time."""

from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from fp_solver.evolution.result import Result
from fp_solver.fem.views import view_of
from fp_solver.plots.density import density_panels, draw_time, drawn_times

MOST_FRAMES = 120
SECONDS = 5


def write_animation(result: Result, path: Path) -> None:
    times, case = drawn_times(result), result.case
    times = times[:: -1 - (len(times) - 1) // MOST_FRAMES][::-1]
    columns = case.dimension - (case.dimension == 2 and not case.is_gradient_flow)
    view = view_of([*map(result.states.get, times), result.gibbs_pictures.get(times[-1])])
    frames = []
    for time in times:
        figure, (row,) = density_panels(result, 1, columns, 2.6)
        draw_time(result, time, row, view, key=True)
        pixels, size = FigureCanvasAgg(figure).print_to_buffer()
        frames.append(Image.frombytes("RGBA", size, pixels).convert("RGB"))
    durations = np.append(np.full(len(frames) - 1, max(1000 * SECONDS // len(frames), 40)), 1500)
    frames[0].save(
        path, save_all=True, append_images=frames[1:], duration=durations.tolist(), loop=0
    )

"""The one evenly fine mesh that the search for states runs on. Each rank holds all of it."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from fp_solver.analysis.bearings import potentials_lookout
from fp_solver.analysis.landscape import local_minima
from fp_solver.analysis.mesh_settling import MeshSettler
from fp_solver.analysis.settling import Lost, Settler
from fp_solver.analysis.trial import Trial
from fp_solver.errors import InputError
from fp_solver.fem.box import BoxSpace
from fp_solver.fem.coupling import Coupling
from fp_solver.fem.fitting import fit, pinned, plain_space
from fp_solver.fem.gibbs import normalised
from fp_solver.fem.patches import Patches
from fp_solver.fem.space import integral
from fp_solver.geometry.mesh import wall_frames
from fp_solver.model.arrays import Array, as_points, open_grid
from fp_solver.model.case import Case
from fp_solver.model.convexity import shortest_wave
from fp_solver.model.extents import clipped, hull
from fp_solver.model.motions import Motions, find_motions, rigid_motions
from fp_solver.model.terms import Interaction

ACCURACY = {1: 1e-8, 2: 1e-4, 3: 1e-3}  # on the search's mesh
LONGEST_AXIS = {1: 1150, 2: 130, 3: 42}
DEGREE = 12
FAINTEST_WAVE = 0.1  # the feedback on an even density, below which no state's wave can grow
MOST_WAVES = {1: 300, 2: 50, 3: 14}
MOST_WELLS, MOST_FAR_WELLS = 40, 6
MOST_POINTS = {1: 2000, 2: 30_000, 3: 80_000}  # on a meshed domain
TANGENT = 1e-5  # the most that a symmetry may cross the walls, for its speed


@dataclass(frozen=True, eq=False)
class Ground:
    blank: Trial
    bounds: Array
    wells: Array
    width: Array  # of a clump, along each variable


def box_ground(settler: Settler) -> tuple[Trial | None, Ground]:
    """With a first minimum, if one was found."""
    case, bounds, accuracy = settler.case, settler.bounds, ACCURACY[settler.case.dimension]
    settler.motions = motions_of(settler)
    make_room_for_waves(settler)
    try:
        first, _ = settler.adapt(settler.first(), accuracy, descend=True)
        bounds = hull(first.space.bounds.T, bounds.T) if settler.confined else first.space.bounds
    except Lost:
        first = None
    wells = _wells(case, bounds)
    reach = (
        np.ptp(first.space.points[first.density > 1e-5 * first.density.max()], axis=0) / 2
        if first
        else np.ptp(bounds, axis=1) / 4
    )
    bounds = case.box.region(hull(bounds.T, wells - reach, wells + reach))
    width = _peak_width(first) if first else np.ptp(bounds, axis=1) / 20
    digits = -np.log10(accuracy)
    wanted = np.ptp(bounds, axis=1) / width * (1.3 + 0.45 * digits)
    warmth = max(float(wanted.max()) / LONGEST_AXIS[case.dimension], 1.0)
    # A little under-resolution costs less than a search at another temperature.
    temperature = case.temperature * max(warmth / 1.6, 1.0) ** 2
    cells = np.ceil(wanted / warmth / (DEGREE + 1)).astype(int).clip(8 // case.dimension)
    space = plain_space(case.box, bounds, cells, DEGREE)
    space = pinned(space, settler.pins.inside(space.bounds))
    peak = np.array([1 / np.prod(2 * width)])
    variation = Coupling(case, accuracy).on(space, peak)
    blank = Trial(variation, temperature, np.zeros(space.size), settler.motions)
    return first, Ground(blank, bounds, wells, width)


def mesh_ground(settler: MeshSettler) -> tuple[Trial, Ground]:
    case, accuracy = settler.case, ACCURACY[settler.case.dimension]
    patches = settler.patches(accuracy)
    settler.motions = motions_of(settler)
    first, _ = settler.adapt(settler.first(), accuracy, descend=True)
    width, temperature = _peak_width(first), case.temperature
    widest = width.min() * patches.degree / (1 - 0.25 * np.log10(accuracy))
    while (wide := np.ptp(patches.cells.corners, axis=1).max(axis=1) > widest).any():
        if patches.size * (1 + wide.mean() * (2**case.dimension - 1)) > MOST_POINTS[case.dimension]:
            coarseness = np.ptp(patches.cells.corners, axis=1).max() / widest
            temperature *= max(coarseness / 1.6, 1.0) ** 2
            break
        patches, _ = patches.split(wide, np.empty((0, patches.size)))
    variation = Coupling(case, accuracy).on(patches, np.array([1 / np.prod(2 * width)]))
    blank = Trial(variation, temperature, np.zeros(patches.size), settler.motions)
    return first, Ground(blank, settler.bounds, _scattered_wells(patches, variation.fixed), width)


def motions_of(settler: Settler) -> Motions:
    if not isinstance(settler, MeshSettler):
        return find_motions(settler.case, settler.bounds)
    inside = settler.patches(ACCURACY[settler.case.dimension]).points
    return find_motions(settler.case, settler.bounds, _tangent_motions(settler), inside)


def _tangent_motions(settler: MeshSettler) -> Motions:
    """The rigid motions that carry the domain onto itself."""
    points, normals = wall_frames(settler.mesh)
    free, length = np.full(points.shape[1], True), np.ptp(settler.bounds, axis=1).max()
    every = rigid_motions(free, free, settler.bounds)
    crossing = np.vecdot(every.velocities(points), normals) / length / np.sqrt(len(points))
    mixtures, sizes, _ = np.linalg.svd(crossing, full_matrices=False)
    return every.mixed(mixtures[:, sizes < TANGENT].T)


def _scattered_wells(patches: Patches, heights: Array) -> Array:
    """The points that lie below all their neighbours, lowest first."""
    from scipy.spatial import KDTree  # slow to load

    points = patches.points
    around = heights[KDTree(points).query(points, min(len(points), 6**patches.dimension))[1]]
    wells = np.flatnonzero((heights <= around.min(axis=1)) & (np.ptp(around, axis=1) > 0))
    return points[wells[np.argsort(heights[wells])][: MOST_WELLS // 4]]


def make_room_for_waves(settler: Settler) -> None:
    """A kernel may make waves grow that are far shorter than anything in the state itself."""
    case = settler.case
    bounds = case.box.region(settler.bounds)
    kernels = [term.kernel for term in case.energy_terms if isinstance(term, Interaction)]
    for kernel, (k, span) in product(kernels, enumerate(bounds)):
        reach = np.ptp(span) * np.eye(case.dimension)[k]
        cells = int(1 / shortest_wave(kernel, reach, FAINTEST_WAVE * case.temperature))
        if cells > MOST_WAVES[case.dimension]:
            raise InputError(
                f"The interaction can make waves grow that are 1/{cells} of the region's width, "
                "and no mesh can hold that many. Widen the kernel, or raise the temperature."
            )
        settler.pins.found[k] = np.union1d(
            settler.pins.found[k], np.linspace(span[0], span[1], cells + 1)[1:-1]
        )


def compact(settler: Settler, trial: Trial) -> Trial:
    """On a mesh for itself alone."""
    wide = trial.space
    if not isinstance(wide, BoxSpace):
        return trial
    points = wide.points[trial.density > settler.accuracy * trial.density.max() / 100]
    margin = np.ptp(points, axis=0) / 20 + [axis.widths.min() / 4 for axis in wide.axes]
    bounds = clipped(hull(points - margin, points + margin), wide.bounds)

    def sample(space: BoxSpace) -> Array:
        heights = wide.resample(trial.heights, [axis.nodes for axis in space.axes]).ravel()
        return normalised(space, heights).snapshot.values

    first = pinned(plain_space(settler.case.box, bounds, [3] * len(bounds), 16), list(bounds))
    fitted = fit(
        sample, first, settler.accuracy, np.inf, settler.pins.inside(first.bounds), wide.size
    )
    field = wide.resample(trial.field, [axis.nodes for axis in fitted.space.axes]).ravel()
    variation = settler.coupling.on(fitted.space, trial.density, rough=True)
    return Trial(variation, trial.temperature, field, trial.motions)


def _peak_width(trial: Trial) -> Array:
    """Along each variable: σ for a Gaussian."""
    space = trial.space
    sharpness = integral(space, trial.density * np.array(list(space.gradient(trial.heights))) ** 2)
    return 1 / np.sqrt(sharpness + (40 / np.ptp(space.bounds, axis=1)) ** 2 / 10)


def _wells(case: Case, bounds: Array) -> Array:
    """Of the potentials, however high they lie, since attraction can hold all the mass in one."""
    lookout = potentials_lookout(case, case.temperature)
    axes = [np.linspace(low, high, {1: 2000, 2: 80, 3: 30}[case.dimension]) for low, high in bounds]
    points = as_points(open_grid(axes))
    heights = lookout.height(points).reshape([len(x) for x in axes])
    inside = points[local_minima(heights, case.box.periodic)]
    if np.ptp(heights) == 0:
        return bounds.mean(axis=1)[None]
    far = lookout.wells(bounds, inside[0], np.inf)
    far = far[np.argsort(np.linalg.norm(far - inside[0], axis=1))][:MOST_FAR_WELLS]
    return np.concatenate([inside, far])[:MOST_WELLS]

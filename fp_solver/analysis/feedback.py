"""How the energy answers a small change of a state."""

import numpy as np

from fp_solver.analysis.trial import Trial
from fp_solver.fem.flux import slopes_of
from fp_solver.fem.krylov import orthonormal
from fp_solver.model.arrays import Array

LEAST_MOTION = 1e-3  # a motion that changes the density less than this, relatively, fixes it
FAINT = 0.02  # feedback below this is left out of the modes
BLOCK = 8
MOST_MODES = 400


class Feedback:
    """The second variation of the energy, over that of the entropy. It is symmetric.

    It acts on δq = p f, held as the vector √(weights p) f. Where it is below −1, L curves down.
    """

    def __init__(self, trial: Trial) -> None:
        weights, self.team = trial.space.weights, trial.space.team
        self.root = np.sqrt(weights * trial.density)
        self._lift, self._temperature = self.root / weights, trial.temperature
        self._hessian = trial.variation.hessian(trial.density)
        self.symmetry_modes = _symmetry_modes(trial, self.root)
        self._neutral = np.vstack([self.root, self.symmetry_modes])

    def project(self, vectors: Array) -> Array:
        """Leaves out the change of mass, and motion along a symmetry."""
        return vectors - self.team.sum(vectors @ self._neutral.T) @ self._neutral

    def weigh(self, field: Array) -> Array:
        """The fall of p that adding a small `field` to g causes."""
        return self.project(field * self.root) / self._temperature

    def field(self, vectors: Array) -> Array:
        """The change of g_q."""
        return self._hessian(vectors * self._lift)

    def __call__(self, vectors: Array) -> Array:
        return self.weigh(self.field(vectors))

    def modes(self) -> tuple[Array, Array]:
        """Its eigenvalues that are not faint, ascending, and their vectors as rows."""
        random = np.random.default_rng(self.team.rank)
        basis = images = np.empty((0, len(self.root)))

        def extend(block: Array, least: float) -> bool:
            nonlocal basis, images
            block = orthonormal(block, basis, least, self.team)
            if len(block):
                basis, images = np.vstack([basis, block]), np.vstack([images, self(block)])
            return len(block) == BLOCK

        def probes() -> Array:
            return self(self.project(random.uniform(-1.7, 1.7, (BLOCK, len(self.root)))))

        while extend(probes(), FAINT) and len(basis) < MOST_MODES:
            pass
        # Those near −1 decide the stability, so they are sharpened.
        for _ in range(3):
            values, mixtures = np.linalg.eigh(self.team.sum(basis @ images.T))
            vectors = mixtures.T @ basis
            extend(mixtures[:, values < -0.5].T @ images, 1e-7)
        kept = abs(values) > FAINT
        return values[kept], vectors[kept]


def _symmetry_modes(trial: Trial, root: Array) -> Array:
    if not len(trial.motions):
        return np.empty((0, len(root)))
    slopes = np.array(slopes_of(trial.space, trial.heights)).T
    velocities = trial.motions.velocities(trial.space.points)
    modes = (velocities * slopes).sum(axis=-1) * root
    size = 1 + trial.space.team.norm(np.linalg.norm(velocities * slopes, axis=-1) * root).max()
    return orthonormal(modes, root[None], LEAST_MOTION * size, trial.space.team)

"""Minimises the entropy quotient I(ν‖p) / (2 KL(ν‖p)) from one start.

√ν = cos t √p + sin t u, with u a unit vector orthogonal to √p. In these terms the quotient is
smooth through ν = p, where it is the Rayleigh quotient of u.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from fp_solver.analysis.form import Operator
from fp_solver.model.arrays import Array

MEMORY = 12
MOST_STEPS = 600
LEAST_ANGLE = 1e-5


@dataclass(frozen=True, eq=False)
class Minimum:
    quotient: float
    divergence: float  # KL(ν‖p)
    vector: Array  # √ν
    error: float  # an estimate of how much further the quotient could fall, relatively


@dataclass(frozen=True, eq=False)
class Quotient:
    stiffness: Operator
    precondition: Operator
    root: Array
    log_masses: Array

    def entropy(self, angle: float, direction: Array) -> tuple[float, Array]:
        """KL(ν‖p), and its gradient in √ν."""
        change = np.sin(angle) * direction - 2 * np.sin(angle / 2) ** 2 * self.root
        vector = self.root + change
        masses = vector**2
        ratios = np.log(masses + 1e-300) - self.log_masses
        total = float(masses @ ratios)
        if total < 0.02:  # then the plain sum cancels, but these terms are each positive
            terms = masses * (ratios - 1) + self.root**2
            near = abs(change) < 0.3 * self.root
            excess = change[near] / self.root[near]
            ratios[near] = 2 * np.log1p(excess)
            terms[near] = masses[near] * ratios[near] - self.root[near] ** 2 * excess * (2 + excess)
            total = float(terms.sum())
        return total, 2 * vector * ratios

    def value(self, vector: Array) -> float:
        return float(np.exp(self._evaluate(self._point(vector))[0]))

    def relaxed(self, vector: Array) -> Array:
        """After a step of inverse iteration, if that lowers the quotient."""
        point = self._point(vector)
        smooth = np.cos(point[0]) * self.root + np.sin(point[0]) * self._unit(
            self.precondition(point[1:])
        )
        return min(vector, smooth, key=self.value)

    def minimise(self, start: Array, tolerance: float, goal: float = np.inf) -> Minimum:
        """By limited-memory BFGS. It gives up if it creeps too slowly to get down to `goal`."""
        point = self._point(start)
        level, gradient, energy, divergence = self._evaluate(point)
        memory: deque[tuple[Array, Array]] = deque(maxlen=MEMORY)
        falls: deque[float] = deque([np.inf], maxlen=4)
        for count in range(MOST_STEPS):
            step = -self._inverse_hessian(gradient, memory, energy)
            slope = float(gradient @ step)
            error = max(-slope, *falls) if memory else -10 * slope
            if error < tolerance or (count > 12 and level - 30 * max(falls) > np.log(goal)):
                break
            share = min(1.0, 0.5 / float(np.linalg.norm(step)))
            while share * -slope > 1e-15:
                trial = self._evaluate(point + share * step)
                if trial[0] < level + 1e-4 * share * slope:
                    break
                share *= 0.3
            else:
                error = -slope  # round-off hides any further fall
                break
            move, turn = share * step, trial[1] - gradient
            if move @ turn > 0:
                memory.append((move, turn))
            else:
                memory.clear()
            falls.append(level - trial[0])
            point, (level, gradient, energy, divergence) = point + move, trial
        vector = np.cos(point[0]) * self.root + np.sin(point[0]) * self._unit(point[1:])
        return Minimum(float(np.exp(level)), divergence, vector, error)

    def _unit(self, vector: Array) -> Array:
        across = vector - (vector @ self.root) * self.root
        return across / (np.linalg.norm(across) + 1e-300)

    def _point(self, vector: Array) -> Array:
        direction = self._unit(vector)
        return np.append(np.arctan2(vector @ direction, vector @ self.root), direction)

    def _evaluate(self, point: Array) -> tuple[float, Array, float, float]:
        """The quotient's logarithm and its gradient, the energy of u, and KL."""
        # Half a turn gives the same ν, and KL is accurate near t = 0 but not near π.
        angle = point[0] - np.pi * np.round(point[0] / np.pi)
        angle = float(np.copysign(max(abs(angle), LEAST_ANGLE), angle))
        direction, sine, cosine = self._unit(point[1:]), np.sin(angle), np.cos(angle)
        pull = self.stiffness(direction)
        energy = float(direction @ pull) + 1e-300
        divergence, push = self.entropy(angle, direction)
        gradient = np.empty(len(point))
        gradient[0] = (
            2 * cosine / sine
            - (cosine * (push @ direction) - sine * (push @ self.root)) / divergence
        )
        across = pull * (2 / energy) - push * (sine / divergence)
        across -= (across @ self.root) * self.root + (across @ direction) * direction
        gradient[1:] = across / (point[1:] @ direction)
        return float(np.log(2 * sine**2 * abs(energy) / divergence)), gradient, energy, divergence

    def _inverse_hessian(
        self, gradient: Array, memory: deque[tuple[Array, Array]], energy: float
    ) -> Array:
        step, weights = gradient.copy(), []
        for move, turn in reversed(memory):
            weights.append(move @ step / (move @ turn))
            step -= weights[-1] * turn
        step[1:] = self.precondition(step[1:]) * (energy / 2)
        step[1:] -= (step[1:] @ self.root) * self.root
        for (move, turn), weight in zip(memory, reversed(weights), strict=True):
            step += (weight - turn @ step / (move @ turn)) * move
        return step

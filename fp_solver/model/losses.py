"""Losses ℓ(z, y) of a prediction z against a target y."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from scipy.special import entr, expit

from fp_solver.errors import InputError, suggest
from fp_solver.model.arrays import Array, number


@runtime_checkable
class Loss(Protocol):
    """Both methods work element by element, and broadcast z against y.

    A loss may also have `conjugate(r, y)`, which is ℓ*(r) = sup_z (r z − ℓ(z, y)).
    """

    def value(self, z: Array, y: Array) -> Array: ...

    def derivative(self, z: Array, y: Array) -> Array:
        """∂ℓ/∂z."""
        ...


@dataclass(frozen=True)
class SquaredLoss:
    """½ (z − y)²."""

    def value(self, z: Array, y: Array) -> Array:
        return (z - y) ** 2 / 2

    def derivative(self, z: Array, y: Array) -> Array:
        return z - y

    def conjugate(self, r: Array, y: Array) -> Array:
        return r * (r / 2 + y)


@dataclass(frozen=True)
class LogisticLoss:
    """log(1 + exp(−yz)), with y = ±1."""

    def value(self, z: Array, y: Array) -> Array:
        return np.logaddexp(0, -y * z)

    def derivative(self, z: Array, y: Array) -> Array:
        return -y * expit(-y * z)

    def conjugate(self, r: Array, y: Array) -> Array:
        return -entr(-r * y) - entr(1 + r * y)


@dataclass(frozen=True)
class HuberLoss:
    """½ (z − y)² within `delta` of the target, and continued by its tangents beyond."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        number(self.delta, "network.huber_delta", positive=True)

    def value(self, z: Array, y: Array) -> Array:
        slope = self.derivative(z, y)
        return slope * (z - y - slope / 2)

    def derivative(self, z: Array, y: Array) -> Array:
        return np.clip(z - y, -self.delta, self.delta)

    def conjugate(self, r: Array, y: Array) -> Array:
        return np.where(abs(r) <= self.delta, r * (r / 2 + y), np.inf)


LOSSES: dict[str, type[Loss]] = {
    "squared": SquaredLoss,
    "logistic": LogisticLoss,
    "huber": HuberLoss,
}


def is_built_in(loss: Loss) -> bool:
    return type(loss) in LOSSES.values()


def make_loss(loss: str | Loss) -> Loss:
    if isinstance(loss, Loss) and not isinstance(loss, type):
        return loss
    if not isinstance(loss, str):
        raise InputError("network.loss must be a name, or an instance with value and derivative.")
    if loss.lower() not in LOSSES:
        raise InputError(f"network.loss '{loss}' is unknown. {suggest(loss, LOSSES)}")
    return LOSSES[loss.lower()]()


def conjugate(loss: Loss, z: Array, y: Array) -> Array:
    """ℓ* at the slope that ℓ has at z. For a loss without a formula, by Fenchel's equality."""
    slope = loss.derivative(z, y)
    if hasattr(loss, "conjugate"):
        return np.asarray(loss.conjugate(slope, y))
    return slope * z - loss.value(z, y)


def fit_targets(loss: Loss, targets: Array) -> Array:
    """The targets as the loss reads them: class labels 0 and 1 become −1 and 1."""
    if not isinstance(loss, LogisticLoss) or np.isin(targets, (-1, 1)).all():
        return targets
    if np.isin(targets, (0, 1)).all():
        return 2 * targets - 1
    found = ", ".join(f"{label:g}" for label in np.unique(targets)[:5])
    raise InputError(
        f"The logistic loss needs labels -1 and 1 (or 0 and 1), but the targets include {found}. "
        "Recode the labels, or choose the squared or huber loss."
    )

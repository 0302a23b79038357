"""The coordinates that a formula singles out, such as the 7 in exp(-((x - 7) / 1e-3)**2).

No sampling can be sure to hit a narrow or distant feature, but its formula says where it is.
"""

from collections.abc import Sequence
from itertools import islice, pairwise, product

import numpy as np

from fp_solver.model.arrays import Array
from fp_solver.model.formula import Formula
from fp_solver.model.operations import Operation


def find_landmarks(formula: Formula, variables: Sequence[str]) -> list[Array]:
    """For each variable, where the affine parts of the formula vanish."""
    planes = np.reshape(_affine_parts(formula, variables), (-1, len(variables) + 1))
    planes = planes[np.isfinite(planes).all(axis=1)]
    used = planes[:, :-1] != 0
    oblique = planes[used.sum(axis=1) > 1]
    # Neighbours in the text, as in (x + y - 2)**2 + (x - y)**2, meet at the feature's centre.
    groups = (oblique[i : i + len(variables)] for i in range(len(oblique)))
    crossings = [np.linalg.lstsq(group[:, :-1], -group[:, -1])[0] for group in groups]
    landmarks = []
    for k in range(len(variables)):
        aligned = planes[used[:, k] & (used.sum(axis=1) == 1)]
        roots = [*(-aligned[:, -1] / aligned[:, k]), *(point[k] for point in crossings)]
        landmarks.append(np.unique(np.add(roots, 0.0)))
    return landmarks


def landmark_points(landmarks: Sequence[Array], point: Array, most: int) -> Array:
    """Points whose coordinates are each a landmark or that of `point`, shaped (m, d)."""
    return np.array(list(islice(product(*map(np.union1d, point[:, None], landmarks)), most)))


def _affine_parts(formula: Formula, variables: Sequence[str]) -> list[Array]:
    """Runs the formula on (slopes, offset) rows, with None for what is not affine."""
    rows = np.eye(len(variables) + 1)
    symbols = dict(zip(variables, rows, strict=False))
    stack: list[Array | None] = []
    parts = []
    with np.errstate(all="ignore"):
        for step in formula.program:
            if not isinstance(step, Operation):
                stack.append(symbols.get(step) if isinstance(step, str) else step * rows[-1])
                continue
            known = [row for row in stack[-step.arity :] if row is not None]
            outcome = _combine(step, known) if len(known) == step.arity else None
            if outcome is None:
                parts += known
                if not step.smooth:
                    parts += [left - right for left, right in pairwise(known)]
            stack[-step.arity :] = [outcome]
    return parts


def _combine(step: Operation, operands: list[Array]) -> Array | None:
    constant = [not row[:-1].any() for row in operands]
    if all(constant):
        return np.append(operands[0][:-1], step.apply(*(row[-1] for row in operands)))
    if step.apply in (np.add, np.subtract, np.negative, np.positive):
        return step.apply(*operands)
    if step.apply in (np.multiply, np.divide) and constant[1]:
        return step.apply(operands[0], operands[1][-1])
    if step.apply is np.multiply and constant[0]:
        return operands[0][-1] * operands[1]
    return None

"""Seeded random measures, with their constants from an independent method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import special_ortho_group

import fp_solver as fp
from benchmarks import birth_death


@dataclass(frozen=True)
class Line:
    """A measure exp(−h) in one variable. `text` is h, with {x} for the variable."""

    family: str
    text: str
    span: tuple[float, float]  # which holds all that decides its constants
    walls: bool = False
    tail: float = np.inf  # h'' far away

    def height(self, x):
        return eval(self.text.format(x="x"), vars(np) | {"x": x})

    def case(self):
        domain = fp.Box([self.span]) if self.walls else None
        return fp.Case(
            variables=["x"], temperature=1, potential=self.text.format(x="x"), domain=domain
        )

    @cached_property
    def eigenvalues(self):
        return birth_death.eigenvalues(self.height, self.span)

    @cached_property
    def lsi(self):
        """The chain's own minimum, or its value for the package's extremiser if that is lower."""
        found = [self.eigenvalues[0], self.tail, birth_death.least_quotient(self.height, self.span)]
        if (result := fp.lsi(self.case())).lsi_attained:
            found.append(birth_death.quotient_of(result.extremiser, self.height, self.span))
        return min(found)


def _trimmed(family, text, reach, tail=np.inf):
    """The span reaches well above the highest barrier, and as far as a shelf could matter."""
    x = np.linspace(-reach, reach, 20001)
    heights = Line(family, text, (0, 1)).height(x)
    slopes = np.gradient(heights, x)
    flat = np.diff(np.sign(np.diff(slopes**2 / (1 + heights - heights.min())))) > 0
    inside = x[heights < max([heights.min(), *heights[1:-1][flat]]) + 90]
    return Line(family, text, (inside[0], inside[-1]), tail=tail)


def double_well(random, coldest=0.04):
    tilt, temperature = random.uniform(-0.35, 0.35), np.exp(random.uniform(np.log(coldest), 0))
    text = f"(({{x}})**4 / 4 - ({{x}})**2 / 2 + {tilt:.4f} * ({{x}})) / {temperature:.4f}"
    return _trimmed("double well", text, 8)


def polynomial(random):
    terms = [f"{random.normal(0, 1.5):.4f} * ({{x}})**{power}" for power in (1, 2, 3, 4)]
    return _trimmed(
        "polynomial", " + ".join(terms) + f" + {random.uniform(0.3, 1):.4f} * ({{x}})**6", 5
    )


def mixture(random):
    parts = [
        f"{random.normal(0, 2):.4f} - (({{x}}) - {random.uniform(-5, 5):.4f})**2 / 2"
        for _ in range(3)
    ]
    return _trimmed("mixture", "-logaddexp(logaddexp({}, {}), {})".format(*parts), 22, tail=1.0)


def ripples(random):
    size, wave, phase = random.uniform(0.2, 2.5), random.uniform(1, 6), random.uniform(0, 6)
    text = f"({{x}})**4 / 20 + {size:.4f} * cos({wave:.4f} * ({{x}}) + {phase:.4f})"
    return _trimmed("ripples", text, 9)


def neurons(random):
    rows = random.normal(0, (2, 1.5, 1), (3, 3))
    bends = (f"{a:.4f} * tanh({w:.4f} * ({{x}}) + {b:.4f})" for a, w, b in rows)
    return _trimmed("neurons", "({x})**2 / 2 + " + " + ".join(bends), 22, tail=1.0)


def walls(random):
    waves = (
        f"{random.normal(0, 3 / k):.4f} * sin({k} * ({{x}}) + {random.uniform(0, 6):.4f})"
        for k in (1, 2, 3)
    )
    return Line("walls", " + ".join(waves), (0.0, round(random.uniform(0.5, 7), 3)), walls=True)


FAMILIES = [double_well, polynomial, mixture, ripples, neurons, walls]


def line(seed):
    return FAMILIES[seed % len(FAMILIES)](np.random.default_rng(seed))


def rotated_product(factors, seed, **fields):
    """Its constants are the least factor's."""
    names = "xyz"[: len(factors)]
    frame = special_ortho_group.rvs(len(factors), random_state=seed)
    axes = [
        " + ".join(f"{float(c)!r} * {name}" for c, name in zip(row, names, strict=True))
        for row in frame
    ]
    potential = " + ".join(
        f"({factor.text.format(x=x)})" for factor, x in zip(factors, axes, strict=True)
    )
    return fp.Case(variables=list(names), temperature=1, potential=potential, **fields)

"""A case as nested tables, laid out as its file is, but with data in place of file names."""

from collections.abc import Mapping
from dataclasses import asdict
from numbers import Real
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.geometry.domain import MeshDomain
from fp_solver.model.case import Case
from fp_solver.model.domain import Box
from fp_solver.model.initial import Density, Gaussian, InitialLaw, Point, Samples
from fp_solver.model.losses import LOSSES, HuberLoss, make_loss
from fp_solver.model.network import Network
from fp_solver.model.options import MeshOptions, ParticleOptions

type Document = dict[str, Any]

PLAIN = (
    "variables",
    "temperature",
    "weight_decay",
    "potential",
    "interaction",
    "force",
    "parameters",
)
PLAIN_EXTRAS = ("observables", "terms", "name")
# Each way to start, and the keys that go with it.
STARTS = {
    "mean": ("std", "covariance"),
    "density": (),
    "point": (),
    "samples": (),
    "result": ("time",),
}


def case_from_document(document: Document) -> Case:
    fields = {key: document[key] for key in (*PLAIN, *PLAIN_EXTRAS) if key in document}
    fields |= document.get("solve", {})
    fields["mesh"] = MeshOptions(**document.get("mesh", {}))
    fields["particles"] = ParticleOptions(**document.get("particles", {}))
    if "network" in document:
        fields["network"] = _network(**document["network"])
    if "initial" in document:
        fields["initial"] = _initial(document["initial"])
    if domain := document.get("domain"):
        fields["domain"] = _domain(domain)
    return Case(**fields)


def document_from_case(case: Case) -> Document:
    document = {key: getattr(case, key) for key in (*PLAIN, *PLAIN_EXTRAS)}
    document["mesh"] = asdict(case.mesh)
    document["particles"] = asdict(case.particles)
    document["solve"] = {
        "end_time": max(case.saved_times, default=None),
        "times": case.saved_times,
        "tolerance": case.tolerance,
    }
    document["temperature"] = getattr(case.temperature, "source", case.temperature)
    if isinstance(mesh := case.domain, MeshDomain):
        parts = ("points", "cells", "boundaries", "kind")
        document["domain"] = {"mesh": {k: getattr(mesh, k) for k in parts} | {"ordering": "basix"}}
    elif case.domain is not None:
        document["domain"] = {"box": case.box.bounds, "periodic": case.box.periodic.tolist()}
    if case.exits:
        document["domain"]["absorbing"] = case.exits
    if (network := case.network) is not None:
        names = {kind: name for name, kind in LOSSES.items()}
        document["network"] = {
            "neuron": network.neuron,
            "inputs": dict(zip(network.columns, network.inputs.T, strict=True)),
            "targets": network.targets,
            "loss": names.get(type(network.loss), network.loss),
            "huber_delta": network.loss.delta if type(network.loss) is HuberLoss else None,
        }
    match case.initial:
        case Gaussian(mean=mean, covariance=covariance):
            document["initial"] = {"mean": mean.tolist(), "covariance": covariance.tolist()}
        case Density(density):
            document["initial"] = {"density": density}
        case Point(points=points):
            document["initial"] = {"point": points[0].tolist()}
        case Samples(points=points):
            document["initial"] = {"samples": points}
        case earlier if earlier is not None:
            document["initial"] = {"result": earlier}
    return document


def differing_key(one: Case, other: Case) -> str | None:
    """A key of the energy in which they differ. Python code can't be compared, and passes."""

    def differ(left: Any, right: Any) -> bool:
        if isinstance(left, Mapping) and isinstance(right, Mapping):
            return set(left) != set(right) or any(differ(left[key], right[key]) for key in left)
        plain = str | Real | Mapping | list | tuple | np.ndarray | None
        if not (isinstance(left, plain) and isinstance(right, plain)):
            return left is None or right is None
        return not np.array_equal(np.array(left, dtype=object), np.array(right, dtype=object))

    documents = [
        document_from_case(case) | {"terms": [term.name for term in case.terms]}
        for case in (one, other)
    ]
    keys = (*PLAIN, "network", "domain", "terms")
    return next((key for key in keys if differ(*(d.get(key) for d in documents))), None)


def _domain(table: Mapping[str, Any]) -> Box | MeshDomain:
    """A `mesh` is the arguments of a MeshDomain."""
    absorbing = table.get("absorbing", ())
    if "mesh" in table and not {"box", "periodic"} & set(table):
        return MeshDomain(**table["mesh"], absorbing=absorbing)
    if "mesh" in table or "box" not in table:
        raise InputError(
            "[domain] needs either box, with a pair of ends for each variable and an optional "
            "periodic, or mesh, with the name of a file."
        )
    return Box(table["box"], table.get("periodic", False), absorbing)


def _network(
    neuron: Any, inputs: Any, targets: Any, loss: Any = "squared", huber_delta: Any = None
) -> Network:
    loss = make_loss(loss)
    if huber_delta is not None and isinstance(loss, HuberLoss):
        loss = HuberLoss(huber_delta)
    elif huber_delta is not None:
        raise InputError('network.huber_delta needs loss = "huber". Set that, or remove it.')
    return Network(neuron, inputs, targets, loss)


def _initial(table: Mapping[str, Any]) -> InitialLaw:
    kinds = [kind for kind in STARTS if kind in table]
    if len(kinds) != 1 or not set(table) <= {kinds[0], *STARTS[kinds[0]]}:
        raise InputError(
            f"[initial] has {', '.join(table) or 'no keys'}, but needs exactly one of: mean with "
            "std or covariance, density, point, samples, or result with an optional time."
        )
    if "mean" in table:
        return Gaussian(**table)
    if "result" in table:
        return table["result"]
    makers: dict[str, Any] = {"density": Density, "point": Point, "samples": Samples}
    return makers[kinds[0]](table[kinds[0]])

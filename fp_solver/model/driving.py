"""What drives a problem from outside: a temperature, a potential or a force that varies in time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

import numpy as np

from fp_solver.errors import InputError
from fp_solver.model.arrays import Array, Coordinates, number
from fp_solver.model.formula import Formula
from fp_solver.model.functions import Function, call_user, make_function
from fp_solver.model.landmarks import find_landmarks

TIME = "t"
SAMPLES = 2001


class TemperatureSchedule(float):
    """λ(t). As a number it is the least over the run, which sets the finest scale."""

    source: str | Callable[[float], float]
    landmarks: Array
    _evaluate: Callable[[Array], Array]

    def at(self, times: Any) -> Array:
        times = np.asarray(times, dtype=float)
        values = np.broadcast_to(self._evaluate(times), times.shape)
        if (bad := ~((values > 0) & (values < np.inf))).any():
            raise InputError(
                f"temperature is {values[bad][0]:.6g} at t = {times[bad][0]:.6g}. It must be "
                "finite and above 0 from t = 0 to the end."
            )
        return values

    def __reduce__(self) -> tuple[Any, ...]:
        return _source_of, (self.source,)

    def __repr__(self) -> str:
        return repr(self.source)


def _source_of(source: Any) -> Any:
    """A case builds its schedule again, from the source."""
    return source


def make_temperature(source: Any, parameters: Mapping[str, float], end: float) -> float:
    source = source.source if isinstance(source, TemperatureSchedule) else source
    if isinstance(source, str):
        formula = Formula(source, [] if TIME in parameters else [TIME], parameters, "temperature")
        if not formula.symbols:
            return number(float(formula({})), "temperature", positive=True)
        landmarks = find_landmarks(formula, [TIME])[0]

        def evaluate(times: Array) -> Array:
            return formula({TIME: times})

    elif callable(source):
        landmarks = np.empty(0)

        def evaluate(times: Array) -> Array:
            values = [call_user(source, (), "temperature", time) for time in times.flat]
            return np.reshape(values, times.shape)

    else:
        number(source, "temperature", positive=True)
        return source

    def schedule(least: float) -> TemperatureSchedule:
        made = TemperatureSchedule(least)
        made.source, made.landmarks, made._evaluate = source, landmarks, evaluate
        return made

    times = np.append(np.linspace(0, end, SAMPLES), landmarks.clip(0, end))
    # What stands in for stored code can't be called, but knows its least value.
    return schedule(getattr(source, "least", None) or float(schedule(1).at(times).min()))


@dataclass(frozen=True, eq=False)
class Drive:
    """A function of θ that may depend on the time too."""

    function: Function  # if it does, the time is its last coordinate
    timed: bool

    def at(self, time: float) -> Function:
        if not self.timed:
            return self.function
        whole = self.function
        return Function(
            f"{whole.label} at t = {time:.6g}",
            lambda coordinates: whole.evaluate([*coordinates, np.array(time)]),
            whole.smooth,
            whole.landmarks[:-1],
            whole.source,
        )

    def raw(self, coordinates: Coordinates, times: Any) -> Array:
        """The `times` broadcast against the coordinates."""
        return self.function.raw([*coordinates, np.asarray(times)] if self.timed else coordinates)


def make_drive(
    source: Any, variables: Sequence[str], parameters: Mapping[str, float], label: str
) -> Drive:
    """A callable depends on the time if it needs a second argument."""
    if isinstance(source, str) and TIME not in (*variables, *parameters):
        function = make_function(source, [*variables, TIME], parameters, label)
        if TIME in function.source.symbols:
            return Drive(function, True)
    elif callable(source) and not isinstance(source, Function) and takes_time(source):

        def evaluate(coordinates: Coordinates) -> Array:
            *places, times = np.broadcast_arrays(*coordinates)
            points, values = np.stack(places, axis=-1), np.empty(times.shape)
            for time in np.unique(coordinates[-1]):
                now = points[times == time]
                values[times == time] = call_user(source, (len(now),), label, now, time)
            return values

        marks = [np.empty(0)] * (len(variables) + 1)
        return Drive(Function(label, evaluate, False, marks, source), True)
    return Drive(make_function(source, variables, parameters, label), False)


def takes_time(function: Callable[..., Any]) -> bool:
    try:
        arguments = signature(function).parameters.values()
    except (TypeError, ValueError):  # some built-in functions don't say
        return False
    positional = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    return sum(x.kind in positional and x.default is Parameter.empty for x in arguments) == 2


def make_force(
    source: Any, variables: Sequence[str], parameters: Mapping[str, float]
) -> tuple[Drive, ...]:
    """A drive a variable, or none if the force is plainly zero."""
    if source is None:
        return ()
    if callable(source):
        source = [_component(source, k, len(variables)) for k in range(len(variables))]
    if len(variables) == 1 and isinstance(source, str | int | float):
        source = [source]
    if not isinstance(source, list | tuple | np.ndarray) or len(source) != len(variables):
        raise InputError(
            f"force needs a list with one formula for each of {', '.join(variables)}, as in "
            f"force = {['0'] * len(variables)}."
        )
    drives = tuple(
        make_drive(part, variables, parameters, f"The force on {name}")
        for part, name in zip(source, variables, strict=True)
    )
    formulas = [drive.function.source for drive in drives]
    idle = all(isinstance(f, Formula) and not f.symbols and f({}) == 0 for f in formulas)
    return () if idle else drives


def _component(force: Callable[..., Array], place: int, dimension: int) -> Callable[..., Array]:
    def read(points: Array, *time: Array) -> Array:
        return call_user(force, (len(points), dimension), "force", points, *time)[:, place]

    return (lambda points, time: read(points, time)) if takes_time(force) else read

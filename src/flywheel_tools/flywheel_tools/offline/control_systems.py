"""Between our linear systems and those of python-control. Their signals have the names of a run's signals."""

import math
from collections.abc import Mapping

import control
import numpy as np

from flywheel_control.core.controller.linear_form import StateSpace
from flywheel_control.files.config import InputError
from flywheel_control.machine.scheduled_system import ScheduledSystem
from flywheel_control.machine.system_file import system_from_arrays
from flywheel_tools.signals.names import COMMAND, MEASURED


def as_plant(system: StateSpace) -> control.StateSpace:
    return _named(system, "plant", COMMAND, MEASURED)


def as_controller(system: StateSpace) -> control.StateSpace:
    return _named(system, "controller", MEASURED, COMMAND)


def _named(system: StateSpace, name: str, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> control.StateSpace:
    matrices, count = (system.a, system.b, system.c, system.d), len(system.d)
    return control.ss(*matrices, system.period, name=name, inputs=list(inputs[:count]), outputs=list(outputs[:count]))


def scheduled_controller(by_speed_rpm: Mapping[float, control.LTI], period: float) -> ScheduledSystem:
    """With the checks that a controller's file gets."""
    systems = [_sampled_controller(each, period) for each in by_speed_rpm.values()]
    if len(sizes := {(each.nstates, each.ninputs, each.noutputs) for each in systems}) != 1:
        raise InputError(
            f"expected a controller with the same numbers of states, inputs and outputs at each speed, "
            f"found {sorted(sizes) or 'no speed'}"
        )
    matrices = {name: np.array([getattr(each, name) for each in systems]) for name in "ABCD"}
    return system_from_arrays(matrices | {"dt": period, "speed_rpm": list(by_speed_rpm)})


def _sampled_controller(system: control.LTI, period: float) -> control.StateSpace:
    if not isinstance(system, control.StateSpace | control.TransferFunction):
        raise InputError(f"expected python-control's StateSpace or TransferFunction, found {type(system).__name__}")
    for labels, ours, others in ((system.input_labels, MEASURED, COMMAND), (system.output_labels, COMMAND, MEASURED)):
        if set(labels) & {*ours, *others} and labels != list(ours[: len(labels)]):
            raise InputError(f"expected a controller with {', '.join(ours[: len(labels)])}, found {', '.join(labels)}")
    try:
        system = control.ss(system)
    except (ValueError, control.ControlMIMONotImplemented) as error:
        raise InputError(f"the controller has no state-space form: {error}") from error
    if not system.nstates:  # a gain is the same at any period
        return system
    if system.isctime():
        raise InputError(
            "the controller is continuous. Discretise it first, as with control.c2d(system, rig.period, 'tustin')"
        )
    if system.dt is True or not math.isclose(system.dt, period, rel_tol=1e-6):
        raise InputError(f"expected a controller with dt = rig.period, which is {period:g} s, found dt = {system.dt}")
    return system

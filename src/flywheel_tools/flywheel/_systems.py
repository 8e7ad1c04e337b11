"""The loop's linear model, as python-control systems.

The controller includes its sign, i = C·x + D·d, so the loop closes with positive feedback:
`control.feedback(plant, controller, sign=1)`.
"""

import os
from collections.abc import Mapping
from pathlib import Path

import control

from flywheel._arguments import StrPath, check_rig, speed_of
from flywheel_control.design import own_controller
from flywheel_control.design.linear_loop import linear_controller, linear_plant
from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_control.machine.system_file import check_suffix, read_system, write_system
from flywheel_tools.analysis.rig_analysis import analyze
from flywheel_tools.offline.control_systems import as_controller, as_plant, scheduled_controller
from flywheel_tools.terminal.file_kinds import SYSTEM_FILE
from flywheel_tools.terminal.outputs import check_output, replacing


def plant(rig: Rig, *, speed_rpm: float) -> control.StateSpace:
    """The machine from the current commands (A) to the sensors' displacements (m), sampled at the rig's period.

    It has the amplifiers, the eddy currents, the negative stiffness, the sensors' lag and the link's one sample of
    delay. Its channels are upper x, upper y, lower x, lower y, and axial if the machine has that bearing.

    Args:
        rig: Any rig, even one for which no controller is found.
        speed_rpm: The rotor's speed, in r/min.
    """
    check_rig(rig)
    return as_plant(linear_plant(rig, speed_of(speed_rpm)))


def controller(rig: Rig, *, speed_rpm: float) -> control.StateSpace:
    """The controller's linear part, from the sensors' displacements (m) to the current commands (A).

    It includes its sign, so `control.feedback(plant, controller, sign=1)` closes the loop. It leaves out feedforward,
    the limits and the adaptation to unbalance.

    Args:
        rig: It gives its own controller if it has one. Otherwise it gives the designed one, on the rig's `gains` or
            else on the fallback gains.
        speed_rpm: The rotor's speed, in r/min.
    """
    check_rig(rig)
    return as_controller(linear_controller(rig, speed_of(speed_rpm)))


def with_controller(rig: Rig, system: control.LTI | Mapping[float, control.LTI] | StrPath | None) -> Rig:
    """A copy of a rig that runs your controller in place of the designed one, as with `--controller`.

    An unstable controller is accepted here, so that `analyze` can show it. `simulate` and `replay` refuse it.

    Args:
        rig: The machine. The copy has none of its `gains`.
        system: A discrete system with dt = `rig.period`, and with the signals, units and sign that `controller` gives.
            A continuous one is refused, since the way to discretise it is yours to choose. Or a dict of such systems
            by speed (r/min), whose matrices are interpolated, so that they need one state basis. Or a .npz or .mat
            file. None goes back to the designed controller.
    """
    check_rig(rig)
    if system is None:
        return rig.without_own_control
    if isinstance(system, str | os.PathLike):
        return own_controller.with_controller(rig.without_own_control, read_system(Path(system)))
    by_speed = system if isinstance(system, Mapping) else {0.0: system}
    return own_controller.with_controller(rig.without_own_control, scheduled_controller(by_speed, rig.period))


def save_controller(rig: Rig, path: StrPath) -> None:
    """Write a rig's controller as a file, which the commands take as `--controller`.

    Args:
        rig: Your own controller is written as you gave it. The designed one is written at the speeds that `analyze`
            uses, as by `flywheel analyze --export-controller`.
        path: A .npz or .mat file. One that exists is replaced only if it holds a system and nothing else.
    """
    check_rig(rig)
    check_suffix(Path(path))
    check_output(Path(path), "`path`", SYSTEM_FILE)
    if (system := rig.controller or (analysis := analyze(rig)).controller) is None:
        raise InputError(analysis.refusal)
    with replacing(Path(path)) as unfinished:
        write_system(unfinished, system)

"""Load or change a rig, look at its loop in python-control, simulate it, and take the signals away. It needs no ROS.

    import flywheel

    rig = flywheel.change_rig(flywheel.load_rig("reference"), {"rotor.mass_kg": 25})
    print(flywheel.simulate(rig, "bump").summary["peak_offset_um"])

A function that works on a rig takes it first, and its options by keyword. No function changes a rig: it returns a new
one. Every name of a number ends in its unit. Bad input raises `InputError`. docs/api.md is the manual.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flywheel._analysis import Analysis as Analysis
    from flywheel._analysis import analyze as analyze
    from flywheel._rigs import change_rig as change_rig
    from flywheel._rigs import load_rig as load_rig
    from flywheel._rigs import permitted_speed_rpm as permitted_speed_rpm
    from flywheel._rigs import save_rig as save_rig
    from flywheel._runs import Run as Run
    from flywheel._runs import bag_signals as bag_signals
    from flywheel._runs import replay as replay
    from flywheel._runs import simulate as simulate
    from flywheel._sweep import sweep as sweep
    from flywheel._systems import controller as controller
    from flywheel._systems import plant as plant
    from flywheel._systems import save_controller as save_controller
    from flywheel._systems import with_controller as with_controller
    from flywheel_control.files.config import InputError as InputError
    from flywheel_control.machine.rig import Rig as Rig
    from flywheel_tools.terminal.errors import RunError as RunError
else:
    # Numba, pandas and python-control take seconds to load, so each name is imported when it is first used.
    _MODULES = {
        **dict.fromkeys(("load_rig", "change_rig", "save_rig", "permitted_speed_rpm"), "flywheel._rigs"),
        **dict.fromkeys(("plant", "controller", "with_controller", "save_controller"), "flywheel._systems"),
        **dict.fromkeys(("analyze", "Analysis"), "flywheel._analysis"),
        **dict.fromkeys(("simulate", "replay", "Run", "bag_signals"), "flywheel._runs"),
        "sweep": "flywheel._sweep",
        "Rig": "flywheel_control.machine.rig",
        "InputError": "flywheel_control.files.config",
        "RunError": "flywheel_tools.terminal.errors",
    }
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'flywheel' has no attribute {name!r}")
        return getattr(importlib.import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return __all__

"""A rig with the user's own gains or controller, and the files through which the nodes get it."""

import atexit
import re
import shutil
import tempfile
from functools import partial
from pathlib import Path

from flywheel_bringup.graph import Parameters
from flywheel_bringup.shipped import find
from flywheel_control.design.linear_loop import peak_sensitivity
from flywheel_control.design.own_controller import with_controller
from flywheel_control.design.own_gains import gain_table, trimming
from flywheel_control.design.speed_limits import highest_stable_speed, speed_shortfall
from flywheel_control.files.config import InputError, save, validated
from flywheel_control.machine.axes import GAIN_NAMES
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.machine.sections import OwnGains
from flywheel_control.machine.system_file import read_system, write_system


def chosen_rig(rig_name: str, controller: Path | None = None, gains: str | None = None) -> Rig:
    """A shipped rig or a file, with `--controller` or `--gains`. Either takes the place of the file's gains."""
    rig = load_rig(find("rig", rig_name))
    if controller and gains:
        raise InputError("expected either a controller or gains: a controller of your own has no P and D")
    if controller:
        system = read_system(controller)
        try:
            return with_controller(rig.without_own_control, system)
        except InputError as error:
            raise InputError(f"{controller}: {error}") from None
    return rig.model_copy(update={"gains": _parse_gains(gains)}) if gains else rig


def check_control(rig: Rig) -> None:
    """Raises InputError unless the design, and the user's gains or controller, hold the rotor."""
    highest_stable_speed(rig)
    gain_table(rig)


def own_control_notices(rig: Rig, speeds: list[float]) -> list[str]:
    """What the user should know before running their gains or controller at these speeds (rad/s)."""
    notices = [f"Your gains were {trimmed}."] if (trimmed := trimming(rig, speeds)) else []
    if rig.controller and highest_stable_speed(rig) < highest_stable_speed(rig.without_own_control):
        notices.append(f"No spin permit {speed_shortfall(rig)}.")
    if rig.controller and (peak := max(map(partial(peak_sensitivity, rig), [0.0, *speeds]))) > rig.max_sensitivity:
        notices.append(f"Your controller's peak sensitivity is {peak:.3g}, above the rig's {rig.max_sensitivity:g}.")
    return notices


def _parse_gains(text: str) -> OwnGains:
    """Six numbers in the order of `fixed_gains`, or some by name."""
    parts = re.findall(r"[^\s,;]+", re.sub(r"\s*[=:]\s*", "=", text.strip("[] ")))
    pairs = [part.split("=") for part in parts]
    if [len(pair) for pair in pairs] == [1] * len(GAIN_NAMES):
        pairs = [[name, part] for name, part in zip(GAIN_NAMES, parts, strict=True)]
    if {len(pair) for pair in pairs} != {2} or len(dict(pairs)) < len(pairs):
        raise InputError(
            f"gains: expected six numbers ({', '.join(GAIN_NAMES)}), or some of them once by name, as in radial_p=2e6"
        )
    return validated(dict(pairs), OwnGains, "gains")


def files_for_nodes(rig: Rig, rig_name: str) -> tuple[Path, Parameters]:
    """The user's rig file where it says all, and otherwise copies that last as long as this process."""
    if rig == load_rig(rig_file := find("rig", rig_name)):
        return rig_file, {}
    folder = Path(tempfile.mkdtemp(prefix="flywheel-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder / "rig.yaml", save_for_nodes(rig, folder / "rig.yaml")


def save_for_nodes(rig: Rig, rig_file: Path) -> Parameters:
    """Copies, so that editing the user's files cannot reach a node that restarts. Gives bearing_controller's part."""
    save(rig_file, rig, "The rig of a running graph, as its launcher read it.")
    controller_copy(rig_file).unlink(missing_ok=True)
    if rig.controller is None:
        return {}
    write_system(controller_copy(rig_file), rig.controller)
    return {"controller": str(controller_copy(rig_file))}


def controller_copy(rig_file: Path) -> Path:
    return rig_file.with_suffix(".npz")

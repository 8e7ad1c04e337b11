"""`flywheel rig`: start a rig file, import its rotor, and say what one allows."""

import io
import json
import os
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path
from typing import Annotated, Any

import typer
from ruamel.yaml import YAML

from flywheel_bringup.graph import checked_models
from flywheel_bringup.own_control import own_control_notices
from flywheel_bringup.shipped import find
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.speed_limits import permitted_speed, speed_shortfall
from flywheel_control.files.config import InputError
from flywheel_control.inference.scheduler import GainScheduler
from flywheel_control.machine.axes import GAIN_NAMES, GROUPS
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.machine.sections import MOST_BENDING_MODES
from flywheel_control.units import RPM
from flywheel_tools.commands import options
from flywheel_tools.commissioning.outstanding import outstanding
from flywheel_tools.importing.reduction import Nodes, reduced
from flywheel_tools.importing.rig_update import DAMPING_RATIO, with_rotor
from flywheel_tools.importing.ross_file import read_ross
from flywheel_tools.reports.page import rows_as_text
from flywheel_tools.terminal.file_kinds import RIG_FILE
from flywheel_tools.terminal.outputs import check_output, head, replacing

SCENARIO_TILT_RATE = 1.1  # rad/s, the most in the shipped scenarios and the paper suite: the 20° ramp at 24 km/h

_MODES = 4
_HEADING = """\
# Put in your own machine's values; docs/files.md explains every key, and `flywheel rig` checks the file.
# Leave the `confirmed` keys to `flywheel commission`: with a wrong sign, what they switch on would throw the rotor.
"""


def _node_option(text: str) -> Any:
    return typer.Option(metavar="UPPER,LOWER", help=text)


def run(
    file: Annotated[str, typer.Argument(help="A rig file, or a shipped rig's name.")],
    like: Annotated[
        str | None, typer.Option(metavar="RIG", help="First write the file, as an uncommissioned copy of this rig.")
    ] = None,
    from_ross: Annotated[
        Path | None, options.file("First put in the rotor from this .mat file, which ROSS's Rotor.save_mat wrote.")
    ] = None,
    bearing_nodes: Annotated[str | None, _node_option("The radial bearings' nodes in ROSS, counted from 0.")] = None,
    sensor_nodes: Annotated[str | None, _node_option("The sensors' nodes, if they are not the bearings'.")] = None,
    modes: Annotated[
        int | None,
        typer.Option(min=0, max=MOST_BENDING_MODES, help="Bending modes to import.", show_default=str(_MODES)),
    ] = None,
    damping_ratio: Annotated[
        float | None,
        options.number("Of every imported mode.", min=1e-4, max=0.5, show_default=f"the file's, or {DAMPING_RATIO}"),
    ] = None,
    models: options.Models = None,
    as_json: options.Json = False,
) -> int:
    path = Path(file)
    if not from_ross:
        if any(each is not None for each in (bearing_nodes, sensor_nodes, modes, damping_ratio)):
            raise InputError("--bearing-nodes, --sensor-nodes, --modes and --damping-ratio need --from-ross")
        if like:
            _write(path, _copy(path, like))
        describe(str(path.absolute()) if like else file, models, as_json)
        return 0

    bearings = _nodes("--bearing-nodes", bearing_nodes)
    sensors = bearings if sensor_nodes is None else _nodes("--sensor-nodes", sensor_nodes)
    text = _copy(path, like) if like else _existing(path)
    values = reduced(read_ross(from_ross, bearings, sensors), bearings, sensors, _MODES if modes is None else modes)
    update = with_rotor(text, values, damping_ratio or (DAMPING_RATIO if like else None))  # not the other machine's
    if like or update.changes:
        _write(path, update.text)
    if not as_json:
        rows = {key: " → ".join(map(_shown, change)) for key, change in update.changes.items()}
        print(f"{path} has the rotor of {from_ross}, with its upper bearing at node {bearings[0]}.")
        print(rows_as_text(rows) or "  Nothing changed.", flush=True)
    changed = {key: {"old": old, "new": new} for key, (old, new) in update.changes.items()}
    try:
        describe(str(path.absolute()), models, as_json, changed=changed)
    except InputError as error:
        raise InputError(f"{path} is written, but its other values do not suit this rotor yet:\n{error}") from error
    return 0


def _nodes(option: str, text: str | None) -> Nodes:
    found = re.fullmatch(r"\s*(\d{1,9})\s*[, ]\s*(\d{1,9})\s*", text or "")
    if not found or int(found[1]) == int(found[2]):
        raise InputError(f"{option}: expected two different node numbers, the upper one's first, such as 12,2")
    return int(found[1]), int(found[2])


def _shown(value: Any) -> str:
    if isinstance(value, list) and isinstance(value[0], list):
        return f"a {len(value)}×{len(value)} matrix"
    return "none" if value is None else str(value)


def _write(file: Path, text: str) -> None:
    with replacing(file) as unfinished:
        unfinished.write_text(text, encoding="utf-8")


def _existing(file: Path) -> str:
    if not os.path.lexists(file):
        raise InputError(f"{file}: no such file; add --like RIG to start it from another rig's bearings and sensors")
    if file.is_file():
        load_rig(file)  # first, since it names the mistake
    check_output(file, "`flywheel rig FILE`", RIG_FILE)
    return file.read_text("utf-16" if head(file).startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")


def _copy(file: Path, like: str) -> str:
    """A copy of another rig's file, with its comments, in which nothing counts as commissioned.

    Its tilt rate is at least that of the shipped scenarios, so that the bearings hold them at any permitted speed.
    """
    if os.path.lexists(file):
        raise InputError(f"{file}: exists, and --like replaces nothing; choose another name")
    check_output(file, "`flywheel rig FILE`", RIG_FILE)
    original, yaml, text = find("rig", like), YAML(), io.StringIO()
    yaml.width = 4096  # a mode stays on its line
    yaml.indent(mapping=2, sequence=4, offset=2)
    rate = load_rig(original).motor.housing_tilt_rate_rad_s
    values = yaml.load(original)
    values.ca.comment = None  # the heading is about the other machine
    for section in (values, *(each for each in values.values() if isinstance(each, dict))):
        for key in list(section):
            if key.lower() == "name" and section is values:
                section[key] = file.stem
            elif key.lower().endswith("_confirmed"):
                section[key] = False
            elif key.lower() == "housing_tilt_rate_rad_s":
                section[key] = max(rate, SCENARIO_TILT_RATE)
    yaml.dump(values, text)
    return _HEADING + text.getvalue()


def describe(name: str, models: Path | None, as_json: bool, **also_in_json: Any) -> None:
    rig = load_rig(find("rig", name))
    notices = own_control_notices(rig, [0.0, permitted_speed(rig)])
    speed_rpm, fallback = round(permitted_speed(rig) / RPM), admissible_region(rig).fallback[0]
    scenario_speed_rpm = round(_scenario_speed(rig) / RPM)
    has_models = GainScheduler(checked_models(models)).mismatch(rig.without_own_control) is None
    if as_json:
        result = {
            "name": rig.name,
            "permitted_speed_rpm": speed_rpm,
            "scenario_speed_rpm": scenario_speed_rpm,
            "fallback_gains": dict(zip(GAIN_NAMES, fallback.ravel().tolist(), strict=True)),
            "outstanding": outstanding(rig),
            "has_models": has_models,
            "notices": notices,
        }
        print(json.dumps(result | also_in_json))
        return
    no_models = "are for another rig, so this one runs on fallback gains. Once it is commissioned, run `flywheel train`"
    why, rate = speed_shortfall(rig), rig.motor.housing_tilt_rate_rad_s
    too_gentle = (
        f"motor.housing_tilt_rate_rad_s is {rate:g}, and the shipped scenarios reach {SCENARIO_TILT_RATE:g} rad/s."
        f"\nThe bearings hold that up to {scenario_speed_rpm} r/min."
    )
    rows = {
        "Permitted speed": f"{speed_rpm} r/min" + (f"\nLess than its top speed: {why}." if why else ""),
        **({"Tilt rate": too_gentle} if rate < SCENARIO_TILT_RATE else {}),
        "Fallback gains": "; ".join(
            f"{group} P {p:.3g}, D {d:.3g}"
            for group, (p, d) in zip(GROUPS, fallback, strict=True)
            if rig.axial or group != "axial"
        ),
        **({"Your gains": "\n".join(notices) or "run as given, in place of the scheduler's"} if rig.gains else {}),
        "Commissioning": "\n".join(outstanding(rig)) or "complete",
        "Models": f"{models or 'the shipped ones'} {'fit this rig' if has_models else no_models}",
    }
    print(f"The loop has gains for the rig '{rig.name}'.", rows_as_text(rows), sep="\n")


def _scenario_speed(rig: Rig) -> float:
    """The highest permitted speed (rad/s) at which the bearings hold the shipped scenarios' tilt rate."""
    motor = rig.motor.model_copy(update={"housing_tilt_rate_rad_s": SCENARIO_TILT_RATE})
    return min(permitted_speed(rig), permitted_speed(rig.model_copy(update={"motor": motor})))

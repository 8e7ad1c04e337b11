"""`flywheel rig`: start a rig file, and say what one allows."""

import io
import json
import os
from pathlib import Path
from typing import Annotated

import typer
from ruamel.yaml import YAML

from flywheel_bringup.graph import checked_models
from flywheel_bringup.shipped import find
from flywheel_control.design.gain_region import admissible_region, voltage_shortfall
from flywheel_control.design.speed_limits import permitted_speed, speed_shortfall
from flywheel_control.files.config import InputError, read_yaml
from flywheel_control.inference.scheduler import GainScheduler
from flywheel_control.machine.axes import GROUPS
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.recording.message_fields import GAIN_FIELDS
from flywheel_control.units import RPM
from flywheel_tools.commands import options
from flywheel_tools.commissioning.outstanding import outstanding
from flywheel_tools.reports.page import rows_as_text
from flywheel_tools.terminal.outputs import Kind, check_output, replacing

SCENARIO_TILT_RATE = 1.1  # rad/s, the most in the shipped scenarios and the paper suite: the 20° ramp at 24 km/h

_HEADING = """\
# Put in your own machine's values; docs/files.md explains every key, and `flywheel rig` checks the file.
# Leave the `confirmed` keys to `flywheel commission`: with a wrong sign, what they switch on would throw the rotor.
"""


def _is_rig_file(path: Path) -> bool:
    """By its sections, so that one with a wrong value counts too."""
    try:
        values = read_yaml(path)
    except InputError:
        return False
    return isinstance(values, dict) and {"format_version", "rotor", "motor"} <= {str(key).lower() for key in values}


RIG_FILE = Kind("a rig file", _is_rig_file)


def run(
    file: Annotated[str, typer.Argument(help="A rig file, or a shipped rig's name.")],
    like: Annotated[
        str | None, typer.Option(metavar="RIG", help="First write the file, as an uncommissioned copy of this rig.")
    ] = None,
    models: options.Models = None,
    as_json: options.Json = False,
) -> int:
    if like:
        _start(Path(file), like)
    describe(str(Path(file).absolute()) if like else file, models, as_json)
    return 0


def _start(file: Path, like: str) -> None:
    """A copy of another rig's file, with its comments, in which nothing counts as commissioned.

    Its tilt rate is at least that of the shipped scenarios, so that the bearings hold them at any permitted speed.
    """
    if os.path.lexists(file):
        raise InputError(f"{file}: exists, and --like replaces nothing; choose another name")
    check_output(file, "`flywheel rig FILE`", RIG_FILE)
    original, yaml, text = find("rig", like), YAML(), io.StringIO()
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
    with replacing(file) as unfinished:
        unfinished.write_text(_HEADING + text.getvalue(), encoding="utf-8")


def describe(name: str, models: Path | None, as_json: bool) -> None:
    rig = load_rig(find("rig", name))
    speed_rpm, fallback = round(permitted_speed(rig) / RPM), admissible_region(rig).fallback[0]
    scenario_speed_rpm = round(_scenario_speed(rig) / RPM)
    has_models = GainScheduler(checked_models(models)).mismatch(rig) is None
    if as_json:
        result = {
            "name": rig.name,
            "permitted_speed_rpm": speed_rpm,
            "scenario_speed_rpm": scenario_speed_rpm,
            "fallback_gains": dict(zip(GAIN_FIELDS, fallback.ravel().tolist(), strict=True)),
            "outstanding": outstanding(rig),
            "has_models": has_models,
        }
        print(json.dumps(result))
        return
    no_models = "are for another rig, so this one runs on fallback gains. Once it is commissioned, run `flywheel train`"
    why, rate = voltage_shortfall(rig, permitted_speed(rig)) or speed_shortfall(rig), rig.motor.housing_tilt_rate_rad_s
    too_gentle = (
        f"motor.housing_tilt_rate_rad_s is {rate:g}, and the shipped scenarios reach {SCENARIO_TILT_RATE:g} rad/s."
        f"\nThe bearings hold that up to {scenario_speed_rpm} r/min."
    )
    rows = {
        "Permitted speed": f"{speed_rpm} r/min" + (f"\nLess than its top speed: {why}." if why else ""),
        **({"Tilt rate": too_gentle} if rate < SCENARIO_TILT_RATE else {}),
        "Fallback gains": "; ".join(
            f"{group} P {p:.3g}, D {d:.3g}" for group, (p, d) in zip(GROUPS, fallback, strict=True)
        ),
        "Commissioning": "\n".join(outstanding(rig)) or "complete",
        "Models": f"{models or 'the shipped ones'} {'fit this rig' if has_models else no_models}",
    }
    print(f"The loop has gains for the rig '{rig.name}'.", rows_as_text(rows), sep="\n")


def _scenario_speed(rig: Rig) -> float:
    """The highest permitted speed (rad/s) at which the bearings hold the shipped scenarios' tilt rate."""
    motor = rig.motor.model_copy(update={"housing_tilt_rate_rad_s": SCENARIO_TILT_RATE})
    return min(permitted_speed(rig), permitted_speed(rig.model_copy(update={"motor": motor})))

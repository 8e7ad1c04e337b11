"""`flywheel rig`: start a rig file, and say what one allows."""

import io
import json
from pathlib import Path

from ruamel.yaml import YAML

from flywheel_bringup.graph import checked_models
from flywheel_bringup.shipped import find
from flywheel_control.config import InputError
from flywheel_control.gain_set import checked_gain_set
from flywheel_control.message_fields import GAIN_FIELDS
from flywheel_control.rig import GROUPS, load_rig
from flywheel_control.scheduler import GainScheduler
from flywheel_control.speed_limits import permitted_speed, speed_shortfall
from flywheel_control.units import RPM
from flywheel_tools.commissioning.outstanding import outstanding
from flywheel_tools.report import rows_as_text

_HEADING = """\
# Put in your own machine's values; docs/files.md explains every key, and `flywheel rig` checks the file.
# Leave the `confirmed` keys to `flywheel commission`: with a wrong sign, what they switch on would throw the rotor.
"""


def start(file: Path, like: str) -> None:
    """A copy of another rig's file, with its comments, in which nothing counts as commissioned."""
    original, yaml, text = find("rig", like), YAML(), io.StringIO()
    load_rig(original)
    values = yaml.load(original)
    values.ca.comment = None  # the heading is about the other machine
    for section in (values, *(each for each in values.values() if isinstance(each, dict))):
        for key in section:
            if key.lower() == "name" and section is values:
                section[key] = file.stem
            elif key.lower().endswith("_confirmed"):
                section[key] = False
    yaml.dump(values, text)
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(_HEADING + text.getvalue())
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from error


def describe(name: str, models: Path | None, as_json: bool) -> int:
    rig = load_rig(find("rig", name))
    speed_rpm, fallback = round(permitted_speed(rig) / RPM), checked_gain_set(rig).fallback[0]
    has_models = GainScheduler(checked_models(models)).mismatch(rig) is None
    if as_json:
        result = {
            "name": rig.name,
            "permitted_speed_rpm": speed_rpm,
            "fallback_gains": dict(zip(GAIN_FIELDS, fallback.ravel().tolist(), strict=True)),
            "outstanding": outstanding(rig),
            "has_models": has_models,
        }
        print(json.dumps(result))
        return 0
    no_models = "are for another rig, so this one runs on fallback gains. Once it is commissioned, run `flywheel train`"
    rows = {
        "Permitted speed": f"{speed_rpm} r/min"
        + (f"\nLess than its top speed: {why}." if (why := speed_shortfall(rig)) else ""),
        "Fallback gains": "; ".join(
            f"{group} P {p:.3g}, D {d:.3g}" for group, (p, d) in zip(GROUPS, fallback, strict=True)
        ),
        "Commissioning": "\n".join(outstanding(rig)) or "complete",
        "Models": f"{models or 'the shipped ones'} {'fit this rig' if has_models else no_models}",
    }
    print(f"The loop has gains for the rig '{rig.name}'.", rows_as_text(rows), sep="\n")
    return 0

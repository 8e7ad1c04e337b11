"""The channels that commissioning tests."""

from flywheel_control.machine.axes import CHANNELS
from flywheel_control.machine.rig import Rig


def channels(rig: Rig) -> tuple[str, ...]:
    """The names of those that the machine has, in the link's order."""
    return CHANNELS[: rig.channel_count]

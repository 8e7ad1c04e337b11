"""The channels that commissioning tests."""

from flywheel_control.machine.axes import CHANNELS, RADIAL_CHANNEL_COUNT
from flywheel_control.machine.rig import Rig


def channels(rig: Rig) -> tuple[str, ...]:
    """The names of those that the machine has, in the link's order."""
    return CHANNELS if rig.axial else CHANNELS[:RADIAL_CHANNEL_COUNT]

"""What the loop does without, for want of commissioning."""

from flywheel_control.machine.rig import Rig


def outstanding(rig: Rig) -> list[str]:
    sources = {"the housing sensors": rig.housing_sensors, "the vehicle IMU": rig.imu}
    unconfirmed = " or ".join(name for name, sensors in sources.items() if sensors and not sensors.axes_confirmed)
    lacks = []
    if not rig.motor.direction_confirmed:
        speed = f"above the landing speed of {rig.motor.landing_speed_rpm:g} r/min"
        lacks.append(f"No cross-feedback, which high speeds need, until `flywheel commission` has run {speed}.")
    if unconfirmed:
        lacks.append(f"No feedforward from {unconfirmed} until `flywheel commission --nudge` has confirmed the axes.")
    return lacks

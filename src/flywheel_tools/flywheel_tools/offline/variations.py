"""Machines that differ from their rig file."""

from collections.abc import Sequence

from flywheel_control.machine.bearing import Bearing
from flywheel_control.machine.rig import Rig
from flywheel_control.machine.sections import BendingMode, Housing, Mount


def scaled_bearing(bearing: Bearing, kx: float, ki: float, eddy: float = 1.0) -> Bearing:
    """Factors on its force per displacement, its force per current and its eddy bandwidth."""
    forces = {"force_per_displacement_n_per_m": bearing.kx * kx, "force_per_current_n_per_a": bearing.ki * ki}
    lag = {"eddy_bandwidth_hz": bearing.eddy_bandwidth_hz * eddy}
    return bearing.model_copy(update={**forces, **lag, "magnetic_circuit": None})


def scaled_bearings(rig: Rig, radial: Sequence[float], axial: Sequence[float]) -> dict[str, Bearing]:
    return {
        name: scaled_bearing(each, *(axial if name == "axial" else radial)) for name, each in rig.named_bearings.items()
    }


def off_file(rig: Rig, mass: float, radial: tuple[float, float], axial: tuple[float, float]) -> Rig:
    """Factors on the mass, with its inertias, and on each bearing's force per displacement and per current."""

    names = ("mass_kg", "polar_inertia_kg_m2", "transverse_inertia_kg_m2")
    rotor = rig.rotor.model_copy(update={name: getattr(rig.rotor, name) * mass for name in names})
    return rig.model_copy(update={"rotor": rotor, **scaled_bearings(rig, radial, axial)})


def on_mount(rig: Rig, mass_ratio: float, damping_ratio: float = 0.05) -> Rig:
    """In a housing of that many times the rotor's mass and inertia, or more, on a 500 Hz mount."""
    mass, reach = round(mass_ratio * rig.rotor.mass_kg, 6), 0.625 * (rig.rotor.upper_plane_m - rig.rotor.lower_plane_m)
    inertia = round(max(mass * reach**2, mass_ratio * rig.rotor.transverse_inertia_kg_m2), 9)
    mount = Mount(frequency_hz=500, damping_ratio=damping_ratio)
    housing = Housing(
        mass_kg=mass, transverse_inertia_kg_m2=inertia, radial_mount=mount, axial_mount=mount, tilt_mount=mount
    )
    return rig.model_copy(update={"housing": housing})


def flexible(rig: Rig, mass_ratio: float) -> Rig:
    """On that mount, with a bending mode at 900 Hz, sensors outboard of the bearings, and 5 µm of runout."""
    mode = BendingMode(frequency_hz=900, damping_ratio=0.01, shape_at_bearings=(0.9, 0.7), shape_at_sensors=(1.3, 1.1))
    sensor = {
        "upper_plane_m": round(1.2 * rig.rotor.upper_plane_m, 6),
        "lower_plane_m": round(1.2 * rig.rotor.lower_plane_m, 6),
        "runout_m": (5e-6, 1e-6, 0.5e-6),
    }
    changes = {
        "notches": None,  # so that the mode gets its own
        "rotor": rig.rotor.model_copy(update={"bending_modes": (mode,)}),
        "displacement_sensor": rig.displacement_sensor.model_copy(update=sensor),
    }
    return on_mount(rig, mass_ratio).model_copy(update=changes)

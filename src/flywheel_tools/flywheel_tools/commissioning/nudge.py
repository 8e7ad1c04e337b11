"""Confirms the motion sensors' axes, by comparing them with what the bearings feel while someone nudges the housing."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import butter, sosfiltfilt

from flywheel_bringup.notices import say
from flywheel_control.core.feedforward.source import LEAST_GAIN, MOST_GAIN
from flywheel_control.core.supervisor import State
from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.link.frames import HOUSING_MOTION_VALID
from flywheel_control.machine.axes import AXIS_COUNT, TILT_X, TRANSLATION_COUNT, Z
from flywheel_control.machine.mounting import body_from_sensor, direction_name
from flywheel_control.machine.rig import SOFT_MOUNT_HZ, Rig
from flywheel_control.records import Array
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_tools.commissioning.running_loop import poll
from flywheel_tools.offline.targets import tilt_moments
from flywheel_tools.terminal.errors import RunError

# Along and about the vehicle's axes.
_PUSHES = ("Push the housing forward and back", "Push it left and right", "Bounce it up and down")
_ROCKINGS = ("Rock it from side to side", "Rock it nose up and nose down", "Twist it to and fro about the vertical")
_BAND = butter(2, (0.7, 6), "bandpass", fs=1 / IMU_PERIOD, output="sos")  # Hz, what a hand can do
_ENOUGH = np.array([0.3, 0.3, 0.3, 4, 4])  # the integral of the squared acceleration, along or about each axis
_LONGEST_STEP = 120.0  # s
_LEAST_ROWS = 200
_FRESH = 0.15  # s. A busy computer makes the stamps of a serial IMU look older than its samples are.
_LARGEST_SKEW = 0.3  # of the gain: about 17°
_UNEXCITED = 0.05  # of the largest motion
_LEAST_EXPLAINED = 0.7  # of the load's variance


@dataclass(frozen=True)
class Recording:
    """Means over each IMU period. A sensor's are NaN where it was silent."""

    load: Array  # [row, axis], as an acceleration
    housing: Array  # [row, 6]
    imu: Array
    speed: Array  # rad/s

    @classmethod
    def of(cls, rows: Array) -> "Recording":
        return cls(rows[:, :5], rows[:, 5:11], rows[:, 11:17], rows[:, 17])


def prompts(rig: Rig) -> dict[int, str]:
    """For each of the machine's axes that the bearings feel."""
    in_vehicle = np.abs(rig.machine_from_body[:AXIS_COUNT]).argmax(axis=1)
    return {axis: (_PUSHES + _ROCKINGS)[in_vehicle[axis]] for axis in range(AXIS_COUNT) if rig.axial or axis != Z}


def moves_with_vehicle(rig: Rig) -> bool:
    """Whether the housing does, so that the bearings feel what a vehicle IMU reads."""
    return all(mount.frequency_hz >= SOFT_MOUNT_HZ for mount in rig.mounts if mount)


def guide(rig: Rig, memory: LoopMemory) -> Recording:
    """Ask for each motion in turn, until the bearings have felt enough of it."""
    rows, arriving = np.zeros((0, 18)), poll(memory, 0.25)
    memory.new_samples()
    for step, (axis, prompt) in enumerate(steps := prompts(rig).items()):
        say(f"{step + 1} of {len(steps)}: {prompt}, gently, two or three times a second.")
        first = len(rows)
        while len(rows) - first < _LEAST_ROWS or IMU_PERIOD * (_in_band(rows[first:, axis]) ** 2).sum() < _ENOUGH[axis]:
            if len(samples := next(arriving)):
                rows = np.vstack([rows, period_means(rig, samples)])
                if samples["state"][-1] != State.LEVITATING:
                    raise RunError("the rotor is no longer levitating")
            if (len(rows) - first) * IMU_PERIOD > _LONGEST_STEP:
                raise RunError(f"the bearings felt too little of that motion in {_LONGEST_STEP:g} s; nudge harder")
    return Recording.of(rows)


def period_means(rig: Rig, samples: Array) -> Array:
    samples = samples[~samples["held"]]
    frames = samples["frame"]
    kx, ki = rig.kx, rig.ki
    with np.errstate(invalid="ignore"):  # frames may hold anything
        forces = kx * (frames["displacement"] - rig.displacement_sensor.centre_m) + ki * frames["current"]
        housing = np.hstack([frames["specific_force"], frames["angular_rate"]]).astype(float)
        housing[frames["flag_bits"] & HOUSING_MOTION_VALID == 0] = np.nan
        imu = np.where(samples["imu_age"][:, None] < _FRESH, samples["imu"], np.nan)
        speed = np.copysign(samples["speed"], frames["speed"])
        columns = np.column_stack([forces @ rig.channels_from_axes / rig.inertias, housing, imu, speed])
    block = round(IMU_PERIOD / rig.period)
    means = columns[: len(columns) // block * block].reshape(-1, block, columns.shape[1]).mean(axis=1)
    usable = np.isfinite(means[:, :AXIS_COUNT]).all(axis=1)
    if len(means) > 10 and not usable.any():
        raise RunError("the frames' measured currents are not finite, and this check needs them")
    return means[usable]


def _in_band(values: Array) -> Array:
    """The ends are mirrored. An odd extension would turn a noisy last row into a step, and so into a nudge."""
    return sosfiltfilt(_BAND, values, axis=0, padtype="even", padlen=min(len(values) - 1, _LEAST_ROWS))


def has_data(motion: Array) -> bool:
    return bool(np.isfinite(motion).all(axis=1).mean() > 0.5)


def axes_problem(rig: Rig, recording: Recording, motion: Array, axes: str | None) -> str | None:
    """What is wrong with a sensor, if anything. `axes` is a vehicle IMU's mounting, and None for the link's sensors."""
    if axes:
        motion = motion @ rig.machine_from_body.T
    rows, present = np.arange(len(motion)), np.isfinite(motion).all(axis=1)
    motion = np.column_stack([np.interp(rows, rows[present], column[present]) for column in motion.T])
    tilting = tilt_moments(rig, motion, IMU_PERIOD, recording.speed[:, None]) / rig.rotor.transverse_inertia_kg_m2

    for name, sensed, felt in (
        ("acceleration", motion[:, :3], recording.load[:, : TRANSLATION_COUNT if rig.axial else Z]),
        ("angular rate", tilting, recording.load[:, TILT_X:]),
    ):
        sensed, felt = _in_band(sensed), _in_band(felt)
        # With no axial bearing nobody is asked to push along the shaft, and that direction may hold only noise.
        fit = np.linalg.lstsq(sensed, felt, rcond=_UNEXCITED if sensed.shape != felt.shape else None)[0].T
        gains = np.linalg.norm(fit, axis=1)
        if not ((felt - sensed @ fit.T).var(axis=0) < (1 - _LEAST_EXPLAINED) * felt.var(axis=0)).all():
            return f"the {name} does not follow what the bearings feel"
        if np.abs(fit / gains[:, None] - np.eye(*fit.shape)).max() > _LARGEST_SKEW:
            return f"the {name} has its axes turned" + _remedy(rig, fit / gains[:, None], axes)
        if not ((gains > LEAST_GAIN) & (gains < MOST_GAIN)).all():
            worst = gains[np.abs(np.log(gains)).argmax()]
            return f"the {name} reads {1 / worst:.3g} times what the bearings feel; check its units, and the rig's mass"
    return None


def _remedy(rig: Rig, turn: Array, axes: str | None) -> str:
    if turn.shape[1] < 3:
        return " against the acceleration's, or a sign reversed"
    if len(turn) < 3:
        turn = np.vstack([turn, np.cross(*turn)])
    to_machine = rig.machine_from_body[:3, :3]
    pointing = to_machine.T @ (turn @ to_machine @ body_from_sensor(axes)[:3, :3] if axes else turn)
    names = ",".join(direction_name(column) for column in pointing.T)
    return f": x, y and z point {names}. " + ("Put that in imu.axes" if axes else f"The link needs {rig.axes}")

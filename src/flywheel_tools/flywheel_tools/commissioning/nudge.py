"""Confirms the motion sensors' axes, by comparing them with what the bearings feel while someone nudges the housing."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import butter, sosfiltfilt

from flywheel_bringup.bench import say
from flywheel_control.core.feedforward.source import LEAST_GAIN, MOST_GAIN
from flywheel_control.core.supervisor import State
from flywheel_control.imu.resampling import IMU_PERIOD
from flywheel_control.link.frames import HOUSING_MOTION_VALID
from flywheel_control.machine.axes import AXIS_COUNT, TILT_X, TRANSLATION_COUNT
from flywheel_control.machine.mounting import body_from_sensor, direction_name
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.runtime.loop_memory import LoopMemory
from flywheel_tools.commissioning.running_loop import poll
from flywheel_tools.offline.targets import tilt_moments
from flywheel_tools.terminal.errors import RunError

_PROMPTS = (
    "Push the housing forward and back",
    "Push it left and right",
    "Bounce it up and down",
    "Rock it from side to side",
    "Rock it nose up and nose down",
)
_BAND = butter(2, (0.7, 6), "bandpass", fs=1 / IMU_PERIOD, output="sos")  # Hz, what a hand can do
_ENOUGH = np.array([0.3, 0.3, 0.3, 4, 4])  # the integral of the squared acceleration, along or about each axis
_LONGEST_STEP = 120.0  # s
_LEAST_ROWS = 200
_FRESH = 0.05  # s
_LARGEST_SKEW = 0.3  # of the gain: about 17°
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


def guide(rig: Rig, memory: LoopMemory) -> Recording:
    """Ask for each motion in turn, until the bearings have felt enough of it."""
    rows, arriving = np.zeros((0, 18)), poll(memory, 0.25)
    memory.new_samples()
    for axis, prompt in enumerate(_PROMPTS):
        say(f"{axis + 1} of 5: {prompt}, gently, two or three times a second.")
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
    return sosfiltfilt(_BAND, values, axis=0)


def has_data(motion: Array) -> bool:
    return bool(np.isfinite(motion).all(axis=1).mean() > 0.5)


def axes_problem(rig: Rig, recording: Recording, motion: Array, axes: str | None) -> str | None:
    """What is wrong with a sensor, if anything. `axes` is its mounting, where the rig file gives one."""
    rows, present = np.arange(len(motion)), np.isfinite(motion).all(axis=1)
    motion = np.column_stack([np.interp(rows, rows[present], column[present]) for column in motion.T])
    tilting = tilt_moments(rig, motion, IMU_PERIOD, recording.speed[:, None]) / rig.rotor.transverse_inertia_kg_m2

    for name, sensed, felt in (
        ("acceleration", motion[:, :3], recording.load[:, :TRANSLATION_COUNT]),
        ("angular rate", tilting, recording.load[:, TILT_X:]),
    ):
        sensed, felt = _in_band(sensed), _in_band(felt)
        fit = np.linalg.lstsq(sensed, felt, rcond=None)[0].T
        gains = np.linalg.norm(fit, axis=1)
        if not ((felt - sensed @ fit.T).var(axis=0) < (1 - _LEAST_EXPLAINED) * felt.var(axis=0)).all():
            return f"the {name} does not follow what the bearings feel"
        if np.abs(fit / gains[:, None] - np.eye(len(fit))).max() > _LARGEST_SKEW:
            return f"the {name} has its axes turned" + _remedy(fit / gains[:, None], axes)
        if not ((gains > LEAST_GAIN) & (gains < MOST_GAIN)).all():
            worst = gains[np.abs(np.log(gains)).argmax()]
            return f"the {name} reads {1 / worst:.3g} times what the bearings feel; check its units, and the rig's mass"
    return None


def _remedy(turn: Array, axes: str | None) -> str:
    if len(turn) < 3:
        return " against the acceleration's, or a sign reversed"
    pointing = turn @ body_from_sensor(axes)[:3, :3] if axes else turn
    names = ",".join(direction_name(column) for column in pointing.T)
    return f": x, y and z point {names}. " + ("Put that in imu.axes" if axes else "The link needs forward,left,up")

"""Stands in for a lost radial sensor: a Kalman filter on the other three, the currents and the housing's motion.

While every sensor works, it only keeps a short history. On a loss it runs through that history, first with all four
sensors and then without the lost one, so it starts from the rotor's state and load just before the fault.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled, scaled
from flywheel_control.machine.axes import CHANNEL_COUNT, RADIAL_CHANNEL_COUNT
from flywheel_control.machine.sections import MOST_BENDING_MODES
from flywheel_control.records import Array, Record

SPEED_POINTS = 17  # evenly spaced in the speed's square root, since the gains change most at low speed
PAIRED_STATES = 8  # those after the modes'
MOST_STATES = 2 * (2 + MOST_BENDING_MODES) + PAIRED_STATES
ALL_SENSORS = 2  # in the gain table, after the upper and the lower plane's lost sensor
HISTORY = 256  # samples

# A row of the history is a complex x + i·y of each of these. A reading that cannot be used is NaN.
INPUT_COUNT = 4
UPPER_FORCE, LOWER_FORCE, ACCELERATION, TILT_RATE, UPPER_READING, LOWER_READING = range(INPUT_COUNT + 2)


class VirtualSensor(Record):
    """x = A·x̂ + B·u and x̂ = x + L·(y − C·x), in SI units and for a lost x sensor. For y, every signal is turned.

    The states are the modes' positions and velocities, then pairs of magnetic forces, loads, orbits and readings.
    """

    states: Final[int] = 0  # none for a rig that cannot spare a sensor
    top_speed: Final[float] = 0.0  # rad/s
    lead: Final[float] = 0.0  # periods, by which the housing's motion is extrapolated
    seeding_rows: Final[int] = 0  # of the history, that are run with all four sensors
    suspect_rows: Final[int] = 0  # the newest, in which the sensor may have been lost already
    model_table: Final[Array] = np.zeros((SPEED_POINTS, MOST_STATES, MOST_STATES + INPUT_COUNT), np.complex64)  # [A B]
    gain_table: Final[Array] = np.zeros((3, SPEED_POINTS, MOST_STATES, RADIAL_CHANNEL_COUNT), np.complex64)  # L
    history: Array = np.zeros((HISTORY, INPUT_COUNT + 2), complex)  # a ring
    rows: int = 0  # written since lift-off
    held_current: Array = np.zeros(CHANNEL_COUNT)  # A, over a gap in the frames
    steady_load: Array = np.zeros(2, complex)  # N on each bearing, that the housing's motion does not explain
    averaged_time: float = 0.0  # s, of that
    # While it stands in.
    running: bool = False
    channel: int = 0
    lost_at: int = 0  # the first row in which its reading is not used
    taken_rows: int = 0
    offset: float = math.nan  # m, that is added to the estimate, so that the reading does not jump
    sound_time: float = 0.0  # s since the sensor has returned
    trouble_time: float = 0.0  # s in contact or at the current limit
    speed: float = 0.0  # for which these two are interpolated
    model: Array = np.zeros((MOST_STATES, MOST_STATES + INPUT_COUNT), complex)
    gain: Array = np.zeros((MOST_STATES, RADIAL_CHANNEL_COUNT), complex)
    state: Array = np.zeros(MOST_STATES + INPUT_COUNT, complex)  # followed by the inputs
    predicted: Array = np.zeros(MOST_STATES, complex)


@compiled
def can_start(sensor: VirtualSensor) -> bool:
    return sensor.states > 0 and sensor.rows > sensor.seeding_rows + sensor.suspect_rows


@compiled
def start(sensor: VirtualSensor, channel: int) -> None:
    sensor.running, sensor.channel, sensor.lost_at = True, channel, sensor.rows - sensor.suspect_rows
    sensor.taken_rows, sensor.offset = sensor.lost_at - sensor.seeding_rows, math.nan
    first, modes, turn = (
        sensor.history[sensor.taken_rows % HISTORY],
        (sensor.states - PAIRED_STATES) // 2,
        _turn(sensor),
    )
    sensor.state[:] = 0
    sensor.state[modes + 1] = turn * first[TILT_RATE]  # a centred rotor tilts with its housing
    for plane in range(2):
        sensor.state[2 * modes + plane] = turn * (first[UPPER_FORCE + plane] + sensor.steady_load[plane])


@compiled
def estimate(sensor: VirtualSensor, speed: float) -> float:
    """What the lost sensor would read at the newest row."""
    for row in range(sensor.taken_rows, sensor.rows):
        is_seeding = row < sensor.lost_at
        if row == sensor.lost_at or (row == sensor.taken_rows and (is_seeding or speed != sensor.speed)):
            _schedule(sensor, ALL_SENSORS if is_seeding else sensor.channel // 2, speed)
        _predict(sensor, sensor.history[(row - 1) % HISTORY], sensor.history[row % HISTORY])
        _correct(sensor, sensor.history[row % HISTORY])
    sensor.taken_rows = sensor.rows
    return sensor.state[sensor.states - 2 + sensor.channel // 2].real


@compiled
def last_reading(sensor: VirtualSensor) -> float:
    """The lost sensor's newest that could be used."""
    for row in range(sensor.rows - 1, sensor.lost_at - sensor.seeding_rows, -1):
        both = sensor.history[row % HISTORY, UPPER_READING + sensor.channel // 2]
        if math.isfinite(reading := both.imag if sensor.channel % 2 else both.real):
            return reading
    return 0.0


@compiled
def _turn(sensor: VirtualSensor) -> complex:
    return -1j if sensor.channel % 2 else 1 + 0j


@compiled
def _predict(sensor: VirtualSensor, before: Array, now: Array) -> None:
    states, state, turn = sensor.states, sensor.state, _turn(sensor)
    for plane in range(2):
        force = scaled(before[UPPER_FORCE + plane] + now[UPPER_FORCE + plane], 0.5) + sensor.steady_load[plane]
        state[states + UPPER_FORCE + plane] = turn * force
    for motion in range(ACCELERATION, INPUT_COUNT):
        state[states + motion] = turn * (now[motion] + scaled(now[motion] - before[motion], sensor.lead))
    for row in range(states):
        total = 0j
        for column in range(states + INPUT_COUNT):
            total += sensor.model[row, column] * state[column]
        sensor.predicted[row] = total


@compiled
def _correct(sensor: VirtualSensor, now: Array) -> None:
    states, predicted = sensor.states, sensor.predicted
    for row in range(states):
        sensor.state[row] = predicted[row]
    for column in range(RADIAL_CHANNEL_COUNT):
        plane, is_across = column // 2, column % 2 == 1
        reading, expected = now[UPPER_READING + plane], predicted[states - 2 + plane]
        x, y = (reading.imag, -reading.real) if sensor.channel % 2 else (reading.real, reading.imag)  # NaN must not mix
        innovation = y - expected.imag if is_across else x - expected.real
        if math.isfinite(innovation):  # the lost sensor's gain is zero
            for row in range(states):
                sensor.state[row] += scaled(sensor.gain[row, column], innovation)


@compiled
def _schedule(sensor: VirtualSensor, gains: int, speed: float) -> None:
    """Spinning backwards is the mirror image, with the conjugate matrices and the opposite y."""
    place = (SPEED_POINTS - 1) * math.sqrt(clamp(abs(speed) / sensor.top_speed, 0.0, 1.0))
    point = min(int(place), SPEED_POINTS - 2)
    fraction, sign, sensor.speed = (place**2 - point**2) / (2 * point + 1), math.copysign(1.0, speed), speed
    for row in range(sensor.states):
        for column in range(sensor.states + INPUT_COUNT):
            value = _between(sensor.model_table[:, row, column], point, fraction)
            sensor.model[row, column] = complex(value.real, sign * value.imag)
        for column in range(RADIAL_CHANNEL_COUNT):
            value = _between(sensor.gain_table[gains, :, row, column], point, fraction)
            sensor.gain[row, column] = scaled(complex(value.real, sign * value.imag), sign if column % 2 else 1.0)


@compiled
def _between(values: Array, point: int, fraction: float) -> complex:
    return scaled(values[point], 1 - fraction) + scaled(values[point + 1], fraction)

"""A bench that shares no code with our simulator or our modal model, and speaks the link from its specification.

It is the plant of `linear_reference`, with what is not linear added to its inputs: the amplifiers' limits, the force of
biased magnets, and the backup bearings. It is integrated by the classical Runge-Kutta method, and runs in lockstep.
"""

import math
import struct
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
import scipy

import linear_reference as reference
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from linear_reference import COMMAND, CURRENT, FLUX, FORCE, PUSH, RATE, RATE_CHANGE, SENSED, SHAKE, TRUE, VELOCITY

Exchange = Callable[[bytes], bytes]  # from a sensor frame to its command frame

_SENSOR_FRAME, _COMMAND_FRAME = struct.Struct("<4sIQI18f"), struct.Struct("<4sII5f")
_AMPLIFIERS, _HOUSING_MOTION, _SPIN_PERMIT = 1, 2, 2
_GRAVITY = 9.81
_AXES = {"forward": 0, "left": 1, "up": 2, "back": 3, "backward": 3, "right": 4, "down": 5}

# A rig file does not describe its backup bearings, so these are assumed.
_CONTACT_FREQUENCY, _CONTACT_DAMPING_RATIO = 2000.0, 0.2  # rad/s, of the rigid rotor on one of them
_JOURNAL_RADIUS = 0.02  # m
_CREEP = 0.01  # m/s of slip, below which friction fades

# Numba takes whole numbers as constants, but not slices.
_UNBALANCE, _PUSH, _TRUE, _CURRENT, _SHAKE, _VELOCITY, _FLUX = (
    each.start for each in (reference.UNBALANCE, PUSH, TRUE, CURRENT, SHAKE, VELOCITY, FLUX)
)
_MACHINE = np.dtype(
    [(name, float, 5) for name in ("kx", "ki", "bias", "clearance", "contact_mass")]
    + [(name, float) for name in ("friction", "eccentricity", "most_current", "most_voltage", "resistance", "lag")]
    + [("step", float), ("substeps", int), ("sensor_decay", float)]
)


class Log(NamedTuple):
    """The truth at each sample."""

    displacement: Array  # at the bearings
    reading: Array  # with the sensors' errors
    current: Array
    angle: Array
    in_flight: Array  # the rotor must be levitated: it spins, or it may

    @property
    def largest(self) -> Array:
        return largest_displacement(self.displacement)


def largest_displacement(channels: Array) -> Array:
    return np.max([np.hypot(*channels[:, :2].T), np.hypot(*channels[:, 2:4].T), np.abs(channels[:, 4])], axis=0)


def machine_axes(rig: Rig) -> Array:
    """Each row is one of the machine's axes, in the vehicle's."""
    return np.vstack([np.eye(3), -np.eye(3)])[[_AXES[name] for name in rig.axes.replace(",", " ").split()]]


class Plant:
    """`motion` is the vehicle's specific force and angular rate at `times`. The motor aims for `speed` (rad/s).

    The rotor starts on its backup bearings or, `at_speed`, centred and spinning.
    """

    def __init__(self, rig: Rig, times: Array, motion: Array, speed: float, *, at_speed: bool = False) -> None:
        assert rig.housing_sensors
        self.rig, self._sensors, self._rng = rig, rig.housing_sensors, np.random.default_rng(1)
        self.samples, self.speed, self.angle, self.housing_motion_valid = 0, speed * at_speed, 0.0, True
        self._target_speed, self._times, self._motion = speed, times, motion @ np.kron(np.eye(2), machine_axes(rig)).T
        self._level = _GRAVITY * machine_axes(rig)[:, 2]
        self._weight = self._level * (rig.weight_carried_by == "coils")

        still, spinning = (reference.continuous_plant(rig, each) for each in (0, 1))
        self._system = np.block([[still.A, still.B], [still.C, still.D]])
        self._per_speed = np.block([[spinning.A, spinning.B], [spinning.C, spinning.D]]) - self._system
        self._machine = _new_machine(rig, np.abs(still.poles()).max())
        self._state, self._flags, self._command = np.zeros(still.nstates), int(at_speed), np.zeros(5)
        if at_speed:
            self._carry_weight(still.C)
        else:
            self._lay_down(still.C)
        self._outputs, self._felt = still.C @ self._state, self._motion[0].copy()
        self._delayed = deque([self._felt.copy()] * round(self._sensors.latency_s / rig.period))

    def _carry_weight(self, outputs: Array) -> None:
        rotor, ki = self.rig.rotor, reference.of_channels(self.rig, "ki")
        geometry = reference.geometry(rotor.upper_plane_m, rotor.lower_plane_m)
        forces = np.linalg.solve(geometry.T, [*rotor.mass_kg * self._weight, 0, 0])
        self._command = np.divide(forces, ki, out=np.zeros(5), where=ki > 0)
        self._state += (outputs[CURRENT] + outputs[FLUX]).T @ self._command

    def _lay_down(self, outputs: Array) -> None:
        """Where its weight pulls it, or else anywhere that the magnets might."""
        side = -self._weight[:2] / np.hypot(*self._weight[:2]) if self._weight[:2].any() else [0.6, -0.8]
        rigid, place = 4 + bool(self.rig.axial), np.r_[side, side, -1] * reference.of_channels(self.rig, "clearance_m")
        self._state[:rigid] = np.linalg.solve(outputs[TRUE][:rigid, :rigid], place[:rigid])
        self._state += outputs[SENSED].T @ place

    def run(self, seconds: float, exchange: Exchange) -> Log:
        rig, count = self.rig, round(seconds / self.rig.period)
        motion, inputs = self._inputs(count)
        noise = [rig.displacement_sensor.noise_m, self._sensors.force_noise_m_s2, self._sensors.rate_noise_rad_s]
        errors = np.repeat(noise, [5, 3, 3]) * self._rng.standard_normal((count, 11))
        log = Log(*np.zeros((3, count, 5)), np.zeros(count), np.zeros(count, bool))
        landing_speed = rig.motor.landing_speed_rpm * math.pi / 30
        for index in range(count):
            log.displacement[index], log.current[index] = self._outputs[TRUE], self._outputs[CURRENT]
            log.reading[index], log.angle[index] = self._reading(errors[index, :5]), self.angle
            log.in_flight[index] = self._flags & _SPIN_PERMIT or self.speed > landing_speed
            reply = exchange(self._frame(log.reading[index], errors[index, 5:]))
            self._step(inputs[index], motion[index])  # under the last command: the new one applies from the next sample
            _, _, self._flags, *currents = _COMMAND_FRAME.unpack(reply)
            self._command = np.array(currents) * (self._flags & _AMPLIFIERS)
        return log

    def _inputs(self, count: int) -> tuple[Array, Array]:
        """For each of the next samples, in its middle."""
        times = (self.samples + np.arange(count + 1)) * self.rig.period
        ends = np.column_stack([np.interp(times, self._times, column) for column in self._motion.T])
        motion, inputs = (ends[1:] + ends[:-1]) / 2, np.zeros((count, reference.INPUTS))
        inputs[:, FORCE], inputs[:, reference.WEIGHT] = motion[:, :3] - self._level, self._weight
        inputs[:, RATE], inputs[:, RATE_CHANGE] = motion[:, 3:5], np.diff(ends[:, 3:5], axis=0) / self.rig.period
        return motion, inputs

    def _reading(self, noise: Array) -> Array:
        reading = self._outputs[SENSED] + noise
        for harmonic, size in enumerate(self.rig.displacement_sensor.runout_m, 1):
            reading[:4] += size * np.cos(harmonic * (self.angle - np.array([0, 1, 0, 1]) * math.pi / 2) + [0, 0, 2, 2])
        reading[4] *= bool(self.rig.axial)
        return reading

    def _frame(self, reading: Array, noise: Array) -> bytes:
        self._delayed.append(self._felt.copy())
        housing = self._delayed.popleft() * (1 + self._sensors.scale_error) + noise
        flags = self._flags & _AMPLIFIERS | _HOUSING_MOTION * self.housing_motion_valid
        values = *reading.tolist(), *self._outputs[CURRENT].tolist(), self.speed, self.angle, *housing.tolist()
        return _SENSOR_FRAME.pack(b"FWS1", self.samples, round(self.samples * self.rig.period * 1e9), flags, *values)

    def _step(self, inputs: Array, motion: Array) -> None:
        period = self.rig.period
        reach = self.rig.motor.torque_n_m / self.rig.rotor.polar_inertia_kg_m2 * period
        wanted = self._target_speed if self._flags & _SPIN_PERMIT else 0.0
        gained = min(max(wanted - self.speed, -reach), reach)
        speed, inputs[COMMAND] = self.speed + gained / 2, self._command
        model, operation = (
            (self._machine, self._system, self._per_speed),
            (speed, self.angle, self._flags & _AMPLIFIERS),
        )
        _advance(*model, *operation, inputs, motion, self._state, self._outputs, self._felt)
        self.samples, self.speed = self.samples + 1, self.speed + gained
        self.angle = (self.angle + speed * period) % (2 * math.pi)


def vehicle_imu(rig: Rig, times: Array, motion: Array) -> dict[int, Array]:
    """Its readings, by the number of the sample at which each comes out."""
    imu, samples = rig.imu, np.arange(round(times[-1] / rig.period))
    late = np.column_stack([np.interp(samples * rig.period - imu.latency_s, times, column) for column in motion.T])
    decay = math.exp(-2 * math.pi * imu.bandwidth_hz * rig.period)
    lagged = late[0] + scipy.signal.lfilter([1 - decay], [1, -decay], late - late[0], axis=0)
    due = samples[:: round(1 / imu.rate_hz / rig.period)]
    noise = np.repeat([imu.force_noise_density, imu.rate_noise_density], 3) * math.sqrt(imu.rate_hz / 2)
    readings = lagged[due] * (1 + imu.scale_error) + noise * np.random.default_rng(2).standard_normal((len(due), 6))
    return dict(zip(due.tolist(), readings, strict=True))


def _new_machine(rig: Rig, fastest_pole: float) -> Array:
    assert rig.housing_sensors
    rotor, amplifier, substeps = rig.rotor, rig.amplifier, max(4, math.ceil(fastest_pole * rig.period))
    heights = np.repeat([rotor.upper_plane_m, rotor.lower_plane_m, 0], [2, 2, 1])
    values = (
        *(reference.of_channels(rig, key) for key in ("kx", "ki", "bias_current_a", "clearance_m")),
        1 / (1 / rotor.mass_kg + heights**2 / rotor.transverse_inertia_kg_m2),
        *(rig.backup_friction, rotor.eccentricity_m),
        *(amplifier.max_current_a, amplifier.max_voltage_v, amplifier.coil_resistance_ohm),
        1 / (2 * math.pi * amplifier.bandwidth_hz * amplifier.coil_inductance_h),  # A of following error per volt
        *(rig.period / substeps, substeps),
        math.exp(-2 * math.pi * rig.housing_sensors.bandwidth_hz * rig.period / substeps),
    )
    return np.array([values], _MACHINE)


@numba.njit(cache=True)
def _advance(
    machines: Array,
    still: Array,
    per_speed: Array,
    speed: float,
    angle: float,
    is_on: int,
    inputs: Array,
    motion: Array,
    state: Array,
    outputs: Array,
    felt: Array,
) -> None:
    """One sample. It updates the last three; `felt` is the housing's motion after its sensors' lag."""
    machine, system, size = machines[0], still + speed * per_speed, len(state)
    step, point, slope, total = machine.step, np.append(state, inputs), np.zeros(size), np.zeros(size)
    for substep in range(machine.substeps):
        shake, total[:] = np.zeros(6), 0.0
        for ahead, weight in ((0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6)):
            for row in range(size):
                point[row] = state[row] + ahead * step * slope[row]
            np.dot(system[size:], point, outputs)
            phase, unbalance = angle + (substep + ahead) * step * speed, machine.eccentricity * speed**2
            point[size + _UNBALANCE] = unbalance * math.cos(phase)
            point[size + _UNBALANCE + 1] = unbalance * math.sin(phase)
            _add_magnets(machine, is_on, inputs, outputs, point[size:])
            _add_backup_bearings(machine, speed, outputs, point[size:])
            np.dot(system[:size], point, slope)
            for row in range(size):
                total[row] += weight * slope[row]
            for axis in range(5):
                shake[axis] += weight * np.dot(system[size + _SHAKE + axis], point)
        state += step * total
        felt += (1 - machine.sensor_decay) * (motion + shake - felt)
    point[:size] = state
    np.dot(system[size:], point, outputs)


@numba.njit(cache=True)
def _add_magnets(machine: np.void, is_on: int, commands: Array, outputs: Array, inputs: Array) -> None:
    """The command that the voltage can follow, and what a biased bearing gives beyond its linear force."""
    for channel in range(5):
        current, command = outputs[_CURRENT + channel], commands[channel]
        error = min(max(command, -machine.most_current), machine.most_current) - current
        voltage = min(
            max(error / machine.lag + machine.resistance * current, -machine.most_voltage), machine.most_voltage
        )
        inputs[channel], inputs[_PUSH + channel] = current + (voltage - machine.resistance * current) * machine.lag, 0.0
        bias = machine.bias[channel]
        if bias > 0:
            kx, ki, d, i = machine.kx[channel], machine.ki[channel], outputs[_TRUE + channel], outputs[_FLUX + channel]
            gap = bias * ki / kx
            pulls = max(bias + i, 0) ** 2 / (gap - d) ** 2 - max(bias - i, 0) ** 2 / (gap + d) ** 2
            inputs[_PUSH + channel] = is_on * ki * gap**2 / (4 * bias) * pulls - kx * d - ki * i


@numba.njit(cache=True)
def _add_backup_bearings(machine: np.void, speed: float, outputs: Array, inputs: Array) -> None:
    """Each is a spring and damper that only pushes, with Coulomb friction on the spinning journal."""
    for channel in (0, 2, 4):
        is_radial, clearance = channel < 4, machine.clearance[channel]
        place = complex(outputs[_TRUE + channel], is_radial * outputs[_TRUE + channel + 1])
        if not 0 < clearance < abs(place):
            continue
        normal = place / abs(place)
        rate = complex(outputs[_VELOCITY + channel], is_radial * outputs[_VELOCITY + channel + 1]) / normal
        stiffness = machine.contact_mass[channel] * _CONTACT_FREQUENCY**2
        push = stiffness * max(abs(place) - clearance + 2 * _CONTACT_DAMPING_RATIO / _CONTACT_FREQUENCY * rate.real, 0)
        slip = rate.imag + is_radial * speed * _JOURNAL_RADIUS
        force = -normal * push * complex(1, machine.friction * math.tanh(slip / _CREEP))
        inputs[_PUSH + channel] += force.real
        if is_radial:
            inputs[_PUSH + channel + 1] += force.imag

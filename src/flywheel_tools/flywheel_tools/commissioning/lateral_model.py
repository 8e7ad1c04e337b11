"""The response of the radial channels as a function of the parameters that commissioning fits, with its derivatives.

It is the rig's modal model with the rotor's mass in every mode, and in x and y, since a steady load makes those differ.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from flywheel_control.machine.axes import AXIAL_BEARING, RADIAL_CHANNEL_COUNT
from flywheel_control.machine.modal_model import RIGHT_ANGLE, modal_model
from flywheel_control.machine.responses import actuator, lag
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_tools.commissioning.frequency_response import Response
from flywheel_tools.commissioning.operating_point import loaded_coefficients

TILT_MODE, RIGID_MODES = 1, 2

_RADIAL = slice(RADIAL_CHANNEL_COUNT)
_MODEL_ERROR = 0.005  # of the displacement
_NEAREST_LINES = 5  # to each side of a resonance


class Column(IntEnum):
    """A mode's parameters. Its shapes have the norms exp(SIZE − SPLIT) at the bearings and exp(SIZE + SPLIT)."""

    FREQUENCY = 0  # rad/s
    LOG_DAMPING = 1
    SIZE = 2
    SPLIT = 3
    BEARING_ANGLE = 4  # of the vector (upper, lower)
    SENSOR_ANGLE = 5


@dataclass(frozen=True)
class Parameters:
    bearings: Array  # [kind, plane]: logarithms of factors on kx, ki and the eddy bandwidth; added samples of delay
    modes: Array  # [mode, column]: translation, tilt, the housing's modes, then the bending modes
    gyroscopic: Array  # symmetric, for modes of unit mass

    @classmethod
    def of(cls, rig: Rig) -> Self:
        model = modal_model(rig)
        lateral = np.flatnonzero(model.at_bearings[AXIAL_BEARING] == 0)
        size = np.sqrt(model.mass[lateral] / rig.rotor.mass_kg)
        shapes = (each[:AXIAL_BEARING, lateral] / size for each in (model.at_bearings, model.at_sensors))
        modes = mode_rows(model.frequency[lateral], model.damping_ratio[lateral], *shapes)
        gyroscopic = model.gyroscopic[np.ix_(lateral, lateral)] / np.outer(size, size) / rig.rotor.mass_kg
        return cls(np.zeros((4, 2)), modes, gyroscopic)

    @property
    def vector(self) -> Array:
        return np.concatenate([self.bearings.ravel(), self.modes.ravel(), self.gyroscopic[self._triangle]])

    def with_vector(self, vector: Array) -> Self:
        bearings, modes, terms = np.split(vector, np.cumsum([self.bearings.size, self.modes.size]))
        gyroscopic = np.zeros_like(self.gyroscopic)
        gyroscopic[self._triangle] = gyroscopic.T[self._triangle] = terms
        return type(self)(bearings.reshape(self.bearings.shape), modes.reshape(self.modes.shape), gyroscopic)

    def with_only(self, modes: Array) -> Self:
        return type(self)(self.bearings, self.modes[modes], self.gyroscopic[np.ix_(modes, modes)])

    def with_mode(self, row: Array) -> Self:
        return type(self)(self.bearings, np.vstack([self.modes, row]), np.pad(self.gyroscopic, (0, 1)))

    @property
    def channels(self) -> Array:
        """`bearings`, for each channel."""
        return np.repeat(self.bearings, 2, axis=1)

    @property
    def shapes(self) -> tuple[Array, Array]:
        """[plane, mode], at the bearings and at the sensors."""
        size, split, *angles = self.modes[:, Column.SIZE :].T
        pushed, sensed = (np.array([np.cos(angle), np.sin(angle)]) for angle in angles)
        return np.exp(size - split) * pushed, np.exp(size + split) * sensed

    @property
    def _triangle(self) -> tuple[Array, ...]:
        return np.tril_indices(len(self.modes))


def mode_rows(frequency: Array, damping: Array, at_bearings: Array, at_sensors: Array) -> Array:
    """The shapes are [plane, mode]."""
    pushed, sensed = (np.log(np.maximum(np.hypot(*each), 1e-9)) for each in (at_bearings, at_sensors))
    angles = (np.arctan2(lower, upper) for upper, lower in (at_bearings, at_sensors))
    log_damping = np.log(np.maximum(damping, 1e-9))
    return np.column_stack([frequency, log_damping, (sensed + pushed) / 2, (sensed - pushed) / 2, *angles])


class LateralModel:
    """Compared with one measured response. Spectra are [channel, run, line]."""

    def __init__(self, rig: Rig, response: Response, delay: float) -> None:
        """`delay` is in samples."""
        self.frequency, self.speed, self._period = response.frequency, response.speed, rig.period
        kx, ki = (each[_RADIAL] / rig.rotor.mass_kg for each in loaded_coefficients(rig, response.steady_current))
        drive = np.array([actuator(rig, bearing, self.frequency, delay) for bearing in rig.bearings[_RADIAL]])
        drive *= ki[:, None] * lag(self.frequency, rig.displacement_sensor.bandwidth_hz)
        command, measured, self._housing = (
            np.ascontiguousarray(each[:, _RADIAL].transpose(1, 2, 0))
            for each in (response.command, response.displacement, response.housing)
        )
        self._kx, self._force, self._measured = kx, drive[:, None] * command, measured
        # Below the negative stiffness's own frequency, a resonance is a soft mount's, or precession.
        self.rigid_frequency = max(float(np.sqrt(kx.sum() / 2)), self.frequency[0])
        self._eddy_hz = np.array([[bearing.eddy_bandwidth_hz] for bearing in rig.bearings[_RADIAL]])
        # Most lines hold little but the sensors' noise, which is white. This is its size in a real or imaginary part.
        noise = max(float(np.median(np.abs(measured))) / np.sqrt(2 * np.log(2)), 1e-12)
        self.weights = 1 / np.hypot(noise, _MODEL_ERROR * np.linalg.norm(measured, axis=0))  # [run, line]

    def errors(self, parameters: Parameters) -> Array:
        """In standard deviations."""
        pushed, sensed = map(_in_x_and_y, parameters.shapes)
        compliance = self._receptance(parameters, (sensed, pushed))[0]
        return (self._measured - _product(compliance, self.force(parameters))) * self.weights

    def housing_fraction(self, parameters: Parameters, mode: int) -> float:
        """Of a mode's displacement round its resonance, that the housing sensors read too, whatever their axes."""
        natural, log_damping = parameters.modes[mode, : Column.SIZE]
        reach = max(2 * np.exp(log_damping) * natural, _NEAREST_LINES * np.diff(self.frequency).min())
        is_near = np.abs(self.frequency - natural) < reach + abs(self.speed) * parameters.gyroscopic[mode, mode] / 2
        without = parameters.with_only(np.delete(np.arange(len(parameters.modes)), mode))
        own = (
            ((self.errors(without) - self.errors(parameters)) / self.weights)[..., is_near].reshape(_RADIAL.stop, -1).T
        )
        housing = self._housing[..., is_near].reshape(_RADIAL.stop, -1).T
        # Each of these has two values for the rotor's four.
        explained = own @ np.linalg.lstsq(own, housing, rcond=0.1)[0]
        return float(np.sqrt(2) * np.linalg.norm(explained) / np.linalg.norm(own))

    def force(self, parameters: Parameters) -> Array:
        """That the commands give, over the rotor's mass, and with the sensors' lag."""
        _, ki, eddy, delay = parameters.channels[..., None]
        factors = np.exp(ki - 1j * self.frequency * delay * self._period)
        factors *= self._eddy_lag(eddy) / self._eddy_lag(0 * eddy)
        return factors[:, None] * self._force

    def derivatives(self, parameters: Parameters, wanted: Parameters) -> Iterator[Array]:
        """Of the weighted response, by each parameter that is not zero in `wanted`, in the vector's order."""
        s, count, kx = 1j * self.frequency, len(parameters.modes), self._kx * np.exp(parameters.channels[0])
        (at_bearings, at_sensors), force = parameters.shapes, self.force(parameters) * self.weights
        pushed, sensed, unit = _in_x_and_y(at_bearings), _in_x_and_y(at_sensors), np.eye(2 * count)
        compliance, seen, driven = self._receptance(parameters, (sensed, pushed), (sensed, unit), (unit, pushed))
        motion = _product(driven, force)
        attraction = kx[:, None, None] * np.tensordot(pushed, motion, 1)
        seen_of, motion_of = np.split(seen, count, axis=1), np.split(motion, count)

        eddy_lags = 1 - self._eddy_lag(parameters.channels[2, :, None])
        changes = attraction, force, force * eddy_lags[:, None], -s * self._period * force
        for kind, plane in np.argwhere(wanted.bearings):
            yield _product(np.split(compliance, 2, axis=1)[plane], np.split(changes[kind], 2)[plane])

        def by_shapes(mode: int, pushes: Array, senses: Array) -> Array:
            pushes, senses = _in_x_and_y(pushes[:, None]), _in_x_and_y(senses[:, None])
            directly = _product(seen_of[mode], np.tensordot(pushes.T, force + attraction, 1))
            by_attraction = _product(np.einsum("scl,ca->sal", compliance, kx[:, None] * pushes), motion_of[mode])
            return directly + by_attraction + np.tensordot(senses, motion_of[mode], 1)

        for mode, column in np.argwhere(wanted.modes):
            natural, damping = (
                parameters.modes[mode, Column.FREQUENCY],
                np.exp(parameters.modes[mode, Column.LOG_DAMPING]),
            )
            b, c = at_bearings[:, mode], at_sensors[:, mode]
            if column < Column.SIZE:
                stiffening = natural + damping * s if column == Column.FREQUENCY else damping * natural * s
                yield _product(-2 * stiffening * seen_of[mode], motion_of[mode])
            else:
                shapes = (b, c), (-b, c), (RIGHT_ANGLE @ b, 0 * c), (0 * b, RIGHT_ANGLE @ c)
                yield by_shapes(mode, *shapes[column - Column.SIZE])

        turned = [self.speed * s * np.stack([each[:, 1], -each[:, 0]], axis=1) for each in seen_of]
        for row, column in np.argwhere(np.tril(wanted.gyroscopic)):
            one_way = _product(turned[row], motion_of[column])
            yield one_way if row == column else one_way + _product(turned[column], motion_of[row])

    def _eddy_lag(self, log_factors: Array) -> Array:
        return lag(self.frequency / (self._eddy_hz * np.exp(log_factors)), 1.0)

    def _receptance(self, parameters: Parameters, *pairs: tuple[Array, Array]) -> list[Array]:
        """[output, input, line] for each pair of shapes. Partial fractions are much quicker than an inverse a line."""
        natural, damping = parameters.modes[:, Column.FREQUENCY], np.exp(parameters.modes[:, Column.LOG_DAMPING])
        pushed, size = _in_x_and_y(parameters.shapes[0]), 2 * len(natural)
        stiffness = _in_x_and_y(np.diag(natural**2)) - pushed.T * self._kx * np.exp(parameters.channels[0]) @ pushed
        friction = _in_x_and_y(np.diag(2 * damping * natural)) - self.speed * np.kron(
            parameters.gyroscopic, RIGHT_ANGLE
        )
        poles, vectors = np.linalg.eig(np.block([[np.zeros((size, size)), np.eye(size)], [-stiffness, -friction]]))
        to_modes, fractions = np.linalg.inv(vectors)[:, size:], 1 / (1j * self.frequency - poles[:, None])
        residues = (np.einsum("op,pi->oip", out @ vectors[:size], to_modes @ into.T) for out, into in pairs)
        return [np.tensordot(each, fractions, 1) for each in residues]


def _in_x_and_y(matrix: Array) -> Array:
    return np.kron(matrix, np.eye(2))


def _product(left: Array, right: Array) -> Array:
    """Of matrices, at each line."""
    return np.einsum("ijl,jkl->ikl", left, right)

"""The simulated bench at every sample. That is 1.6 MB a second at 10 kHz, so a run hands it over in pieces."""

import numpy as np

from flywheel_control.compiled import clamp, compiled
from flywheel_control.core.bearing_force import differential_force
from flywheel_control.link.frames import CommandFrame, SensorFrame
from flywheel_control.machine.axes import CHANNEL_COUNT
from flywheel_control.records import Array, Float32, Record
from flywheel_sim.plant.bench import SimulatedBench
from flywheel_sim.plant.rotor import SimulatedRotor, coil_loss


class BenchSample(Record):
    time_ns: int = 0
    displacement: Array = np.zeros(CHANNEL_COUNT, np.float32)  # m, true, at the bearings
    measured: Array = np.zeros(CHANNEL_COUNT, np.float32)  # m, as the sensors read it
    command: Array = np.zeros(CHANNEL_COUNT, np.float32)  # A, the loop's command for this sample's frame
    current: Array = np.zeros(CHANNEL_COUNT, np.float32)  # A
    force: Array = np.zeros(CHANNEL_COUNT, np.float32)  # N, of the magnets
    voltage: Array = np.zeros(CHANNEL_COUNT, np.float32)  # V, the mean until the next sample
    motion: Array = np.zeros(6, np.float32)  # the vehicle's specific force and angular rate, in body axes
    speed: Float32 = 0.0  # rad/s
    angle: Float32 = 0.0  # rad
    loss: Float32 = 0.0  # W
    contact: bool = False


@compiled
def note_before_step(sample: BenchSample, bench: SimulatedBench, frame: SensorFrame, command: CommandFrame) -> None:
    rotor, loss = bench.rotor, 0.0
    for channel in range(CHANNEL_COUNT):
        sample.displacement[channel] = rotor.displacement[channel]
        sample.measured[channel] = frame.displacement[channel]
        sample.command[channel], sample.current[channel] = command.current[channel], rotor.current[channel]
        sample.force[channel] = _magnet_force(rotor, channel)
        loss += coil_loss(rotor, channel)
    sample.time_ns, sample.speed, sample.angle = bench.time_ns, rotor.speed, rotor.angle
    sample.loss, sample.contact = loss, rotor.in_contact


@compiled
def note_after_step(sample: BenchSample, bench: SimulatedBench) -> None:
    """What acted during the step."""
    rotor = bench.rotor
    per_ampere = rotor.inductance / (rotor.dt * rotor.substeps)
    for channel in range(CHANNEL_COUNT):
        before, after = sample.current[channel], rotor.current[channel]
        voltage = per_ampere * (after - before) + rotor.resistance * (before + after) / 2
        sample.voltage[channel] = clamp(voltage, -rotor.max_voltage, rotor.max_voltage)
    for axis in range(6):
        sample.motion[bench.body_axes[axis]] = bench.body_signs[axis] * bench.motion[axis]


@compiled
def _magnet_force(rotor: SimulatedRotor, channel: int) -> float:
    displacement, current, bias = rotor.displacement[channel], rotor.flux_current[channel], rotor.bias[channel]
    if bias:
        return rotor.bias_level * differential_force(
            rotor.ki[channel], bias, rotor.air_gap[channel], displacement, current
        )
    return rotor.kx[channel] * displacement + rotor.ki[channel] * current

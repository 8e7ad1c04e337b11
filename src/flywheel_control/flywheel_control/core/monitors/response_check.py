"""Checks that each displacement sensor sees the rotor move when the bearings push it.

`response_probe` moves the rotor by a fraction of the sensors' noise, and each reading is demodulated at its frequency.
A sensor that is stuck, cut off or weak does not show that motion, and neither does a sound one whose rotor rests on a
backup bearing. The shortfall is summed (a CUSUM test), and the amplitude grows with the sum. So noise only ever raises
the amplitude, and the verdict is made at one that noise cannot hide.
"""

import math
from typing import Final

import numpy as np

from flywheel_control.compiled import clamp, compiled, scaled
from flywheel_control.core.controller import Controller
from flywheel_control.core.controller.signals import TONES
from flywheel_control.core.monitors import response_probe, vibration_notch
from flywheel_control.core.monitors.displacement_check import QUIET_SAMPLES, DisplacementCheck
from flywheel_control.core.monitors.force_balance import ForceBalance
from flywheel_control.core.monitors.gyroscopic_speed import GyroscopicSpeed
from flywheel_control.core.monitors.response_probe import ClosedLoop
from flywheel_control.core.parameters import Parameters
from flywheel_control.link.frames import HOLD_WINDOW
from flywheel_control.machine.axes import (
    AXIAL_BIT,
    AXIAL_CHANNEL,
    AXIS_OF_CHANNEL,
    CHANNEL_COUNT,
    OTHER_DIRECTION,
    RADIAL_BITS,
    RADIAL_CHANNEL_COUNT,
    TRANSLATION_COUNT,
    Z,
)
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array, Record

_HIGH_PASS, _LOW_PASS, _NOTCH_WIDTH = 0.4, 0.3, 0.08  # of the loop's bandwidth
_STAGES = 3  # of the high-pass filter
_TUNING_PERIOD, _JUDGING_PERIOD = 0.01, 0.00055  # s

# The least amplitude that tells within 0.1 s: times a sound sensor's demodulated noise, and times a stuck one's.
_LEAST_MOTION, _LEAST_MOTION_IF_STUCK = 1.7, 3.8
_LEAST_FRACTION = 1e-3  # of the displacement limit
_NOISE_TIME = 0.2  # s, over which the noise is measured
_GROWTH = 0.6  # of the low-pass filter's rate, at the most, so that the response can keep up

# Of the model's response, in phase with it. A rotor 30 % heavier than its file, in bearings 20 % weaker, gives half.
_LEAST_RESPONSE = 0.36  # below which the amplitude grows
_NO_RESPONSE, _NO_RESPONSE_ON_ALERT = 0.28, 0.45  # the loop goes unstable at about 0.35
_STILL, _MASKED = 0.45, 2.2  # in any phase: a reading that hardly moves, and one that moves far more than the probe

_DOUBLING_TIME = 0.02  # s without any response, after which the amplitude has doubled
_FASTEST_CALMING = 6.0  # times as fast, so that one jolt does not undo it
_ALERT_TIME = 0.03  # s at the largest amplitude, after an excursion, an unexplained force or a loss of noise
_FULL_TEST_TIME = 0.1  # s of the same, when asked for
_EXCURSION = 2.0  # of the displacement limit
_CONFIRMATION_TIME = 0.026  # s without a response, at more than half of the largest amplitude
_MOVING = 0.6  # the weight of that time without an alert, if the reading is not still: vibration can mask the probe
_MEAN_TIME = 0.025  # s, over which a steady vibration cancels in the response
_HOPS = (0.006, 0.018)  # s of it, after which the probe changes its tone for the same reason
_MASKED_TIME = 5.0  # s for which it then avoids the last one
_FAILING_TIME = (0.018, 0.01)  # s without a response that are enough for a suspicion, without and with an alert
_WEAK = 2.0  # doubling times, which supports one


class ResponseCheck(Record):
    probe: response_probe.ResponseProbe
    vibration: vibration_notch.VibrationNotch
    high_pass: Final[float]  # filter coefficients
    low_pass: Final[float]
    notch: Final[float]
    low_pass_rate: Final[float]  # 1/s
    demodulation: Final[Array] = np.zeros(TONES, complex)  # undoes the high-pass filter
    least_motion: Final[float]  # m
    excursion: Final[float]
    running: bool = False
    until_tuning: float = 0.0  # s
    unjudged_time: float = 0.0
    masked_tone: int = 0
    masked_for: float = 0.0  # s
    # For each axis.
    least: Array = np.zeros(TRANSLATION_COUNT)  # m, the amplitude while all is well
    noise: Array = np.zeros(TRANSLATION_COUNT)  # m, of the shortfall
    expected: Array = np.zeros(
        (3, TRANSLATION_COUNT)
    )  # m, the amplitude after the closed loop's lag and the two low-pass stages
    mean_expected: Array = np.zeros(TRANSLATION_COUNT)
    # For each channel.
    slow: Array = np.zeros((_STAGES, CHANNEL_COUNT))
    turn: complex = 1 + 0j  # with the rotor
    turn_step: complex = 0j
    synchronous: Array = np.zeros(CHANNEL_COUNT, complex)  # the amplitudes that adaptive notches take out
    at_tilt_tone: Array = np.zeros(CHANNEL_COUNT, complex)
    response: Array = np.zeros((2, CHANNEL_COUNT), complex)  # m, through the two low-pass stages
    mean_response: Array = np.zeros(CHANNEL_COUNT, complex)
    mean_shortfall: Array = np.zeros(CHANNEL_COUNT)
    summed: Array = np.zeros(CHANNEL_COUNT)  # in doubling times
    no_response_time: Array = np.zeros(CHANNEL_COUNT)
    alert_time: Array = np.zeros(CHANNEL_COUNT)
    # The results, as channels.
    unresponsive: int = 0  # it holds until the rotor has landed
    failing: int = 0  # that are well on the way there
    weak: int = 0  # that have raised the probe's amplitude


def new_response_check(
    rig: Rig, bandwidth: float, closed_loop: ClosedLoop | None, own_loop: ClosedLoop | None
) -> ResponseCheck:
    probe, corners = (
        response_probe.new_response_probe(rig, bandwidth, closed_loop, own_loop),
        np.array([_HIGH_PASS, _LOW_PASS, _NOTCH_WIDTH]),
    )
    high_pass, low_pass, notch = 1 - np.exp(-corners * bandwidth * rig.period)
    slow = high_pass / (1 - (1 - high_pass) * np.exp(-1j * probe.frequencies * rig.period))
    least_motion = _LEAST_FRACTION * rig.offset_limit_m
    return ResponseCheck(
        probe=probe,
        vibration=vibration_notch.new_vibration_notch(bandwidth, rig.period),
        high_pass=high_pass,
        low_pass=low_pass,
        notch=notch,
        low_pass_rate=low_pass / rig.period,
        demodulation=2 / (1 - slow) ** _STAGES,
        least_motion=least_motion,
        excursion=min(_EXCURSION * rig.offset_limit_m, rig.radial_clearance / 4),
        noise=np.full(
            TRANSLATION_COUNT, max(4 * rig.displacement_sensor.noise_m * math.sqrt(low_pass / 2), least_motion)
        ),
    )


@compiled
def pause(check: ResponseCheck) -> None:
    check.running, check.failing, check.weak = False, 0, 0
    check.probe.force[:] = 0.0
    check.probe.motion[:] = 0.0


@compiled
def alert(check: ResponseCheck) -> None:
    """Test every sensor at the largest amplitude."""
    check.alert_time[:] = _FULL_TEST_TIME


@compiled
def step(
    check: ResponseCheck,
    parameters: Parameters,
    sensors: DisplacementCheck,
    balance: ForceBalance,
    gyroscopic: GyroscopicSpeed,
    controller: Controller,
    uses_own: bool,
    speed: float,
    dt: float,
) -> None:
    """Before the controller's step."""
    probe = check.probe
    if not check.running:
        _restart(check, sensors.reading)
    check.until_tuning, check.masked_for = check.until_tuning - dt, check.masked_for - dt
    if check.until_tuning <= 0:
        avoided_tone = check.masked_tone if check.masked_for > 0 else 0
        tilt_tone = gyroscopic.running * gyroscopic.frequency[gyroscopic.tone]
        response_probe.choose_tone(probe, abs(speed), tilt_tone, check.vibration.frequency, avoided_tone)
        response_probe.tune(probe, parameters, controller, uses_own, speed)
        _tune(check, sensors.roughness, abs(speed) * parameters.period)
    if dt > HOLD_WINDOW:  # an outage jolts the rotor too
        vibration_notch.reset(check.vibration)
        for channel in range(CHANNEL_COUNT):
            check.no_response_time[channel] = max(check.no_response_time[channel] - 2 * dt, 0.0)
    for _ in range(round(dt / parameters.period)):
        probe.phasor *= probe.phasor_step
        check.turn *= check.turn_step

    _demodulate(check, sensors.reading, gyroscopic.running * gyroscopic.phasor)

    check.unjudged_time += parameters.period
    if check.unjudged_time >= _JUDGING_PERIOD:
        dt, check.unjudged_time = check.unjudged_time, 0.0
        check.failing = check.weak = 0
        vibration_notch.tune(check.vibration, probe, dt)
        for channel in range(CHANNEL_COUNT):
            alert_time = _ALERT_TIME if _alarms(check, sensors, balance, channel) else 0.0
            check.alert_time[channel] = max(check.alert_time[channel] - dt, alert_time)
        for axis in range(TRANSLATION_COUNT):
            if check.unresponsive & (AXIAL_BIT if axis == Z else RADIAL_BITS):
                probe.motion[axis] = 0.0
            else:
                _judge(check, parameters, balance, axis, dt)
    response_probe.push(probe)


@compiled
def _alarms(check: ResponseCheck, sensors: DisplacementCheck, balance: ForceBalance, channel: int) -> bool:
    """Without a motion sensor no axial force counts as unexplained, so a smaller reading has to do."""
    is_axial = channel == AXIAL_CHANNEL
    excursion = check.excursion / 2 if is_axial and not balance.has_motion else check.excursion
    is_quiet = is_axial and sensors.quietness[channel] >= QUIET_SAMPLES  # a radial sensor has failed by that alone
    return is_quiet or balance.unexplained >> channel & 1 == 1 or abs(sensors.reading[channel]) > excursion


@compiled
def _restart(check: ResponseCheck, readings: Array) -> None:
    check.running, check.until_tuning = True, 0.0
    vibration_notch.reset(check.vibration)
    for channel in range(CHANNEL_COUNT):
        for stage in range(_STAGES):
            check.slow[stage, channel] = readings[channel] * (stage == 0)
        check.response[0, channel] = check.response[1, channel] = check.synchronous[channel] = 0.0
        check.mean_response[channel] = check.summed[channel] = check.no_response_time[channel] = 0.0
    for axis in range(TRANSLATION_COUNT):
        check.expected[0, axis] = check.expected[1, axis] = check.expected[2, axis] = check.mean_expected[axis] = 0.0


@compiled
def _channels_along(axis: int) -> range:
    return range(AXIAL_CHANNEL, CHANNEL_COUNT, 2) if axis == Z else range(axis, RADIAL_CHANNEL_COUNT, 2)


@compiled
def _tune(check: ResponseCheck, roughness: Array, turn_step: float) -> None:
    check.until_tuning = _TUNING_PERIOD
    check.turn, check.turn_step = check.turn * (1 / abs(check.turn)), complex(math.cos(turn_step), math.sin(turn_step))
    for axis in range(TRANSLATION_COUNT):
        least = max(_LEAST_MOTION * check.noise[axis], check.least_motion)
        for channel in _channels_along(axis):
            least = max(least, _LEAST_MOTION_IF_STUCK * roughness[channel] / 2 * math.sqrt(check.low_pass / 2))
        check.least[axis] = least


@compiled
def _demodulate(check: ResponseCheck, readings: Array, tilt_tone: complex) -> None:
    """Without the road, the unbalance, the gyroscopic measurement's tone and any strong vibration."""
    expected, response, turn = check.expected, check.response, check.turn
    high_pass, low_pass, notch = check.high_pass, check.low_pass, check.notch
    for axis in range(TRANSLATION_COUNT):
        expected[0, axis] += high_pass * (check.probe.motion[axis] - expected[0, axis])
        expected[1, axis] += low_pass * (expected[0, axis] - expected[1, axis])
        expected[2, axis] += low_pass * (expected[1, axis] - expected[2, axis])
        reference = check.demodulation[check.probe.tone] * response_probe.phasor_along(check.probe, axis).conjugate()
        for channel in _channels_along(axis):
            value = readings[channel]
            for stage in range(_STAGES):
                check.slow[stage, channel] += high_pass * (value - check.slow[stage, channel])
                value -= check.slow[stage, channel]
            value -= (check.synchronous[channel] * turn).real
            if tilt_tone != 0:
                value -= (check.at_tilt_tone[channel] * tilt_tone).real
                check.at_tilt_tone[channel] += scaled(tilt_tone.conjugate(), notch * value)
            check.synchronous[channel] += scaled(turn.conjugate(), notch * value)
            value = vibration_notch.filtered(check.vibration, channel, value)
            demodulated = scaled(reference * check.vibration.correction[channel], value)
            response[0, channel] += scaled(demodulated - response[0, channel], low_pass)
            response[1, channel] += scaled(response[0, channel] - response[1, channel], low_pass)


@compiled
def _judge(check: ResponseCheck, parameters: Parameters, balance: ForceBalance, axis: int, dt: float) -> None:
    """Set an axis's amplitude by the worse of its sensors, and name one that does not respond to the largest."""
    least, largest, worst = check.least[axis], check.probe.largest[axis], 0.0
    motion, expected, most_summed = check.probe.motion[axis], check.expected[2, axis], math.sqrt(largest / least)
    check.mean_expected[axis] += (expected - check.mean_expected[axis]) * dt / _MEAN_TIME
    for channel in _channels_along(axis):
        response = check.response[1, channel]
        check.mean_response[channel] += scaled(response - check.mean_response[channel], dt / _MEAN_TIME)
        shortfall = _LEAST_RESPONSE * expected - response.real
        _measure_noise(check, channel, shortfall, dt)
        # As by a rotor that bounces on a backup bearing.
        is_masked = response.real**2 + response.imag**2 > (_MASKED * expected + 8 * check.noise[axis]) ** 2
        growth = 1.0 if is_masked else max(shortfall / (_LEAST_RESPONSE * least), -_FASTEST_CALMING)
        summed = clamp(check.summed[channel] + growth * dt / _DOUBLING_TIME, 0.0, most_summed)
        is_alert = check.alert_time[channel] > 0
        check.summed[channel] = most_summed if is_alert else summed
        worst = max(worst, check.summed[channel])

        is_right_on_average = (
            abs(check.mean_response[channel] - check.mean_expected[axis]) < check.mean_expected[axis] / 3
        )
        evidence = _evidence(response, expected, is_alert, is_right_on_average) if motion > largest / 2 else -1.0
        if _is_confirmed(check, channel, evidence * dt):
            check.unresponsive |= _culprits(parameters, balance, channel)
        check.failing |= (check.no_response_time[channel] > _FAILING_TIME[int(is_alert)]) << channel
        check.weak |= (check.summed[channel] > _WEAK) << channel
    check.probe.motion[axis] = min(
        least * (1 + worst**2), max(motion, least) * (1 + _GROWTH * check.low_pass_rate * dt), largest
    )


@compiled
def _evidence(response: complex, expected: float, is_alert: bool, is_right_on_average: bool) -> float:
    """Against a sensor, for each second. Negative if it speaks for the sensor."""
    if abs(response - expected) < expected / 2:
        return -2.0
    least = _NO_RESPONSE_ON_ALERT if is_alert else _NO_RESPONSE
    if response.real > least * expected and abs(response) < _MASKED * expected:
        return -0.6
    if abs(response) < _STILL * expected:
        return 1.0
    return -0.6 if is_right_on_average else 1.0 if is_alert else _MOVING


@compiled
def _is_confirmed(check: ResponseCheck, channel: int, evidence: float) -> bool:
    before = check.no_response_time[channel]
    after = check.no_response_time[channel] = max(before + evidence, 0.0)
    has_settled = check.masked_for < _MASKED_TIME - (_HOPS[1] - _HOPS[0]) * 0.9
    if has_settled and (before < _HOPS[0] <= after or before < _HOPS[1] <= after):
        check.masked_tone, check.masked_for, check.until_tuning = check.probe.tone, _MASKED_TIME, 0.0
    return after > _CONFIRMATION_TIME


@compiled
def _measure_noise(check: ResponseCheck, channel: int, shortfall: float, dt: float) -> None:
    """Towards the deviation that a third of the samples exceed, which a jolt hardly moves."""
    axis, deviation = AXIS_OF_CHANNEL[channel], shortfall - check.mean_shortfall[channel]
    check.mean_shortfall[channel] += deviation * check.low_pass_rate * dt / 20
    growth = (abs(deviation) > check.noise[axis]) - 1 / 3
    check.noise[axis] = max(check.noise[axis] * (1 + growth * dt / _NOISE_TIME), check.least_motion / 2)


@compiled
def _culprits(parameters: Parameters, balance: ForceBalance, channel: int) -> int:
    """Contact hampers both channels of a radial bearing. The one at fault is the one that presses the rotor there.

    A bouncing rotor disturbs the other bearing's too, so a sensor that seems to have drifted is named as well.
    """
    other, residual = OTHER_DIRECTION[channel], balance.residual
    pull = parameters.kx[other] * parameters.clearance[other]
    pressing = other if abs(residual[other]) > abs(residual[channel]) + pull / 2 else channel
    return 1 << pressing | (0 if channel == AXIAL_CHANNEL else balance.slightly_off & RADIAL_BITS)

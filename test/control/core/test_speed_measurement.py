"""The gyroscopic check of the encoder: how far it rocks the rotor, and what it still finds."""

import numpy as np
import pytest

from flywheel_control.core.faults import Fault, Faults, latched_channels
from flywheel_control.core.monitors.speed_bound import take_measurement
from flywheel_control.core.supervisor import Request
from flywheel_control.runtime.clients import TopicsLoop
from flywheel_sim.plant.trace import peak_offset
from flywheel_sim.runs.node_inputs import Schedule, new_node_inputs
from flywheel_sim.runs.offline import simulate
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from flywheel_tools.tuning.gain_sweep import stiffest_gains
from support import LONG_RIG, driven, noiseless

READING = 600.0  # rad/s


@pytest.mark.parametrize("seed", range(4))
def test_the_check_after_a_run_up_keeps_a_long_rotor_within_its_target(seed):
    drive = driven(rig=LONG_RIG, roughness="B", speed_kmh=50, rotor_speed_rpm=6000, duration_s=4, seed=seed)
    stiff = Schedule.fixed(stiffest_gains(LONG_RIG, drive.rotor_speed), drive.duration)
    assert peak_offset(simulate(LONG_RIG, drive, stiff)) < LONG_RIG.housing_sensors.offset_target_m


def test_gains_that_soften_during_a_measurement_do_not_make_it_rock_the_rotor_further():
    rig = noiseless(LONG_RIG)
    drive = driven(rig=rig, speed_kmh=0, rotor_speed_rpm=1000)
    stiff = Schedule.fixed(stiffest_gains(rig, drive.rotor_speed), 3.02)  # and then the fallback gains
    bench = SoftwareInLoop(rig, drive, node_inputs=new_node_inputs(stiff))
    bench.loop.ask(Request.LEVITATE)
    bench.run(3)
    probe = bench.loop.core.gyroscopic_speed
    bench.loop.core.speed_bound.unchecked_time, probe.tilt, probe.tone = np.inf, probe.largest_tilt, 0
    bench.run(0.35)
    assert probe.running and bench.observed.peak_offset == pytest.approx(0.3 * rig.offset_limit_m, rel=0.3)


class Check:
    """An encoder that is due to be checked, with the results made up."""

    def __init__(self):
        core = TopicsLoop(LONG_RIG).core
        self.bound, self.encoder, self.probe = core.speed_bound, core.speed_check, core.gyroscopic_speed
        self.bound.least_reading = self.bound.most_reading = self.encoder.speed = READING
        self.bound.unchecked_time, self.faults = 100.0, Faults()

    def passes(self, speed, deviation):
        self.probe.speed, self.probe.deviation = speed, deviation
        take_measurement(self.bound, self.encoder, self.probe, self.faults, True)
        return self.bound.unchecked_time == 0


def test_an_uncertain_result_passes_only_if_it_is_close_to_the_encoders():
    assert [Check().passes(ratio * READING, 90) for ratio in (0.5, 1, 1.5, 2)] == [False, True, False, False]


def test_an_encoder_that_reads_half_the_speed_is_isolated_however_noisy_the_first_results():
    check = Check()
    while not check.passes(2 * READING, 400 * check.probe.least_tilt / check.probe.tilt):
        pass
    assert list(latched_channels(check.faults)) == [Fault.SPEED_SIGNAL.label]


def test_a_tone_that_the_road_masks_is_not_tried_again_at_a_larger_amplitude():
    check, tones = Check(), []
    for _ in range(3):
        tones.append(int(check.probe.tone))
        assert not check.passes(READING, (3000, 600)[tones[-1]] * check.probe.least_tilt / check.probe.tilt)
    assert tones == [0, 1, 1]

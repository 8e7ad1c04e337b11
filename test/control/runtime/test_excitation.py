"""The request by which commissioning has the loop excite the rotor."""

import numpy as np
import pytest

from flywheel_control.core import excitation
from flywheel_control.core.excitation import FADE_SAMPLES, PERIOD_SAMPLES, Excitation, new_request
from flywheel_control.files.config import InputError
from flywheel_control.runtime import double_buffer
from flywheel_control.runtime.layout import SharedMailbox
from flywheel_control.runtime.link_server import ExcitationCopy, take_excitation
from flywheel_tools.commissioning.running_loop import sole_right_to_excite


class Served:
    def __init__(self):
        self.mailbox, self.running, self.progress = SharedMailbox(), Excitation(), ExcitationCopy()

    def post(self, request):
        double_buffer.write(self.mailbox.excitation, request)

    @property
    def is_finished(self):
        return self.running.serial == self.mailbox.excitation.version and self.running.samples_left == 0

    def currents(self, frames):
        currents = np.zeros((frames, 5))
        for sequence, current in enumerate(currents):
            if self.running.samples_left > 0:
                excitation.add(self.running, sequence, 8.0, current)
            take_excitation(self.mailbox, self.running, self.progress)
        return currents


def steady(amperes, samples=3000):
    return new_request(np.full((PERIOD_SAMPLES, 5), amperes), samples, 8.0)


def test_a_request_is_limited_fades_in_and_out_and_ends_by_itself():
    loop = Served()
    loop.post(steady(100))
    assert not loop.is_finished
    currents = loop.currents(3200)
    assert currents.max() == pytest.approx(1.2, abs=1e-3) and np.abs(np.diff(currents, axis=0)).max() < 2e-3
    assert loop.is_finished and not currents[-100:].any()


def test_a_writer_that_is_killed_half_way_starts_nothing_and_blocks_nobody():
    loop = Served()
    loop.post(steady(1, 2200))
    loop.currents(1200)
    buffer = loop.mailbox.excitation
    buffer.slots[double_buffer.spare_slot(buffer)]["waves"][:100] = -30_000
    currents = loop.currents(FADE_SAMPLES + 200)
    assert currents.min() == 0 and np.abs(np.diff(currents, axis=0)).max() < 2e-3 and not currents[-100:].any()

    loop.post(steady(0.5))
    assert loop.currents(1200)[-1] == pytest.approx(0.5, abs=1e-3)


def test_requests_and_takeovers_at_any_moment_never_start_a_mixture():
    loop, rng, started = Served(), np.random.default_rng(0), 0
    for index in range(1, 120):
        loop.post(request := steady(index / 200, 20))
        for _ in range(rng.integers(1, 150)):
            was_running = loop.running.samples_left > 0
            if rng.random() < 0.005:  # the standby has a copy of its own
                loop.progress = ExcitationCopy()
            loop.currents(1)
            if loop.running.samples_left > 0 and not was_running:
                started += 1
                assert (loop.running.waves == request.waves).all()
    assert started > 20


def test_a_second_measurement_is_refused(tmp_path):
    with sole_right_to_excite(str(tmp_path)), pytest.raises(InputError, match="another measurement"):
        sole_right_to_excite(str(tmp_path))

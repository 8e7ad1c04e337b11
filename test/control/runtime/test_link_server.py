"""Frames that queue up, in the control step and on a loopback socket."""

import contextlib
import threading

import numpy as np
import pytest

from flywheel_control.core.faults import Fault
from flywheel_control.core.sample import Sample
from flywheel_control.core.step import control_step
from flywheel_control.core.supervisor import Request, State
from flywheel_control.link.frames import COMMAND_DTYPE
from flywheel_control.link.udp import open_link
from flywheel_control.records import copy_of
from flywheel_control.runtime import double_buffer
from flywheel_control.runtime.layout import Private, Published, SharedMailbox
from flywheel_control.runtime.link_server import serve
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from support import PATIENCE, RIG, driven


class Levitating:
    """A loop that holds a rotor, its last millisecond's commands, and the frames that come next."""

    def __init__(self):
        bench = SoftwareInLoop(RIG, driven(speed_kmh=0, rotor_speed_rpm=0, duration_s=1))
        bench.loop.ask(Request.LEVITATE)
        self.recent_mean = bench.run(0.4)["command"]["current"][-10:].mean(axis=0)
        self.loop, self.mailbox = copy_of(bench.loop.core), bench.loop.mailbox
        self.frames = bench.run(0.01)["frame"].copy()

    def step(self, frame, overtaken):
        sample = Sample(frame=frame)
        control_step(self.loop, self.mailbox, sample, overtaken)
        return sample

    def serve_queue(self, datagrams, commands):
        """All are queued before the server starts. Gives the commands that came back, the samples and the status."""
        listen, peer = free_loopback_addresses(2)
        shared, published, ring = SharedMailbox(), Published(), np.zeros(64, Sample.dtype)
        double_buffer.write(shared.requests, self.mailbox)
        with open_link(listen, peer, 0.01) as link, open_link(peer, listen, PATIENCE) as bench:
            for datagram in datagrams:
                bench.send(datagram.tobytes())
            arguments = (link.fileno(), Private(loop=self.loop), shared, published, ring, 1)
            with contextlib.ExitStack() as stack:
                (server := threading.Thread(target=serve, args=arguments)).start()
                stack.callback(server.join)
                stack.callback(setattr, shared, "quit", True)
                received = np.frombuffer(b"".join(bench.recv(100) for _ in range(commands)), COMMAND_DTYPE)
        return received, ring[: published.written], double_buffer.read(published.status)


def counted(faults):
    return {fault: faults.counts[fault] for fault in Fault if faults.counts[fault]}


def test_an_overtaken_frame_gets_the_recent_mean_and_the_controller_steps_as_if_it_had_been_lost():
    queued, lossy = Levitating(), Levitating()
    for frame in queued.frames[:3]:
        sample = queued.step(frame, overtaken=True)
        assert (sample.held, sample.in_order, sample.command.sequence) == (True, True, frame["sequence"])
        assert sample.command.current == pytest.approx(queued.recent_mean, abs=1e-6)
    for frame in queued.frames[3:]:
        sample = queued.step(frame, overtaken=False)
        assert not sample.held
        assert sample.command.current == pytest.approx(lossy.step(frame, overtaken=False).command.current, abs=1e-6)
    assert (counted(queued.loop.faults), counted(lossy.loop.faults)) == ({Fault.LATE_FRAME: 3}, {Fault.LOST_FRAME: 3})


def test_every_queued_frame_is_answered_and_only_the_newest_steps_the_controller():
    queued, lossy = Levitating(), Levitating()
    commands, samples, status = queued.serve_queue(queued.frames[:5], commands=5)
    assert commands["sequence"].tolist() == queued.frames["sequence"][:5].tolist()
    assert samples["overtaken"].tolist() == samples["held"].tolist() == [True] * 4 + [False]
    assert (samples["frame"] == queued.frames[:5]).all() and (samples["command"] == commands).all()
    assert commands["current"][:4] == pytest.approx(np.tile(queued.recent_mean, (4, 1)), abs=1e-6)
    newest = lossy.step(lossy.frames[4], overtaken=False).command.current
    assert (
        commands["current"][4] == pytest.approx(newest, abs=1e-6) and np.abs(newest - queued.recent_mean).max() > 0.01
    )
    assert (status.state, counted(status.faults)) == (State.LEVITATING, {Fault.LATE_FRAME: 4})


@pytest.mark.parametrize("order", [(1, 1), (1, 0)], ids=["repeated", "older"])
def test_a_frame_is_not_overtaken_by_one_that_is_no_newer(order):
    queued = Levitating()
    _, samples, status = queued.serve_queue(queued.frames[list(order)], commands=2)
    assert (samples["overtaken"].tolist(), samples["held"].tolist()) == ([False, False], [False, True])
    assert counted(status.faults) == {Fault.LOST_FRAME: 1, Fault.LATE_FRAME: 1}


def test_a_malformed_datagram_in_the_queue_is_counted_and_costs_no_frame():
    queued = Levitating()
    first, second = queued.frames[:1], queued.frames[1:2]
    commands, samples, status = queued.serve_queue([first, second.view(np.uint8)[:-1], second], commands=2)
    assert commands["sequence"].tolist() == queued.frames["sequence"][:2].tolist() and not samples["held"][-1]
    assert (samples["frame"] == queued.frames[:2]).all() and status.faults.counts[Fault.MALFORMED_FRAME] == 1

"""Starts a bearing loop. All that can fail or needs SciPy happens here, so the loop's own process gets only tables."""

import os
import time

import numpy as np

from flywheel_control.core.handover import Handover
from flywheel_control.core.loop import ControlLoop
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.monitors.tilt_limit import new_tilt_limit
from flywheel_control.design.disk_cache import cached
from flywheel_control.files.config import InputError
from flywheel_control.link.udp import open_link
from flywheel_control.machine.identity import digest
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.runtime.layout import Private, Published
from flywheel_control.runtime.link_server import publish_status
from flywheel_control.runtime.locks import claim
from flywheel_control.runtime.loop_memory import LAYOUT_DIGEST, LoopMemory, map_record
from flywheel_control.runtime.loop_options import LoopOptions
from flywheel_control.runtime.loop_process import LOOP, POLL_TIME, loop_program
from flywheel_control.runtime.processes import ProcessOwner
from flywheel_control.runtime.real_time import init_robust_mutex
from flywheel_control.runtime.state_keeper import inheritance_of, recall, succeed


def attach_or_start(options: LoopOptions, dead_loop: LoopMemory | None = None) -> LoopMemory:
    """The loop on that address, once it serves the link. A new one inherits from the last."""
    while (turn := claim(f"starting-{options.listen}")) is None:  # of two starters, the second finds the first's loop
        time.sleep(0.01)
    with turn:
        memory = LoopMemory.attach(options.listen) or _start(options, dead_loop)
    memory.check_serves(digest(options.rig), options.peer)
    return memory


def designed_loop(rig: Rig) -> ControlLoop:
    """Kept on disk, so that a node needs no SciPy once its launcher has asked. Raises InputError for a refused rig."""

    def design() -> Array:
        from flywheel_control.design.assembly import new_control_loop

        return np.array([new_control_loop(rig)]).view(np.uint8)

    return cached(__file__, digest(rig), design).view(ControlLoop.dtype).view(np.recarray)[0]


def new_memory(options: LoopOptions, loop: ControlLoop, dead_loop: LoopMemory | None = None) -> LoopMemory:
    """With the last loop's inheritance passed to `loop`, and published."""
    inheritance = inheritance_of(dead_loop) if dead_loop else None
    if options.on_bench:
        inheritance = recall(options.listen, options.rig, inheritance)
    if inheritance:
        inheritance.pass_to(loop)
    published = Published(
        layout=LAYOUT_DIGEST,
        rig_digest=digest(options.rig).encode(),
        peer=str(options.peer).encode(),
        gain_region=loop.gain_region,
        replaces_a_loop=dead_loop is not None,
    )
    publish_status(published, loop, Mailbox())
    memory = LoopMemory.create(options.listen, published)
    memory.mailbox.stop = bool(dead_loop and dead_loop.mailbox.stop)
    if options.on_bench:
        succeed(options.listen, memory)
    return memory


def _start(options: LoopOptions, dead_loop: LoopMemory | None) -> LoopMemory:
    with (
        open_link(options.listen, options.peer, POLL_TIME) as link,
        os.fdopen(os.memfd_create("loop"), "r+b") as private,
    ):
        loop = designed_loop(options.rig)
        if options.firmware_identity:
            loop.handover = Handover(identity=options.firmware_identity)
        if not options.may_spin:
            loop.tilt_limit = new_tilt_limit(0.0, loop.tilt_limit.allowance)
        memory = new_memory(options, loop, dead_loop)
        try:
            with memory.file:
                os.pwrite(private.fileno(), np.array([Private(loop=loop)]).tobytes(), 0)
                init_robust_mutex(map_record(private.fileno(), Private, writable=True).serving)
                descriptors = (link.fileno(), private.fileno(), memory.file.fileno())
                owner = ProcessOwner({LOOP: loop_program(LOOP, options, descriptors)})
                owner.start(LOOP)
                if options.on_bench:
                    owner.wait(LOOP)  # for the process that detaches it
            ready = LoopMemory.attach(options.listen)
        except BaseException:  # such as Ctrl-C, after which nobody else would stop it
            memory.mailbox.stop = True
            raise
    if ready is None:
        raise InputError("the bearing loop could not start")
    return ready

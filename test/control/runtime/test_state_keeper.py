"""What a new loop on a bench recalls. The loops here are only their memory and their keeper."""

import contextlib
import json
import os
from pathlib import Path

import pytest

from flywheel_bringup.shipped import find
from flywheel_control.core.faults import Fault
from flywheel_control.core.mailbox import Mailbox
from flywheel_control.core.status import Status
from flywheel_control.core.supervisor import Request, State
from flywheel_control.design.assembly import new_control_loop
from flywheel_control.files.config import save
from flywheel_control.machine.rig import load_rig
from flywheel_control.runtime import double_buffer, state_file
from flywheel_control.runtime.inheritance import Inheritance
from flywheel_control.runtime.layout import Published
from flywheel_control.runtime.link_server import publish_status
from flywheel_control.runtime.locks import free_loopback_addresses
from flywheel_control.runtime.loop_memory import LoopMemory, memory_path
from flywheel_control.runtime.loop_options import LoopOptions
from flywheel_control.runtime.loop_start import new_memory
from flywheel_control.runtime.operator_requests import start_must_wait, start_refusal
from flywheel_control.runtime.state_file import read_state, state_path, write_state
from flywheel_control.runtime.state_keeper import STATE_LOST, StateKeeper, last_memory_path, saving_problem
from support import RIG, RIG_FILE, changed_rig, wait_until

AMPLIFIER = 1 << Fault.AMPLIFIER
FAULTED = Inheritance.of(Status()).model_copy(update={"latched_faults": AMPLIFIER})


class Loops:
    def __init__(self):
        self.listen, self.peer = free_loopback_addresses(2)
        self.file, self.memory = state_path(self.listen), None

    def start(self, rig=RIG, survivor=None):
        """In place of the last loop, which is thereby killed."""
        if self.memory:
            self.publish()
        self.core = new_control_loop(rig)
        self.memory = new_memory(LoopOptions(listen=self.listen, peer=self.peer, rig=rig), self.core, survivor)
        self.keeper = StateKeeper(self.listen, self.memory)
        return self.core

    def publish(self):
        """As the loop does with each frame."""
        publish_status(self.memory.published, self.core, Mailbox())

    def levitating(self):
        core = self.start()
        core.supervisor.state, core.supervisor.wanted_up = State.LEVITATING, True
        self.publish()
        return core

    @contextlib.contextmanager
    def saving(self):
        self.publish()
        self.keeper.start()
        try:
            yield
        finally:
            self.publish()
            self.keeper.close()

    def lose_memory(self):
        last_memory_path(self.listen).unlink(missing_ok=True)
        memory_path(self.listen).unlink(missing_ok=True)


@pytest.fixture
def loops():
    loops = Loops()
    yield loops
    loops.lose_memory()


def test_a_fault_outlasts_any_number_of_killed_loops_without_the_disk(loops):
    loops.levitating().faults.latched = AMPLIFIER
    LoopMemory.create(loops.listen, Published())  # a start that is killed before it has taken the last loop's place
    assert [loops.start().faults.latched for _ in range(2)] == [AMPLIFIER] * 2
    assert "reset_fault" in start_refusal(loops.memory, RIG.period) and not start_must_wait(loops.memory, RIG.period)


def test_a_fault_is_saved_while_the_loop_runs_and_holds_for_another_rig_until_it_is_reset(loops):
    core = loops.levitating()
    with loops.saving():
        core.faults.latched = AMPLIFIER
        loops.publish()
        wait_until(lambda: loops.file.exists() and read_state(loops.file)[0].latched_faults)
    assert not last_memory_path(loops.listen).exists()
    core = loops.start(changed_rig(name="another", rotor={"mass_kg": 23}))
    assert core.faults.latched == AMPLIFIER
    with loops.saving():
        core.faults.latched = 0
    assert loops.start().faults.latched == 0


@pytest.mark.parametrize(("asked", "spins_down"), [(Request.LAND, True), (Request.RESET_FAULT, False)])
def test_a_land_in_the_mailbox_is_inherited(loops, asked, spins_down):
    loops.levitating()
    double_buffer.write(loops.memory.mailbox.requests, Mailbox(request=asked, request_serial=1))
    assert loops.start().inherits_spin_down == spins_down


def test_the_file_alone_never_lets_a_rotor_spin_on(loops):
    loops.levitating()
    with loops.saving():
        pass
    assert not read_state(loops.file)[0].spin_down and loops.start().inherits_spin_down


def test_a_stop_goes_on_as_a_spin_down_and_ends_only_a_survivors_loop(loops):
    loops.levitating()
    stopped = loops.memory
    stopped.mailbox.stop = True
    core = loops.start()
    assert core.inherits_spin_down and not loops.memory.mailbox.stop and start_must_wait(loops.memory, RIG.period)
    loops.memory.published.written = 10_000
    assert not start_must_wait(loops.memory, RIG.period) and start_refusal(loops.memory, RIG.period) is None
    core.supervisor.state = State.SPINNING_DOWN
    loops.publish()
    assert "spin-down" in start_refusal(loops.memory, RIG.period)
    loops.start(survivor=stopped)
    assert loops.memory.mailbox.stop


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[:60],
        lambda text: "\0" * len(text),
        lambda text: text.replace('"format_version":1', '"format_version":2'),
        lambda text: text.replace('"heat":[', '"heat":[0,'),
        lambda text: text.replace('"latched_faults":', '"latched_faults":99999999999999999999'),
    ],
    ids=["empty", "cut", "zeroed", "newer", "misshapen", "overflowing"],
)
def test_a_damaged_file_latches_a_fault(loops, damage):
    write_state(loops.file, FAULTED)
    loops.file.write_text(damage(loops.file.read_text()))
    core = loops.start()
    assert core.faults.latched == STATE_LOST and core.inherits_spin_down


def test_no_more_time_is_assumed_than_has_surely_passed(loops, monkeypatch):
    monkeypatch.setattr(state_file, "uptime", lambda: 1000.0)
    write_state(loops.file, FAULTED)
    monkeypatch.setattr(state_file, "uptime", lambda: 1030.0)
    assert read_state(loops.file) == (FAULTED, 30)
    monkeypatch.setattr(state_file, "_boot_id", lambda: "another")
    monkeypatch.setattr(state_file, "uptime", lambda: 20.0)
    assert read_state(loops.file) == (FAULTED, 20)


def test_saving_again_needs_no_new_space_and_a_power_cut_leaves_a_whole_file(loops, monkeypatch):
    def space():
        return sorted((path.stat().st_ino, path.stat().st_size) for path in loops.file.parent.iterdir())

    write_state(loops.file, FAULTED)
    before, replace = space(), Path.replace
    for faults in (1, 2):
        write_state(loops.file, FAULTED.model_copy(update={"latched_faults": faults}))
        assert space() == before

    def cut(source, target):
        if source.suffix == cut_at:
            raise InterruptedError
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", cut)
    for cut_at, faults in ((".spare", 2), (".old", AMPLIFIER), (".spare", AMPLIFIER), (None, AMPLIFIER)):
        with pytest.raises(InterruptedError) if cut_at else contextlib.nullcontext():
            write_state(loops.file, FAULTED)
        assert json.loads(loops.file.read_text())["inheritance"]["latched_faults"] == faults


def test_a_disk_that_fails_is_reported_and_loses_nothing_before_a_reboot(loops, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    core = loops.levitating()
    core.faults.latched = AMPLIFIER
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        with loops.saving():
            assert "No space" in wait_until(lambda: saving_problem(loops.listen))
    assert loops.start().faults.latched == AMPLIFIER
    with loops.saving():
        wait_until(lambda: not saving_problem(loops.listen))


@pytest.mark.parametrize("name", [path.stem for path in RIG_FILE.parent.glob("*.yaml")])
def test_the_launchers_copy_of_a_rig_is_the_same_rig(tmp_path, name):
    rig = load_rig(find("rig", name))
    save(tmp_path / "copy.yaml", rig, "")
    assert load_rig(tmp_path / "copy.yaml") == rig

"""The owner of processes, with a small program that notes each start and each SIGTERM."""

import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from flywheel_control.runtime import processes
from flywheel_control.runtime.processes import Lifetime, ProcessOwner, Program
from support import is_running, started, wait_until

WORKER = """
import os, signal, sys
log, behaviour = open(sys.argv[1], "a", buffering=1), sys.argv[2]
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
log.write(f"{os.getpid()}\\n")
if behaviour.isdigit():
    sys.exit(int(behaviour))
while signal.sigtimedwait([signal.SIGTERM], 600) and behaviour == "stubborn":
    pass
log.write("ended\\n")
"""


@pytest.fixture
def worker(tmp_path):
    (tmp_path / "worker.py").write_text(WORKER)

    def program(name, behaviour="orderly", lifetime=Lifetime.ENDS_WITH_OWNER):
        (tmp_path / name).touch()
        return Program("worker", [str(tmp_path / name), behaviour], lifetime, {"PYTHONPATH": str(tmp_path)})

    return program


def log(program):
    return Path(program.arguments[0]).read_text().split()


def running(program, starts=1):
    wait_until(lambda: len(log(program)) >= starts, "the program")
    return psutil.Process(int(log(program)[starts - 1]))


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(processes, "time", clock)
    return clock


def test_a_program_that_dies_is_named_once_and_restarted_after_a_second(worker, clock):
    programs = {name: worker(name) for name in ("victim", "bystander")}
    with ProcessOwner(programs) as owner:
        bystander = running(programs["bystander"])
        for starts in (1, 2):
            running(programs["victim"], starts).kill()
            assert wait_until(lambda: list(owner.restart_ended())) == ["victim"]
            clock.now += 0.75
            assert not list(owner.restart_ended()) and owner.exit_statuses() == {"victim": -signal.SIGKILL}
            clock.now += 0.25
            assert not list(owner.restart_ended()) and owner.is_running("victim")
        assert is_running(running(programs["victim"], 3)) and is_running(bystander)
    assert log(programs["bystander"]) == [str(bystander.pid), "ended"]


def test_a_program_that_refuses_its_input_is_restarted_only_after_ten_seconds(worker, clock):
    with ProcessOwner({"refusing": (program := worker("refusing", "2"))}) as owner:
        wait_until(lambda: list(owner.restart_ended()))
        first = owner.processes["refusing"]
        for clock.now, is_restarted in ((9.9, False), (10.0, True)):
            list(owner.restart_ended())
            assert (owner.processes["refusing"] is not first) == is_restarted
        wait_until(lambda: len(log(program)) == 2)


def test_an_error_in_the_owner_ends_every_program_in_order_even_a_suspended_one(worker):
    programs = {"plain": worker("plain"), "suspended": worker("suspended", lifetime=Lifetime.OUTLIVES_OWNER)}
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    with pytest.raises(ZeroDivisionError), ProcessOwner(programs) as owner:
        running(programs["plain"])
        running(programs["suspended"]).suspend()
        raise ZeroDivisionError
    assert owner.exit_statuses() == {"plain": 0, "suspended": 0}
    assert [log(program)[-1] for program in programs.values()] == ["ended", "ended"]
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers


def test_a_program_that_ignores_the_stop_is_killed(worker, monkeypatch):
    monkeypatch.setattr(processes, "_GRACE_TIME", 0.1)
    with ProcessOwner({"stubborn": (program := worker("stubborn", "stubborn"))}) as owner:
        running(program)
    assert owner.exit_statuses() == {"stubborn": -signal.SIGKILL}


def test_a_start_that_fails_stops_the_programs_before_it(worker):
    broken = Program("worker", [], Lifetime.ENDS_WITH_OWNER, {"BAD=NAME": ""})
    owner = ProcessOwner({"first": worker("first"), "broken": broken})
    with pytest.raises(ValueError, match="environment"), owner:
        pass
    assert list(owner.exit_statuses()) == ["first"]


def test_each_lifetime_holds_when_the_owner_is_killed(worker):
    programs = {lifetime.name: worker(lifetime.name, lifetime=lifetime) for lifetime in Lifetime}
    listed = ", ".join(
        f"{name!r}: Program('worker', {each.arguments}, Lifetime.{name}, {each.environment})"
        for name, each in programs.items()
    )
    script = f"import time\nfrom {processes.__name__} import *\nwith ProcessOwner({{{listed}}}): time.sleep(600)"
    with started([sys.executable, "-c", script]) as owner:
        ending, outliving, detached = (running(program) for program in programs.values())
        try:
            wait_until(lambda: detached not in owner.children(recursive=True), "the detachment")
            assert {ending, outliving} <= set(owner.children()) and os.getsid(ending.pid) != os.getsid(owner.pid)
            owner.kill()
            wait_until(lambda: not is_running(ending), "the program's end")
            assert is_running(outliving) and is_running(detached)
            assert [log(program)[1:] for program in programs.values()] == [["ended"], [], []]
        finally:
            for process in filter(is_running, (outliving, detached)):
                process.kill()

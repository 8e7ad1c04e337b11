"""Parameters are read-only. mypy refuses an assignment to a `Final` field, but not one to an element of it."""

import numpy as np
import pytest

from flywheel_control.core.faults import Fault, labels
from flywheel_control.core.supervisor import Request, State
from flywheel_control.records import Record
from flywheel_sim.runs.software_in_loop import SoftwareInLoop
from support import FLEXIBLE_RIG, RIG, driven

FAULTS = ("lost@1.2+0.0025", "spike@1.3", "non-finite@1.4+0.001", "restart@1.5", "imu-dead@1.6+0.1", "shock@2.5")


def parameters(records, path="loop", *, is_final=False):
    """The bytes of every `Final` field in an array of records, however deep it lies. Padding is left out."""
    if not records.dtype.names:
        return {path: records.tobytes()} if is_final else {}
    kind = next(kind for kind in Record.__subclasses__() if kind.dtype == records.dtype)
    found = {}
    for name in kind.dtype.names:
        found |= parameters(records[name], f"{path}.{name}", is_final=is_final or name in kind.parameter_names)
    return found


def changed(before, loop):
    return [path for path, value in parameters(np.array([loop])).items() if value != before[path]]


@pytest.mark.parametrize("rig", [RIG, FLEXIBLE_RIG], ids=lambda rig: rig.name)
def test_no_parameter_changes_through_lift_off_gain_requests_faults_and_landing(rig):
    drive = driven({"type": "bump", "at_s": 2, "height_m": 0.04}, rig=rig, roughness="B", duration_s=4)
    bench = SoftwareInLoop(rig, drive, *FAULTS, "speed-zero@2.7+0.4")
    client, loop, states, gains = bench.loop, bench.loop.core, set(), set()
    before = parameters(np.array([loop]))
    client.ask(Request.LEVITATE)
    for step in range(200):
        client.ask_for_gains(loop.guard.gains * (np.nan if step % 7 == 0 else 0.95))
        client.pass_imu(np.array([0, 0, 9.81, 0, 0, 1e-3 * step]), step * 50_000_000, 0.005)
        samples = bench.run(0.05)
        states, gains = states | set(samples["state"]), gains | set(samples["gains"][:, 0, 0])
        assert not changed(before, loop)

    assert states == set(State) - {State.LANDED}
    assert len(gains) > 100 and loop.faults.counts[Fault.REJECTED_GAINS] > 0
    assert {"touchdown", "speed_signal"} <= set(labels(loop.faults.latched))
    for request in (Request.RESET_FAULT, Request.LEVITATE, Request.LAND):
        client.ask(request)
        bench.run(2.5)
    assert bench.state == State.LANDED and not changed(before, loop)


def test_a_change_to_one_element_of_a_parameter_would_be_seen():
    loop = SoftwareInLoop(RIG, driven(duration_s=1)).loop.core
    before = parameters(np.array([loop]))
    loop.gain_region.p_range[-1, -1, -1] += 1
    loop.tilt_limit.rated_speed += 1
    loop.recovery_time += 1  # state
    assert sorted(changed(before, loop)) == ["loop.gain_region.p_range", "loop.tilt_limit.rated_speed"]

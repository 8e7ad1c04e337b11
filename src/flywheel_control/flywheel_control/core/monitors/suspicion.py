"""Withholds the spin permit while a displacement sensor may be hiding a touchdown.

The force balance and the response check latch a fault only once they are sure, and a rotor can graze its backup bearing
long before that. A permit can be given back, so it goes on weaker evidence: much from either check, or some from both.
"""

from flywheel_control.compiled import compiled
from flywheel_control.core.faults import Fault, Faults, watch_signals
from flywheel_control.core.monitors.force_balance import ForceBalance
from flywheel_control.core.monitors.response_check import ResponseCheck
from flywheel_control.records import Record

_HOLD_TIME = 0.5  # s without evidence, after which the permit returns
_RING_DOWN_TIME = 0.5  # s, for which a resonance that commissioning has excited may mask the probe


class Suspicion(Record):
    time_left: float = 0.0
    ring_down: float = 0.0
    channels: int = 0  # the result


@compiled
def step(
    suspicion: Suspicion, balance: ForceBalance, response: ResponseCheck, excited: bool, faults: Faults, dt: float
) -> None:
    suspicion.ring_down = _RING_DOWN_TIME if excited else max(suspicion.ring_down - dt, 0.0)
    failing = response.failing if suspicion.ring_down == 0 else 0
    evident = balance.far_off | failing | balance.slightly_off & (response.weak | suspicion.channels)
    if evident and not faults.latched:
        suspicion.channels, suspicion.time_left = suspicion.channels | evident, _HOLD_TIME
    else:
        suspicion.time_left -= dt
        suspicion.channels *= suspicion.time_left > 0
    watch_signals(faults, Fault.SUSPECT_SENSOR, suspicion.channels, dt)

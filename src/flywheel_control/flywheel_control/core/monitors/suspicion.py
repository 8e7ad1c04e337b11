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


class Suspicion(Record):
    time_left: float = 0.0
    channels: int = 0  # the result


@compiled
def step(suspicion: Suspicion, balance: ForceBalance, response: ResponseCheck, faults: Faults, dt: float) -> None:
    evident = balance.far_off | response.failing | balance.slightly_off & (response.weak | suspicion.channels)
    if evident and not faults.latched:
        suspicion.channels, suspicion.time_left = suspicion.channels | evident, _HOLD_TIME
    else:
        suspicion.time_left -= dt
        suspicion.channels *= suspicion.time_left > 0
    watch_signals(faults, Fault.SUSPECT_SENSOR, suspicion.channels, dt)

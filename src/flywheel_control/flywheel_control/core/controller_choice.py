"""When the user's own controller has the rotor, and when the designed one does, on its fallback gains.

The designed one lifts off and lands, and takes over in any trouble, since only it has been checked for those cases.
"""

import math
from typing import Final

from flywheel_control.compiled import compiled
from flywheel_control.core.faults import Fault, Faults, count
from flywheel_control.records import Record

_FIRST_WAIT = 1.0  # s


class ControllerChoice(Record):
    has_own: Final[bool] = False
    highest_speed: Final[float] = math.inf  # rad/s, for the user's
    uses_own: bool = False
    wait: float = 0.0  # s until it may again
    next_wait: float = _FIRST_WAIT


@compiled
def restart(choice: ControllerChoice) -> None:
    choice.uses_own, choice.wait, choice.next_wait = False, 0.0, _FIRST_WAIT


@compiled
def step(
    choice: ControllerChoice,
    faults: Faults,
    is_calm: bool,
    is_excursion: bool,
    is_in_trouble: bool,
    speed: float,
    dt: float,
) -> bool:
    """Returns whether the choice has changed. `is_calm` says that the rotor is levitated, and by this loop."""
    choice.wait -= dt
    is_in_trouble |= abs(speed) > choice.highest_speed
    if choice.uses_own and is_excursion:  # one that is unstable on the real machine gets ever fewer tries
        choice.wait, choice.next_wait = choice.next_wait, 2 * choice.next_wait
    elif is_excursion or is_in_trouble:
        choice.wait = max(choice.wait, _FIRST_WAIT)
    used_own, choice.uses_own = choice.uses_own, choice.has_own and is_calm and choice.wait <= 0
    count(faults, Fault.CONTROLLER_FALLBACK, used_own and choice.wait > 0)
    return choice.uses_own != used_own

"""Measures, fits, designs from the fitted rig file and measures again, until that file no longer changes."""

from dataclasses import dataclass, field

import numpy as np
from pydantic import ValidationError

from flywheel_bringup.notices import say
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import Rig
from flywheel_control.units import RPM
from flywheel_tools.commissioning.first_lift import Lift
from flywheel_tools.commissioning.frequency_response import Measurement
from flywheel_tools.commissioning.identification import Identified, as_written, identify, spins_as_signalled
from flywheel_tools.commissioning.verdict import Verdict, judge
from flywheel_tools.terminal.errors import RunError

MOST_ROUNDS = 4
_FIRST_SPEED, _NEXT_SPEED = 0.11, 2.2  # of the top speed, and of the last measurement's
# The relative changes that call for another design and measurement.
_COEFFICIENT_CHANGE, _EDDY_CHANGE, _FREQUENCY_CHANGE, _DAMPING_CHANGE = 0.02, 0.2, 0.003, 0.5


@dataclass(frozen=True)
class Round:
    rig: Rig  # from which the controller was designed
    measurement: Measurement
    verdict: Verdict
    found: Identified
    direction: bool | None  # whether the rotor spins as signalled
    fitted: Rig | None  # as a file would have it
    problems: list[str]  # of the fit

    @property
    def added_modes_at_rest(self) -> bool:
        """So that their gyroscopic terms are unknown."""
        has_more = len(self.found.rig.rotor.bending_modes) > len(self.rig.rotor.bending_modes)
        return has_more and abs(self.measurement.response.speed) <= self.rig.motor.landing_speed_rpm * RPM


@dataclass(frozen=True)
class Outcome:
    rounds: list[Round]
    rig: Rig | None  # to be written
    is_measured: bool = False  # the last verdict is that rig's, or that of one too close to it to differ
    problems: list[str] = field(default_factory=list)  # beside those of the last round


def evaluated(filed: Rig, rig: Rig, measurement: Measurement, *, has_seen_direction: bool = False) -> Round:
    """`rig` held the rotor. Its caution, and any notches beyond those of `filed`, served only to find the modes."""
    say("Fitting the rig file to the measurement.")
    found, fitted, problems = identify(rig, measurement), None, []
    if not found.has_nominal_delay:
        problems.append("the loop's delay is not the one sample for which the gains are checked")
    direction = has_seen_direction or spins_as_signalled(rig, measurement, found)  # whose wrong fit is the slowest
    if direction is False:
        problems.append("the rotor turns against its speed and angle, which must count anticlockwise from above")
    elif found.fits:
        known_to = _modes_known_to(rig, found.rig, abs(measurement.response.speed) / RPM)
        confirmed = direction or rig.motor.direction_confirmed
        motor = rig.motor.model_copy(update={"direction_confirmed": confirmed, "modes_known_to_rpm": known_to})
        kept = {"motor": motor, "cautious": False, "notches": filed.notches}
        try:
            fitted = as_written(rig, found.for_design.model_copy(update=kept))
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ")
            problems.append(f"the identified values contradict the rest of the rig file, so none was written: {reason}")
    else:
        problems.append(
            "the rig file's model does not fit the measurement, so no rig file was written. Keep the vehicle still, "
            "and describe any resonance"
        )
    return Round(rig, measurement, judge(rig, measurement), found, direction, fitted, problems)


def _modes_known_to(rig: Rig, found: Rig, speed_rpm: float) -> float | None:
    """A mode's gyroscopic terms show only at speed, so each measurement allows a little over twice its own."""
    known_to, top_speed = rig.motor.modes_known_to_rpm, rig.motor.top_speed_rpm
    if len(found.rotor.bending_modes) > len(rig.rotor.bending_modes):
        known_to = _FIRST_SPEED * top_speed
    known_to = known_to and max(known_to, round(_NEXT_SPEED * speed_rpm))
    return known_to if known_to and known_to < top_speed else None


def concluded(first: Round, lift: Lift | None) -> Outcome:
    """`lift` is None where the loop is somebody else's, whose controller must stay."""
    rounds = [first]
    while (fitted := rounds[-1].fitted) is not None:
        measured = rounds[-1].rig
        if not _differ(measured, fitted):
            return Outcome(rounds, measured if len(rounds) > 1 else fitted, is_measured=True)
        if len(rounds) == MOST_ROUNDS:
            problem = f"the fit still changed after {MOST_ROUNDS} measurements, so the file has the last values tried"
            return Outcome(rounds, measured, is_measured=True, problems=[problem])
        say("Designing the controller from the fitted values. For a flexible rotor, that takes a minute or two.")
        try:
            admissible_region(fitted)
        except InputError as error:
            problem = f"the new rig file has no feasible design, so nothing was lifted with it: {error}"
            return Outcome(rounds, fitted, problems=[problem.removesuffix(".")])
        if lift is None:
            return Outcome(rounds, fitted)
        try:
            measurement = lift(fitted, not any(each.added_modes_at_rest for each in rounds))
        except (RunError, InputError) as error:
            problem = f"the measurement with the new rig file failed, so do not use that file: {error}"
            return Outcome(rounds, fitted, problems=[problem.removesuffix(".")])
        rounds.append(evaluated(fitted, fitted, measurement, has_seen_direction=bool(rounds[-1].direction)))
    return Outcome(rounds, None)


def _differ(measured: Rig, fitted: Rig) -> bool:
    """Shapes and gyroscopic terms count as soon as they change, since the fit changes them only with good reason."""

    def kept(rig: Rig) -> list[object]:
        shapes = [(mode.shape_at_bearings, mode.shape_at_sensors) for mode in rig.rotor.bending_modes]
        return [shapes, (rig.rotor.gyroscopic_matrix or ())[1:], rig.motor.direction_confirmed, rig.cautious]

    def values(rig: Rig) -> dict[float, list[float]]:
        rotor = rig.rotor
        return {
            _COEFFICIENT_CHANGE: [*rig.kx, *rig.ki, rotor.transverse_inertia_kg_m2, rotor.polar_inertia_kg_m2],
            _EDDY_CHANGE: [bearing.eddy_bandwidth_hz for bearing in rig.bearings],
            _FREQUENCY_CHANGE: [mode.frequency_hz for mode in rotor.bending_modes],
            _DAMPING_CHANGE: [mode.damping_ratio for mode in rotor.bending_modes],
        }

    return kept(measured) != kept(fitted) or not all(
        np.allclose(values(fitted)[change], old, rtol=change, atol=0) for change, old in values(measured).items()
    )

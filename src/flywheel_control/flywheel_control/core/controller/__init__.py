"""The feedback controller: from the error of the rotor's five axes to a force on each.

The rest of the control step uses only the names here, so another controller takes the PID's place by providing them:

    reset(controller)                                   forget the past, at lift-off
    schedule(controller, gains, speed, speed_is_known)  take the operating point, before each step
    step(controller, inputs, outputs)                   one sample; see `signals`
    stiffness(controller, group, frequency)             roughly its force per error, at any frequency
    response(controller, group, tone)                   exactly that, at one of the response probe's frequencies
    linear_state(controller)                            the arrays that hold its state, for `linear_form`
"""

from flywheel_control.core.controller.pid import Pid as Controller
from flywheel_control.core.controller.pid import linear_state, reset, response, schedule, step, stiffness

__all__ = ["Controller", "linear_state", "reset", "response", "schedule", "step", "stiffness"]

"""The feedback controller: from the error of the rotor's five axes to a force on each.

The rest of the control step uses only the names here, so another controller takes the PID's place by providing them:

    reset(controller)                                   forget the past, at lift-off
    schedule(controller, gains, speed, speed_is_known)  take the operating point, before each step
    step(controller, inputs, outputs)                   one sample; see `signals`
    stiffness(controller, group, frequency)             roughly its response, for the parts that inject a sinusoid
    response(controller, group, terms)                  exactly that, at a frequency that `term_responses` tabulated
"""

from flywheel_control.core.controller.linear_form import term_responses
from flywheel_control.core.controller.pid import Pid as Controller
from flywheel_control.core.controller.pid import reset, response, schedule, step, stiffness

__all__ = ["Controller", "reset", "response", "schedule", "step", "stiffness", "term_responses"]

"""Design an H∞ controller with python-control, and compare it with the PID in sensitivity and on a speed bump.

It needs Slycot: `pip install '.[synthesis]'`. Run it with `python examples/h_infinity.py`. It writes the controller,
which the commands take as `--controller`, and a report with both runs laid over each other.
"""

import control
import numpy as np
import pandas as pd

import flywheel

# N/m. The plant is scaled so that a bearing of this stiffness has a gain of one. More makes a stiffer design.
STIFFNESS = 1e7

s = control.tf("s")
DISPLACEMENT_WEIGHT = (s / 2 + 60) / (s + 0.06)  # aims for a sensitivity of 2, with integral action below 120 rad/s
CURRENT_WEIGHT = 0.15 * ((s / 6000 + 1) / (s / 60_000 + 1)) ** 2  # rolls the controller off above 6000 rad/s


def continuous(system: control.StateSpace) -> control.StateSpace:
    """The inverse of Tustin's rule. `hinfsyn` needs a continuous plant, and this keeps stability and H∞ norms."""
    a, b, c, d = control.ssdata(system)
    unit, rate = np.eye(len(a)), 2 / system.dt
    inverse = np.linalg.inv(a + unit)
    return control.ss(rate * inverse @ (a - unit), 2 * rate * inverse @ b, c @ inverse, d - c @ inverse @ b)


def design(rig: flywheel.Rig) -> control.StateSpace:
    """Minimise the weighted displacement and current that sensor noise and a load on the bearings cause."""
    plant = flywheel.plant(rig, speed_rpm=rig.motor.nominal_speed_rpm)
    count, amperes_per_metre = plant.ninputs, STIFFNESS / rig.bearings[0].ki

    def block(system: control.LTI, source: str, target: str) -> control.StateSpace:
        return control.ss(system, inputs=count, outputs=count, input_prefix=source, output_prefix=target)

    def on_each_channel(weight: control.LTI) -> control.StateSpace:
        return control.append(*[control.ss(weight)] * count)

    weighted = control.interconnect(
        [
            control.summing_junction(["current", "load"], "drive", dimension=count),
            block(continuous(plant) * amperes_per_metre, "drive", "displacement"),
            control.summing_junction(["displacement", "noise"], "reading", dimension=count),
            block(on_each_channel(DISPLACEMENT_WEIGHT), "reading", "displacement_cost"),
            block(on_each_channel(CURRENT_WEIGHT), "current", "current_cost"),
        ],
        inplist=["noise", "load", "current"],
        outlist=["displacement_cost", "current_cost", "reading"],
    )
    # minreal also balances the states. Without that, hinfsyn's search on this plant does not end.
    controller, _, gamma, _ = control.hinfsyn(weighted.minreal(), count, count)
    print(f"H∞ controller: {controller.nstates} states, gamma = {gamma:.2f}")
    # hinfsyn closes the loop with positive feedback, as flywheel does.
    return control.c2d(controller * amperes_per_metre, rig.period, "tustin")


def peak_sensitivity(rig: flywheel.Rig, speed_rpm: float) -> float:
    """Of the worst channel, as ISO 14839-3 defines it. Below 3 is its zone A."""
    loop = flywheel.controller(rig, speed_rpm=speed_rpm) * flywheel.plant(rig, speed_rpm=speed_rpm)
    sensitivity = control.feedback(control.ss([], [], [], np.eye(loop.ninputs)), loop, sign=1)
    response = sensitivity.frequency_response(np.geomspace(10, 0.99 * np.pi / rig.period, 400))
    return float(response.magnitude.diagonal().max())


pid = flywheel.load_rig("reference")
h_infinity = flywheel.with_controller(pid, design(pid))
flywheel.save_controller(h_infinity, "h_infinity.npz")

# The PID's sensitivity is that of its fallback gains. On the bump it has the scheduler's, and both have feedforward.
runs, figures = {}, {}
for name, rig in {"PID": pid, "H∞": h_infinity}.items():
    runs[name] = flywheel.simulate(rig, "bump")
    figures[name] = {
        "peak sensitivity at standstill": peak_sensitivity(rig, 0),
        "peak sensitivity at nominal speed": peak_sensitivity(rig, rig.motor.nominal_speed_rpm),
        "permitted speed (r/min)": flywheel.permitted_speed_rpm(rig),
        "bump: peak displacement (µm)": runs[name].summary["peak_offset_um"],
        "bump: peak current (A)": runs[name].summary["peak_current_a"],
        "bump: mean loss (W)": runs[name].summary["mean_loss_w"],
    }
print("Simulated:", pd.DataFrame(figures).round(2), sep="\n")
runs["H∞"].write_report("h_infinity.html", compare=runs["PID"], labels=("H∞", "PID"))

"""The rotor's physics against closed forms and python-control."""

import math

import control
import numpy as np
import pytest
import scipy

import linear_reference
from flywheel_bringup.shipped import find
from flywheel_control.core.controller.cross_feedback import factors
from flywheel_control.core.gain_region import speed_band
from flywheel_control.design.axis_model import axis_model
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.machine.axes import AXIAL, GROUP_COUNT, RADIAL, TILT, D, P
from flywheel_control.machine.modal_model import ModalModel, modal_model
from flywheel_control.machine.rig import load_rig
from flywheel_control.units import GRAVITY
from flywheel_sim.plant import trace
from flywheel_sim.plant.rotor import advance, new_rotor, place
from flywheel_sim.runs.offline import simulate
from support import FLEXIBLE_RIG, LONG_RIG, RIG, changed_rig, driven, noiseless, shaken, unaided

LEVEL = np.array([0, 0, GRAVITY, 0, 0, 0, 0, 0, 0.0])
NO_MAGNETS = {"force_per_displacement_n_per_m": 0}


def centred(rig):
    rotor = new_rotor(rig)
    place(rotor, np.zeros(3))
    return rotor


def history(rotor, samples, field, command=(0,) * 5):
    values = []
    for _ in range(samples):
        advance(rotor, np.array(command, float), 0.0, LEVEL)
        values.append(rotor[field].copy())
    return np.array(values)


def test_left_alone_the_rotor_falls_as_a_hyperbolic_cosine():
    rotor = centred(noiseless())
    rotor.position[RADIAL] = rotor.position[AXIAL] = 1e-6
    x, z = history(rotor, 200, "position")[-1, [RADIAL, AXIAL]]
    assert x == pytest.approx(1e-6 * math.cosh(math.sqrt(8e5 / 22) * 0.02), rel=1e-3)
    assert z == pytest.approx(1e-6 * math.cosh(math.sqrt(6e5 / 22) * 0.02), rel=1e-3)


def test_a_free_rotor_nutates_forwards_at_the_inertia_ratio_and_keeps_its_energy():
    rotor = centred(changed_rig(noiseless(), radial=NO_MAGNETS))
    rotor.speed, rotor.velocity[TILT] = 1000, 0.01
    whirl = history(rotor, 2000, "velocity")[:, TILT]
    assert np.diff(np.unwrap(np.angle(whirl))).mean() / RIG.period == pytest.approx(1000 * 0.25 / 0.16, rel=1e-3)
    assert np.abs(whirl) == pytest.approx(0.01, rel=1e-6)


def test_a_free_unbalanced_rotor_circles_its_centre_of_mass():
    rotor = centred(changed_rig(radial=NO_MAGNETS))
    rotor.speed, rotor.position[RADIAL], rotor.velocity[RADIAL] = 500, -2e-6, -2e-6j * 500
    assert np.abs(history(rotor, 300, "position")[:, RADIAL]) == pytest.approx(2e-6, rel=0.01)


def test_many_coupled_modes_move_as_the_matrix_exponential_of_their_equations_says():
    rig, rng, speed = (
        changed_rig(
            noiseless(FLEXIBLE_RIG), radial=NO_MAGNETS, axial=NO_MAGNETS, displacement_sensor={"sample_rate_hz": 50_000}
        ),
        np.random.default_rng(1),
        900,
    )
    few, lateral = modal_model(rig), np.array([[1], [1], [0]])
    model = ModalModel(
        np.append(few.mass, [22, 22, 22]),
        np.append(few.frequency, [700, 1100, 1600]),
        np.append(few.damping_ratio, [0.002, 0.01, 0.05]),
        np.pad(few.gyroscopic, (0, 3)),
        *(np.hstack([shapes, lateral * rng.normal(size=(3, 3))]) for shapes in (few.at_bearings, few.at_sensors)),
        np.pad(few.housing, ((0, 0), (0, 3))),
    )
    coupled, coupling, modes = np.array([TILT, -3, -2, -1]), rng.normal(size=(4, 4)), len(model.mass)
    model.gyroscopic[np.ix_(coupled, coupled)] += (
        0.1 * (coupling + coupling.T) * np.sqrt(np.outer(*[model.mass[coupled]] * 2))
    )
    rotor = new_rotor(rig, model)
    place(rotor, np.zeros(3))
    rotor.speed, rotor.velocity[coupled] = speed, 1e-3 * rng.normal(size=4)

    rates = 1j * speed * model.gyroscopic / model.mass[:, None] - np.diag(2 * model.damping_ratio * model.frequency)
    system = np.block([[np.zeros((modes, modes)), np.eye(modes)], [-np.diag(model.frequency**2), rates]])
    expected = scipy.linalg.expm(system * 500 * rig.period)[:modes, modes:] @ rotor.velocity[:modes]
    assert history(rotor, 500, "position")[-1, :modes] == pytest.approx(expected, abs=0.01 * np.abs(expected).max())
    resolvent = np.linalg.inv(500j * np.eye(2 * modes) - system)[:modes, modes:] / model.mass
    assert model.receptance(np.array([500.0]), speed)[0] == pytest.approx(resolvent, rel=1e-9, abs=1e-20)


def test_the_supply_voltage_limits_a_current_step_as_in_an_rl_circuit():
    currents = history(centred(RIG), 20, "current", command=[50, 0, 0, 0, 0])[:, 0]
    assert currents[1] == pytest.approx(100 / 0.8 * (1 - math.exp(-0.8 / 4e-3 * 2e-4)), rel=0.01)
    assert currents.max() == pytest.approx(8, rel=1e-4)


def test_the_backup_bearings_stop_a_falling_rotor():
    rotor = centred(noiseless())
    rotor.position[RADIAL], rotor.position[AXIAL] = 1e-6 + 1e-6j, 1e-6
    displacement = history(rotor, 5000, "displacement")
    assert np.hypot(*displacement[:, :2].T).max() < 290e-6
    assert [np.hypot(*displacement[-1, :2]), displacement[-1, 4]] == pytest.approx([250e-6] * 2, rel=0.02)
    assert rotor.in_contact


def test_steady_currents_carry_the_load_and_the_gyroscopic_moment():
    drive = shaken(3, 300, lambda t: min(max(t - 1.5, 0), 1) * np.array([5, 0, 3, 0, 0.5, 0]))
    upper_x, upper_y, lower_x, lower_y, axial = simulate(unaided(noiseless()), drive)["current"][-1]
    assert [upper_x, lower_x, axial] == pytest.approx([22 * 5 / 240] * 2 + [22 * 3 / 160], rel=1e-3)
    assert [upper_y, lower_y] == pytest.approx(np.array([-1, 1]) * 0.25 * 300 * 0.5 / 0.24 / 120, rel=1e-3)


@pytest.mark.parametrize("rig", [RIG, LONG_RIG, FLEXIBLE_RIG], ids=lambda rig: rig.name)
def test_the_closed_loop_answers_a_jolt_as_python_control_does(rig):
    # The reference lacks the response check, whose probe grows to about 1 % of this jolt, and more in a larger one.
    # Just below the speed at which the unbalance is learnt, which the reference leaves out.
    drive = shaken(1.6, 95, lambda t: np.array([3, -2, 3, 0, 0, 0]) * np.interp(t, [1.5, 1.502], [0, 1]))
    rows = simulate(unaided(noiseless(rig)), drive)[300:]

    gains = admissible_region(rig).fallback[speed_band(admissible_region(rig), 95)]
    loop = linear_reference.response_to_force(rig, 95, gains, factors(admissible_region(rig).cross, 95))
    time = np.arange(round(0.1 / rig.period)) * rig.period
    force = np.outer([3, -2, 3], np.interp(time + rig.period / 2, [0, 0.002], [0, 1]))
    expected = control.forced_response(loop, time, force).outputs
    expected = np.asarray(expected)
    offsets = np.max([np.hypot(*expected[:2]), np.hypot(*expected[2:4]), np.abs(expected[4])], axis=0)
    assert rows["offset"] == pytest.approx(offsets.reshape(len(rows), -1).max(axis=1), abs=0.015 * offsets.max())


def test_the_noise_loss_of_the_linear_model_is_the_simulated_one():
    gains = admissible_region(RIG).fallback[0]
    predicted = sum(axis_model(RIG, group).noise_loss(gains[group, P], gains[group, D]) for group in range(GROUP_COUNT))
    assert trace.mean_loss(simulate(unaided(), shaken(4, 0, lambda t: np.zeros(6)))) == pytest.approx(
        predicted, rel=0.03
    )


def test_a_magnetic_circuit_gives_the_coefficients_of_equation_1_and_levitates():
    rig = load_rig(find("rig", "magnetic-circuit"))
    # Worked by hand from the file's dimensions.
    assert [rig.radial.kx, rig.radial.ki] == pytest.approx([3.958e5, 123.15], rel=1e-3)
    assert [rig.axial.kx, rig.axial.ki] == pytest.approx([5.807e5, 155.93], rel=1e-3)
    run = simulate(rig, driven({"type": "bump", "at_s": 2.5, "height_m": 0.07}, rig=rig))
    assert 5e-6 < trace.peak_offset(run) < 25e-6


def test_a_load_beyond_the_bearings_force_is_counted_as_a_touchdown():
    run = simulate(RIG, shaken(2, 0, lambda t: np.array([0, 0, 70 * (1 < t < 1.1), 0, 0, 0])))
    assert trace.touchdowns(run) >= 1
    assert trace.peak_offset(run) > 250e-6

"""The plants' equations, the optimal trajectories, and the policies that imitate them."""

import json

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from browser import check_report
from flywheel_control.machine.modal_model import modal_model
from flywheel_control.units import GRAVITY
from flywheel_sim.plant.rotor import advance, new_rotor, place
from flywheel_tools.policy import closed_loop, pendulum
from flywheel_tools.policy.bearing import bearing_plant
from flywheel_tools.policy.optimal import Optimiser
from flywheel_tools.policy.pendulum import PENDULUM
from support import RIG, flywheel

NOMINAL = np.ones(5)


def test_without_friction_or_current_the_pendulum_keeps_its_energy(monkeypatch):
    def energy(state):
        (s1, s2), (c1, c2), (rate1, rate2) = np.sin(state[:2]), np.cos(state[:2]), state[2:4]
        wheels = [
            (7.53e-4 * (c1 + sign * s1 * s2) ** 2 + 3.95e-4 * (c2**2 + (s1 - sign * c1 * s2) ** 2)) / 2
            for sign in (1, -1)
        ]
        moving = 0.19 * rate1**2 + (0.19 * c1**2 + 0.01 * s1**2) * rate2**2 + np.dot(wheels, state[4:] ** 2)
        return (moving + np.dot([12.5, 6.9], state[:2] ** 2)) / 2 + 1.49 * 9.81 * 0.31 * (1 - c1 * c2)

    monkeypatch.setattr(pendulum, "_WHEEL_FRICTIONS", (0, 0))
    start = np.array([0.5, -0.4, 1, 2, 150, -90])
    path = solve_ivp(
        lambda _, state: pendulum.rates(state, [0, 0], [1, 1, 1, 0, 0], np), (0, 2), start, rtol=1e-10, atol=1e-10
    ).y
    assert [energy(state) for state in path.T] == pytest.approx([energy(start)] * path.shape[1], rel=1e-7)


def test_the_optimum_is_the_lqrs_near_rest_and_keeps_the_limit_far_from_it():
    optimiser, gain = Optimiser(PENDULUM), PENDULUM.regulator(NOMINAL)[0]
    states, inputs = optimiser.solve(PENDULUM.state_scales / 20, NOMINAL)
    assert inputs == pytest.approx(-states @ gain.T, abs=1e-3)
    states, inputs = optimiser.solve(np.array([0.15, -0.1, 1, 1, 50, -50]), NOMINAL)
    assert np.abs(inputs).max() == pytest.approx(3) and np.abs(states @ gain.T).max() > 10
    assert PENDULUM.advance(states[:-1], inputs[:-1], np.ones((len(states) - 1, 5))) == pytest.approx(
        states[1:], abs=1e-4
    )


@pytest.mark.slow
def test_the_shipped_pendulum_policies_meet_their_targets_and_doing_nothing_fails(tmp_path):
    run = flywheel("policy", "evaluate", "--plant", "pendulum", "--starts", 100, "--seed", 7, "--json", folder=tmp_path)
    success = json.loads(run.stdout)["success"]
    assert success["robust"]["nominal"] >= 0.97 and success["robust"]["changed"] >= 0.95
    assert success["nothing"] == {"nominal": 0, "changed": 0} and set(success["nominal"]) == {"nominal", "changed"}
    assert "Costs on changed plants" in check_report(tmp_path / "flywheel-policy-pendulum.html")


@pytest.mark.slow
def test_a_little_training_already_damps_the_pendulum(tmp_path):
    run = flywheel("policy", "train", "--plant", "pendulum", "--effort", 0.02, folder=tmp_path)
    assert run.returncode == 0, run.stderr
    costs = {
        name: closed_loop.run(PENDULUM, trial, 20, 0, changed=True).costs.mean()
        for name, trial in closed_loop.trials(PENDULUM, tmp_path / "models").items()
    }
    assert max(costs["nominal"], costs["robust"]) < 0.6 * costs["nothing"]


@pytest.mark.slow
def test_an_optimal_recovery_works_on_the_simulators_rotor_too():
    start = np.zeros(25)
    start[5:10] = 0.08, -0.05, -0.06, 0.02, 0.05
    states, _ = Optimiser(bearing_plant()).solve(start, NOMINAL)
    rotor, path = new_rotor(RIG), []
    place(rotor, np.zeros(3))
    rotor.speed, rotor.eccentricity = 100 * np.pi, 0
    rotor.velocity[:3] = np.linalg.solve(modal_model(RIG).at_bearings, np.append(start[5:10], 0).view(complex))
    for state in states[:30]:
        path.append(rotor.displacement.copy())
        advance(rotor, state[20:], 0.0, GRAVITY * np.eye(9)[2])
    assert np.abs(path).max() > 50e-6 and np.abs(states[-1, :5]).max() < 5e-6
    assert np.array(path) == pytest.approx(states[:30, :5], abs=20e-6)


@pytest.mark.slow
def test_the_policy_and_the_law_recover_the_rotor_from_shocks_and_doing_nothing_does_not(tmp_path):
    run = flywheel("policy", "evaluate", "--plant", "bearing", "--starts", 100, "--seed", 7, "--json", folder=tmp_path)
    result = json.loads(run.stdout)
    assert result["success"]["robust"] == result["success"]["law"] == {"nominal": 1, "changed": 1}
    assert result["success"]["nothing"] == {"nominal": 0, "changed": 0}
    # A law whose integral winds up on the way back rings for 18 ms.
    assert result["median_time_s"]["robust"]["changed"] < result["median_time_s"]["law"]["changed"] < 0.014

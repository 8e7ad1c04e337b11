"""The health nodes in live graphs."""

import json
import signal

from flywheel_control.core.supervisor import State
from flywheel_control.machine.health_settings import FatigueSettings
from flywheel_control.nodes import messages
from flywheel_control.units import RPM
from flywheel_health.fatigue import FatigueLife
from flywheel_msgs.msg import FatigueHealth, MotorHealth, MotorTelemetry
from flywheel_sim.driving.auxiliaries import inverter
from probe import probe
from support import PATIENCE, changed_rig, flywheel, wait_until, write_yaml


def test_a_simulation_feeds_all_three_and_reports_them_without_ageing_the_real_mount(tmp_path):
    run = flywheel("sim", "bump", "--health", "all", "--json", folder=tmp_path)
    assert run.returncode == 0, run.stderr
    health = json.loads(run.stdout)["health"]
    assert (
        "rotor 2" in health["motor"]
        and "a spin-down needs 14 s" in health["battery"]
        and "damage " in health["fatigue"]
    )
    assert all("advice only" in text for text in health.values())
    assert "Battery health" in (tmp_path / "flywheel-bump.html").read_text() and not (tmp_path / "state").exists()


def test_only_the_motors_own_model_lands_the_rotor_and_a_dead_estimator_does_not(bench):
    def graph(machine):
        motor = {"machine": machine, "winding": {"warn_c": 30, "land_c": 35}}
        rig = write_yaml(bench.folder / "rig.yaml", changed_rig(health={"motor": motor}).model_dump())
        bench.run_graph(
            "--imu", "link", "--levitate", "--rig", rig, "--health", "motor,fatigue", "--fatigue-state", state
        )
        bench.wait_until_at_speed()

    def heat(ros):
        estimates, telemetry = (
            ros.collect(MotorHealth, "health/motor"),
            ros.publisher(MotorTelemetry, "motor/telemetry"),
        )
        electric = dict(
            zip(("current_d", "current_q", "voltage_d", "voltage_q"), inverter(3000 * RPM, 100), strict=True)
        )

        def load():
            header = messages.header((len(estimates) + 1) * 20 * 10**9)
            telemetry.publish(
                MotorTelemetry(
                    header=header, water_outlet=24.0, ambient=23.0, speed=3000 * RPM, torque=100.0, **electric
                )
            )

        return estimates, load

    state = bench.folder / "mount.yaml"
    state.write_text("format_version: 1\nmachine: simulated-bracket\nclosed_damage: 0.6\ndistance_m: 6e6\n")
    bench.emulate()
    with probe("/flywheel") as ros:
        lives = ros.collect(FatigueHealth, "health/fatigue")
        graph("another")
        estimates, load = heat(ros)
        ros.wait_until(lambda: load() or (len(estimates) > 50 and lives))
        assert estimates[-1].advisory and estimates[-1].winding > 35
        assert lives[0].alarm and round(lives[0].remaining_distance / 1e6) == 4
        for name in ("motor_health", "fatigue_health"):
            bench.node(name).kill()
        bench.wait_for(1)
        bench.assert_spinning()
        bench.graph.kill()
        bench.graph.wait()
        wait_until(lambda: not ros.spin() and not ros.node.count_publishers("bearing/status"))

        graph("hust-ipmsm")
        estimates, load = heat(ros)
        ros.wait_until(lambda: load() or bench.state == State.LANDED)
    bench.graph.send_signal(signal.SIGINT)
    bench.graph.wait(PATIENCE)
    bench.assert_landed_unharmed()
    assert "too hot: winding; landing" in bench.log and "NOT RESTORED" not in bench.log
    assert len(list(bench.folder.rglob("motor-reference.yaml"))) == 1
    assert 0.6 <= FatigueLife(FatigueSettings(), state, "simulated-bracket").damage < 0.601

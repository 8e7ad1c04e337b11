"""`flywheel sim` and its launch file, on real ROS."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest

import flywheel as api
from flywheel_bringup.simulation import Simulation
from flywheel_control.inference.network import SHIPPED_MODELS
from flywheel_sim.plant import trace
from flywheel_sim.runs.offline import simulate
from flywheel_tools.offline.scheduled_run import Networks
from flywheel_tools.signals import names
from recordings import replay
from support import (
    FLYWHEEL,
    PATIENCE,
    RIG,
    changed_rig,
    flywheel,
    is_running,
    short_bump,
    started,
    unaided,
    wait_until,
    write_yaml,
)

NODES = ("vehicle_sim", "imu_ingest", "mode_classifier", "gain_scheduler", "bearing_controller", "bearing_loop")


def offline_peak_um(scenario, rig_file="reference"):
    simulation = Simulation.load(str(scenario), str(rig_file))
    rig, drive = simulation.rig, simulation.drive
    return 1e6 * trace.peak_offset(simulate(rig, drive, Networks(SHIPPED_MODELS).schedule(rig, drive)))


def read_until_driving(process):
    assert any(" s  " in line for line in process.stderr), "the run never showed progress"
    return process.children(recursive=True)


def named(processes, name):
    (process,) = (each for each in processes if name in " ".join(each.cmdline()[:3]))
    return process


def test_the_tour_holds_the_rotor_and_names_every_mode(tmp_path):
    run = flywheel("sim", "tour", "--json", folder=tmp_path)
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert result["peak_offset_um"] <= 2.5
    assert result["feedforward_share"] == {"housing": 1}
    offline = api.simulate(RIG, "tour", keep_signals=False).summary
    for figure in ("peak_offset_um", "peak_current_a", "mean_loss_w"):
        assert result[figure] == pytest.approx(offline[figure], rel=0.02)
    assert result["modes"] == offline["modes"]
    assert (result["touchdowns"], result["fallback_share"]) == (0, 0)
    events = [span["mode"] for span in result["modes"] if span["mode"] != "cruise"]
    assert events == ["bump", "bump", "turn", "ramp", "brake"]

    report = (tmp_path / "flywheel-tour.html").read_text()
    for text in ("Simulated", "Disturbance", "detected", "Gains", "100 V limit", "Orbit", "Compensation currents"):
        assert text in report


def test_the_topics_loop_gives_the_offline_result_and_a_recording_that_repeats(tmp_path):
    scenario = short_bump(tmp_path)
    run = flywheel(
        "sim",
        scenario,
        "--loop",
        "topics",
        "--json",
        "--report",
        "r.html",
        "--record",
        "bag",
        "--export",
        "s.parquet",
        folder=tmp_path,
    )
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout)["peak_offset_um"] == pytest.approx(offline_peak_um(scenario), rel=0.02)
    assert "touchdown" not in json.loads(run.stdout)["faults"]
    assert "&lt;a&gt; bump" in (tmp_path / "r.html").read_text()
    comparison = replay(tmp_path / "bag", "--export", tmp_path / "r.parquet")["comparison"]
    simulated, recorded = (pd.read_parquet(tmp_path / name) for name in ("s.parquet", "r.parquet"))
    both = [*names.MEASURED, *names.COMMAND, *names.CURRENT, names.TIME, names.SPEED, names.ANGLE]
    recorded = recorded.drop_duplicates(names.TIME, ignore_index=True)  # a frame is sent again after a stall
    assert len(simulated) == 10_000 and simulated[both].equals(recorded[both][:10_000])
    assert comparison["agrees"] and comparison["currents"]["compared"] >= 10_000


def test_a_latched_fault_is_counted_and_named_with_its_channel(tmp_path):
    kerb = {"type": "bump", "at_s": 1.5, "height_m": 0.3, "length_m": 2}
    scenario = write_yaml(
        tmp_path / "kerb.yaml", {"format_version": 1, "duration_s": 2, "speed_kmh": 100, "events": [kerb]}
    )
    run = flywheel("sim", scenario, "--json", folder=tmp_path)
    assert run.returncode == 1 and json.loads(run.stdout)["faults"]["touchdown"] >= 1, run.stderr
    assert re.search(r"the loop latched touchdown \((upper|lower|axial)", (tmp_path / "flywheel-kerb.html").read_text())


def test_feedforward_from_the_imu_topic_and_a_slow_motor_give_the_offline_result(tmp_path):
    rig = changed_rig(housing_sensors=None, motor={"torque_n_m": 0.1, "unpowered_braking_n_m": 0.01})
    rig_file, scenario = write_yaml(tmp_path / "r.yaml", rig.model_dump()), "bump"
    run = flywheel("sim", scenario, "--rig", rig_file, "--json", folder=tmp_path)
    result = json.loads(run.stdout)
    assert (result["feedforward_share"], result["fallback_share"]) == ({"imu": 1}, 0)
    assert result["peak_offset_um"] == pytest.approx(offline_peak_um(scenario, rig_file), rel=0.02)


def test_a_run_goes_on_without_its_scheduler_and_another_rig_beside_it_runs_on_fallback_gains(tmp_path):
    other = changed_rig(unaided(), rotor={"mass_kg": 25}, offset_limit_m=10e-6)
    rig = write_yaml(tmp_path / "rig.yaml", other.model_dump())
    with started(
        [FLYWHEEL, "sim", "bump", "--json"], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as run:
        processes = read_until_driving(run)
        simulator = named(processes, "vehicle_sim")
        simulator.suspend()
        named(processes, "gain_scheduler").kill()
        beside = flywheel("sim", short_bump(tmp_path), "--rig", rig, "--json", folder=tmp_path)
        simulator.resume()
        result = json.loads(run.communicate(timeout=PATIENCE)[0])
    assert result["fallback_share"] > 0
    assert result["peak_offset_um"] < 25

    assert beside.returncode == 1 and "/sim_2" in beside.stderr and "trained for another rig" in beside.stderr
    result = json.loads(beside.stdout)
    assert result["fallback_share"] == 1
    assert 10 < result["peak_offset_um"] < 25


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_an_interrupted_run_leaves_no_process(tmp_path, number):
    with started([FLYWHEEL, "sim", "tour"], cwd=tmp_path, stderr=subprocess.PIPE) as run:
        processes = read_until_driving(run)
        assert len({named(processes, name) for name in NODES}) == len(processes)
        run.send_signal(number)
        if number == signal.SIGINT:
            assert run.wait(PATIENCE) == 130
            assert not any(map(is_running, processes))
        wait_until(lambda: not any(map(is_running, processes)))
        assert "Traceback" not in run.stderr.read()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "one of brake, bump, city, ramp, table, tour, turn"),
        (["bump", "--models", "."], "classifier.onnx: No such file"),
        (["bump", "--report", "absent/r.html"], "cannot write the report"),
    ],
)
def test_bad_input_exits_2_with_a_message(tmp_path, arguments, message):
    run = flywheel("sim", *arguments, folder=tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert message in run.stderr and "Traceback" not in run.stderr


def test_a_run_needs_no_pytorch():
    modules = (
        "flywheel_tools.commands.sim, flywheel_control.nodes.gain_scheduler, flywheel_control.nodes.mode_classifier"
    )
    check = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_onnx_runtime_keeps_no_telemetry(tmp_path):
    check = "from flywheel_bringup.graph import checked_models; checked_models(None)"
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([sys.executable, "-c", check], env=environment, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))


def test_the_launch_file_runs_a_scenario_and_fails_if_that_does(tmp_path):
    pytest.importorskip("launch_ros", reason="launch_ros is not on PyPI; it comes with a system ROS 2")
    command = [shutil.which("ros2"), "launch", "flywheel_bringup", "sim.launch.py", f"scenario:={short_bump(tmp_path)}"]
    with started(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
        output = run.communicate(timeout=PATIENCE)[0]
    assert re.search(r"done: peak displacement \d+.*, 0 touchdowns", output), output
    assert run.returncode == 0 and "Traceback" not in output and "has died" not in output

    tight = write_yaml(tmp_path / "rig.yaml", changed_rig(unaided(), offset_limit_m=5e-6).model_dump())
    with started([*command, f"rig:={tight}"]) as run:
        assert run.wait(PATIENCE) == 1

"""The live panel, off screen, against a real graph; and what `ros2 param` would show of that graph."""

import contextlib
import math

import numpy as np
import pyqtgraph
import pytest
from rcl_interfaces.srv import DescribeParameters, ListParameters

from flywheel_control.core.supervisor import State
from flywheel_control.nodes.messages import rotor_state_message
from flywheel_msgs.msg import BearingStatus
from flywheel_tools.monitor.charts import OrbitChart
from flywheel_tools.monitor.panel import Panel
from flywheel_tools.nodes.monitor_feed import MonitorFeed
from probe import probe
from support import flywheel, frames, wait_until


@pytest.fixture
def panel(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    pyqtgraph.mkQApp()
    with contextlib.closing(MonitorFeed()) as feed:
        panel = Panel(feed)
        panel.timer.stop()
        yield panel


def test_the_panel_finds_a_graph_shows_it_and_lifts_and_lands_its_rotor(bench, panel):
    def shows(condition):
        wait_until(lambda: panel.refresh() or condition(), "the panel")

    panel.refresh()
    assert panel.state.text() == "no data" and not panel.buttons["levitate"].isEnabled()
    bench.emulate()
    bench.run_graph("--imu", "link")
    shows(lambda: panel.state.text() == "landed" and panel.facts["Mode"].text() == "cruise")
    assert panel.graphs.currentText() == "/flywheel"

    shows(
        lambda: (
            panel.buttons["levitate"].click()
            or ("levitate: " in panel.response.text() and "offers" not in panel.response.text())
        )
    )
    shows(lambda: panel.facts["Speed"].text() == "3000 r/min" and panel.faults.text() == "No faults")
    assert panel.state.text() == "levitating" and "N/µm" in panel.facts["Radial"].text()
    lines = [chart.listDataItems()[0] for chart in panel.findChildren(pyqtgraph.PlotWidget)]
    assert len(lines) == 4 and all(len(line.xData) > 100 for line in lines)
    assert not panel.grab().isNull()
    shows(lambda: panel._feed.readings._clearances == (250e-6,) * 3)

    bench.node("mode_classifier").suspend()
    shows(lambda: "mode_classifier: silent" in panel.faults.text() and panel.facts["Mode"].text() == "–")
    bench.node("mode_classifier").resume()
    shows(panel.buttons["land"].isEnabled)
    panel.buttons["land"].click()
    shows(lambda: panel.state.text() == "landed")
    assert bench.state == State.LANDED and panel.response.text().startswith("land: ")

    with probe("/flywheel") as ros:
        for node in ("bearing_controller", "imu_ingest", "mode_classifier", "gain_scheduler", "bench_driver"):
            names = ros.call(ListParameters, f"{node}/list_parameters").result.names
            names = [name for name in names if name not in ("use_sim_time", "start_type_description_service")]
            request = DescribeParameters.Request(names=names)
            for each in ros.call(DescribeParameters, f"{node}/describe_parameters", request).descriptors:
                assert each.description and (each.read_only or "P " in each.additional_constraints)
                assert each.type not in (2, 3) or each.integer_range or each.floating_point_range, each.name


@pytest.mark.parametrize(
    ("values", "rings", "up_the_page"),
    [
        ({}, ["200", "200"], "y, left"),
        ({"axes": "up,right,forward", "clearances_m": "0.0002 0.0003"}, ["200", "300"], "x, up"),
    ],
    ids=["an earlier release", "horizontal, with four channels"],
)
def test_the_panel_shows_the_bearings_that_the_machine_has(panel, values, rings, up_the_page):
    readings, has_axial = panel._feed.readings, not values
    readings.add_machine(values)
    readings.add_rotor_state(rotor_state_message(frames(5, displacement=[-6e-6, 0, -6e-6, 0, 0])))
    readings.add_status(BearingStatus(offset_limit=60e-6, clearance=[200e-6, 200e-6], loss=18.1))
    readings._status = readings._status._replace(heard_at=math.inf)  # so that it cannot go stale
    panel.refresh()
    orbits, currents = panel.findChildren(OrbitChart), panel._currents
    for chart, ring in zip(orbits, rings, strict=True):
        assert f"clearance {ring} µm" in [label.toPlainText() for label in chart._labels]
        assert chart.getAxis("left").labelText == up_the_page
        sag = np.array(chart.listDataItems()[0].getData())[:, 0]
        assert sag == pytest.approx(-np.arcsinh(1) * np.array([has_axial, not has_axial]), abs=1e-6)
    assert len(currents.getPlotItem().legend.items) == 4 + has_axial
    assert (panel.facts["Axial"].isHidden(), panel.facts["Coil loss"].text()) == (not has_axial, "18.1 W")


def test_without_a_display_the_monitor_says_so(tmp_path, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    run = flywheel("monitor", folder=tmp_path)
    assert run.returncode == 2 and "needs a display" in run.stderr

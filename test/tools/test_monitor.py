"""The live panel, off screen, against a real graph; and what `ros2 param` would show of that graph."""

import contextlib
import math

import numpy as np
import pyqtgraph
import pytest
from pyqtgraph.Qt import QtCore, QtTest
from rcl_interfaces.srv import DescribeParameters, ListParameters
from rclpy.serialization import serialize_message

from flywheel_control.core.gain_region import trimmed
from flywheel_control.core.supervisor import State
from flywheel_control.design.gain_region import admissible_region
from flywheel_control.design.speed_limits import permitted_speed
from flywheel_control.nodes.messages import gains_message, header, rotor_state_message
from flywheel_control.units import RPM
from flywheel_msgs.msg import BearingStatus
from flywheel_tools.monitor.charts import OrbitChart
from flywheel_tools.monitor.panel import Panel
from flywheel_tools.monitor.spectrum import amplitude_spectrum
from flywheel_tools.nodes.monitor_feed import MonitorFeed
from probe import probe
from support import RIG, flywheel, frames, wait_until


@pytest.fixture
def panel(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    pyqtgraph.mkQApp()
    with contextlib.closing(MonitorFeed()) as feed:
        panel = Panel(feed)
        panel.timer.stop()
        yield panel
    panel.deleteLater()  # the garbage collector would take its parts in the wrong order
    QtCore.QCoreApplication.sendPostedEvents(None, QtCore.QEvent.Type.DeferredDelete)


def type_gains(panel, values):
    for field, value in zip(panel.gains.fields.values(), np.ravel(values), strict=True):
        field.setText(str(value))


def show_status(panel, **fields):
    readings = panel._feed.readings
    readings.add_status(BearingStatus(offset_limit=60e-6, clearance=[200e-6, 200e-6], **fields))
    readings._status = readings._status._replace(heard_at=math.inf)  # so that it cannot go stale
    readings._controller = readings._controller._replace(heard_at=math.inf)
    panel.refresh()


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
    speed = f"3000 r/min, of {permitted_speed(RIG) / RPM:.0f} permitted"
    shows(lambda: panel.facts["Speed"].text() == speed and panel.faults.text() == "No latched faults")
    energy = RIG.rotor.polar_inertia_kg_m2 * (3000 * RPM) ** 2 / 2
    shows(lambda: (status := panel._feed.readings.status) and status.stored_energy == pytest.approx(energy, rel=1e-3))
    assert panel.state.text() == "levitating" and "N/µm" in panel.facts["Radial"].text()
    lines = [chart.listDataItems()[0] for chart in panel.findChildren(pyqtgraph.PlotWidget)]
    assert len(lines) == 6
    shows(lambda: all(line.xData is not None and len(line.xData) > 5 for line in lines))
    assert not panel.grab().isNull()
    shows(lambda: panel._feed.readings._clearances == (250e-6,) * 3)

    region = admissible_region(RIG)
    own = region.fallback[12] * [[0.8], [0.8], [1]]
    type_gains(panel, own)
    shows(lambda: panel.gains.apply.click() or panel.gains.confirm.click() or panel.facts["Gains"].text() == "your own")
    shows(lambda: panel.gains.reply.text().startswith("Applied"))
    shows(lambda: bench.newest()["gains"][:2] == pytest.approx(own[:2], rel=0.01))
    beyond_the_edge = 1.05 * trimmed(region, 12, own * [[1, 1], [100, 100], [1, 1]])
    for gains, reply in ((beyond_the_edge, "Applied: trimmed"), (1000 * own, "Refused")):
        type_gains(panel, gains)
        shows(panel.gains.apply.isEnabled)
        panel.gains.apply.click()
        panel.gains.confirm.click()
        shows(lambda reply=reply: panel.gains.reply.text().startswith(reply))
    shows(panel.gains.release.isEnabled)
    panel.gains.release.click()
    shows(lambda: panel.gains.reply.text() == "Back on the scheduler" and panel.facts["Gains"].text() == "scheduled")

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
    readings.add_controller_values(values)
    readings.add_rotor_state(rotor_state_message(frames(5, displacement=[-6e-6, 0, -6e-6, 0, 0])))
    show_status(panel, loss=18.1)
    orbits, currents = panel.findChildren(OrbitChart), panel._currents
    for chart, ring in zip(orbits, rings, strict=True):
        assert f"clearance {ring} µm" in [label.toPlainText() for label in chart._labels]
        assert chart.getAxis("left").labelText == up_the_page
        sag = np.array(chart.listDataItems()[0].getData())[:, 0]
        assert sag == pytest.approx(-np.arcsinh(1) * np.array([has_axial, not has_axial]), abs=1e-6)
    assert len(currents.getPlotItem().legend.items) == 4 + has_axial
    assert (panel.facts["Axial"].isHidden(), panel.facts["Coil loss"].text()) == (not has_axial, "18.1 W")


GAINS = np.array([[5e6, 11e3], [6e6, 14e3], [66e3, 125]])


@pytest.fixture
def sent(panel):
    """The gains that the panel asks for, of a rotor that runs on GAINS."""
    requests = []
    panel.gains._send = requests.append
    show_status(panel, gains=gains_message(GAINS))
    panel.gains.copy.click()
    return requests


def test_gains_start_from_those_in_force_and_only_a_button_sends_them(panel, sent):
    assert [field.text() for field in panel.gains.fields.values()] == [
        "5e+06",
        "1.1e+04",
        "6e+06",
        "1.4e+04",
        "6.6e+04",
        "125",
    ]
    panel.gains.fields[0, 0].setText("7.5e6")
    QtTest.QTest.keyClick(panel.gains.fields[0, 0], QtCore.Qt.Key.Key_Return)
    assert not sent
    panel.gains.apply.click()
    panel.gains.release.click()
    assert sent == [pytest.approx(GAINS * [[1.5, 1], [1, 1], [1, 1]]), None]


@pytest.mark.parametrize("text", ["", "0", "-5", "5,5", "nan", "inf", "five"])
def test_a_gain_that_is_no_positive_number_is_not_sent(panel, sent, text):
    panel.gains.fields[0, 1].setText(text)
    panel.gains.apply.click()
    panel.refresh()
    assert not sent and "a positive number for radial D" in panel.gains.reply.text()


def test_a_large_change_waits_for_a_second_button_which_an_edit_withdraws(panel, sent):
    editor = panel.gains
    editor.fields[2, 0].setText("6.6e3")
    for _ in range(2):
        editor.apply.click()
    panel.refresh()
    assert not sent and editor.reply.text().endswith("tilt P") and not editor.confirm.isHidden()
    editor.fields[2, 0].setText("660e3")
    assert editor.confirm.isHidden()
    editor.apply.click()
    editor.confirm.click()
    assert [gains[2, 0] for gains in sent] == [660e3] and editor.confirm.isHidden()


def test_gains_typed_for_one_graph_never_reach_another(panel, sent):
    panel.graphs.addItems(["/first", "/other"])
    panel.graphs.setCurrentText("/first")
    show_status(panel, gains=gains_message(GAINS))
    panel.gains.copy.click()
    panel.gains.fields[0, 0].setText("50e6")
    panel.gains.apply.click()
    assert not panel.gains.confirm.isHidden()
    panel.graphs.setCurrentText("/other")
    assert panel.gains.confirm.isHidden() and not panel.gains.apply.isEnabled()
    show_status(panel, gains=gains_message(GAINS))
    panel.gains.apply.click()
    assert not sent and all(client.srv_name.startswith("/other/") for client in panel._feed._clients.values())


def test_without_an_axial_bearing_its_gains_are_not_asked_for(panel, sent):
    panel._feed.readings.add_controller_values({"axes": "up,right,forward", "clearances_m": "0.0002 0.0002"})
    panel.gains.fields[1, 0].clear()
    panel.refresh()
    panel.gains.apply.click()
    assert panel.gains.fields[1, 0].isHidden() and sent == [pytest.approx(GAINS)]


def test_an_own_controller_has_no_gains_to_show_or_set(panel, sent):
    panel._feed.readings.add_controller_values({"gains": "own controller"})
    panel.refresh()
    assert (panel.facts["Gains"].text(), panel.facts["Radial"].text()) == ("own controller", "–")
    assert not panel.gains.apply.isEnabled()


def test_faults_are_named_from_the_diagnostics_or_else_from_the_status(panel):
    show_status(panel, faults=["touchdown"], lost_frames=3, other_faults=5)
    assert (panel.faults.text(), panel.counted.text()) == (
        "Latched: touchdown",
        "Counted faults: lost_frame 3, other 5",
    )
    panel._feed.readings.add_controller_values({"lost_frame": "3", "late_frame": "0", "spike": "4", "touchdown": "1"})
    show_status(panel)
    assert panel.counted.text() == "Counted faults: lost_frame 3, spike 4, touchdown 1"


def test_a_status_of_release_0_4_0_is_shown_and_a_damaged_one_is_not(panel):
    today = serialize_message(BearingStatus(state_name="levitating", rotor_speed=3000 * RPM, offset_limit=25e-6))
    panel.graphs.addItem("/old")
    panel.graphs.setCurrentText("/old")
    with probe("/old") as ros:
        statuses = ros.publisher(BearingStatus, "bearing/status")

        def is_shown():
            for data in (today[:-8], today[:40]):
                statuses.publish(data)
            panel.refresh()
            return panel.state.text() == "levitating"

        wait_until(is_shown)
    assert (panel.facts["Speed"].text(), panel.facts["Stored energy"].text()) == ("3000 r/min", "–")


def whirl(count, hertz=51.3):
    """Of 4 µm at the upper bearing alone, about a centre that is off zero."""
    block = frames(count, displacement=20e-6)
    block["displacement"][:, 1] += 4e-6 * np.sin(2 * np.pi * hertz * block["time_ns"] * 1e-9)
    return block


@pytest.mark.parametrize("trouble", ["none", "lost frames", "repeats", "not finite", "an outage", "a restart"])
def test_the_spectrum_has_a_sines_frequency_and_amplitude(trouble):
    block, rng = whirl(8000), np.random.default_rng(0)
    if trouble == "not finite":
        block["displacement"][::500] = np.nan
    block = {
        "lost frames": block[rng.random(len(block)) > 0.1],
        "repeats": np.repeat(block, 2),
        "an outage": np.delete(block, np.s_[1000:4000]),
        "a restart": np.concatenate([whirl(20_000, 300)[-3000:], block[:5000]]),
    }.get(trouble, block)
    frequency, amplitudes = amplitude_spectrum(block["time_ns"], block["displacement"])
    assert frequency[amplitudes[:, 0].argmax()] == pytest.approx(51.3, abs=0.7)
    assert amplitudes.max(axis=0) == pytest.approx([4e-6, 0, 0], rel=0.04, abs=1e-9)


def test_there_is_no_spectrum_of_a_few_samples_or_of_a_stuck_clock():
    for block in (whirl(0), whirl(100), np.repeat(whirl(1), 2000)):
        assert amplitude_spectrum(block["time_ns"], block["displacement"]) is None


def test_the_once_a_turn_line_the_speed_trend_and_the_energy_follow_the_status(panel):
    readings, speed = panel._feed.readings, 2 * np.pi * 51.3
    readings.add_rotor_state(rotor_state_message(whirl(8000)))
    for second in range(700):
        readings.add_status(BearingStatus(header=header(second * 10**9), rotor_speed=speed * second / 700))
    assert not len(readings.displacements) and not len(readings.currents.series()[0])  # they are long out of date
    newest = whirl(8000)
    newest["time_ns"] += 699 * 10**9
    readings.add_rotor_state(rotor_state_message(newest))
    show_status(panel, header=header(700 * 10**9), rotor_speed=speed, permitted_speed=6000 * RPM, stored_energy=36e3)
    frequency, amplitude = panel._spectrum.listDataItems()[0].getData()  # as logarithms
    assert panel._spectrum.once_a_turn.value() == pytest.approx(frequency[amplitude.argmax()], abs=0.01)
    rotor, permitted = panel._speed.listDataItems()
    assert (rotor.xData[0], rotor.yData[-1], permitted.yData[-1]) == pytest.approx((-600, 3078, 6000))
    assert panel.facts["Stored energy"].text() == "36 kJ (10 Wh)"


def test_without_a_display_the_monitor_says_so(tmp_path, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    run = flywheel("monitor", folder=tmp_path)
    assert run.returncode == 2 and "needs a display" in run.stderr

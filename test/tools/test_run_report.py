"""The report of a run, from made-up signals whose answers are known."""

import base64
import json
import re

import numpy as np
import pandas as pd
import pytest

from browser import check_report
from flywheel_control.inference.modes import Mode, Span
from flywheel_control.units import GRAVITY, RPM
from flywheel_tools.reports.curves import Curves
from flywheel_tools.reports.run_report import RunReport, run_figures
from flywheel_tools.signals import names
from support import LAB_RIG, RIG


def made_up(times, speed_rpm, whirl):
    """A rotor on a table, which whirls with the complex amplitude `whirl` (m)."""
    speed_rpm = np.broadcast_to(speed_rpm, times.shape)
    angle = np.cumsum(speed_rpm * RPM) * (times[1] - times[0])
    at = whirl * np.exp(1j * angle)
    columns = dict.fromkeys((*names.DISPLACEMENT, *names.FORCE, *names.VOLTAGE, *names.CURRENT, *names.MOTION), 0.0)
    columns |= dict(zip(names.DISPLACEMENT, [at.real, at.imag, at.real / 2, at.imag / 2], strict=False))
    columns |= dict.fromkeys(names.GAINS, 1.0) | {names.MOTION[2]: GRAVITY, names.ENERGY: speed_rpm**2}
    return pd.DataFrame({names.TIME: times, names.SPEED: speed_rpm, names.ANGLE: angle % (2 * np.pi), **columns})


def in_pieces(signals, rows):
    return (signals.iloc[first : first + rows] for first in range(0, len(signals), rows))


def jeffcott(speed_rpm):
    ratio = speed_rpm / 6000
    return 2e-6 * ratio**2 / (1 - ratio**2 + 0.2j * ratio)


def run_up(name="this run", scale=1):
    times = np.arange(200_000) * 1e-4
    return Curves.of(RIG, name, in_pieces(made_up(times, 550 * times, scale * jeffcott(550 * times)), 7777))


def titles(figures):
    return [figure.layout.title.text for figure in figures if figure.data]


def test_a_run_up_gives_the_unbalance_response_and_a_waterfall_with_its_ridge_at_the_speed():
    *_, waterfall, once_a_turn = run_figures([run_up()])
    amplitude, phase = once_a_turn.data[:2]
    assert len(amplitude.x) > 150
    drawn = amplitude.y * np.exp(1j * np.radians(phase.y)) * 1e-6
    assert drawn == pytest.approx(jeffcott(amplitude.x), rel=0.02)
    (levels,) = waterfall.data
    assert levels.x[levels.z.argmax(axis=1)] == pytest.approx(levels.y / 60, abs=5)
    assert levels.z.max() == pytest.approx(20, abs=1)  # dB, for 10 µm


def test_an_orbit_is_of_consecutive_samples_even_where_its_peak_ends_a_piece():
    times = np.arange(30_000) * 1e-4
    signals = made_up(times, 30_000, 1e-6 * (1 + 2 * np.exp(-(((times - 0.9999) / 0.02) ** 2))))
    _, at_peak, last = run_figures([Curves.of(RIG, "", in_pieces(signals, 10_000))])
    assert at_peak.data[0].x[:1990] == pytest.approx(signals.displacement_upper_x_m[8999:10989] * 1e6, abs=0.35)
    assert len(at_peak.data[0].x) == pytest.approx(2000, abs=1)
    assert np.hypot(at_peak.data[0].x, at_peak.data[0].y).max() == pytest.approx(3)
    assert last.data[0].x[-2000:] == pytest.approx(signals.displacement_upper_x_m[-2000:] * 1e6, abs=1e-6)
    assert last.layout.xaxis.range[1] < 1.5  # µm, although the limit is 25


def test_what_a_rig_on_a_table_lacks_is_left_out():
    curves = Curves.of(LAB_RIG, "", [made_up(np.arange(5000) * 1e-4, 3000, 1e-6)])
    figures = run_figures([curves], modes={"detected": [Span(Mode.CRUISE, 0, 0.5)]})
    panels = " ".join(each.text for each in figures[0].layout.annotations)
    assert all(word in panels for word in ("force", "voltage", "speed", "energy"))
    assert not any(word in panels for word in ("Disturbance", "mode", "Gains"))
    assert "axial" not in [trace.name for trace in figures[0].data]
    assert "Waterfall" not in titles(figures)


def test_the_report_of_an_hour_is_under_10_mb_and_loses_no_peak(tmp_path):
    """At its largest: a run-up, with a recorded rotor, another run over it, and an event every other second."""
    rng, report, peaks = np.random.default_rng(0), RunReport(RIG), {}
    times = np.arange(0, 3600, 0.01)  # sparse, since the size depends on the duration alone
    signals = made_up(times, 3 * times, 1e-6)
    noisy = [*names.FORCE, *names.VOLTAGE, *names.CURRENT, *names.MOTION, *names.GAINS]
    signals[noisy] = rng.normal(size=(len(times), len(noisy)))
    for name in (names.DISPLACEMENT[4], names.FORCE[1], names.VOLTAGE[2], names.CURRENT[4]):
        signals.loc[row := rng.integers(len(times)), name] = -(size := rng.uniform(20, 24)) * (
            1e-6 if name[0] == "d" else 1
        )
        peaks[size] = times[row]
    report.curves = report.recorded = curves = Curves.of(RIG, "", in_pieces(signals, 50_000))
    curves.run_up, curves.orbits = (dense := run_up()).run_up, dense.orbits
    report.summary.add_modes([Span(Mode(index % 5), 2.0 * index, 2.0 * index + 2) for index in range(1800)])
    for compared in (None, curves):
        text = report.write(tmp_path / "r.html", "hour", "", {}, compared).read_text()
        assert len(text.encode()) < 10e6
        traces = json.loads(re.search(r'<script type="application/json">(.*?)</script>', text)[1])["data"]
        x, y = (
            np.concatenate([np.frombuffer(base64.b64decode(trace[key]["bdata"]), np.float32) for trace in traces[:12]])
            for key in "xy"
        )
        for size, time in peaks.items():
            assert (np.isclose(y, size, rtol=1e-6) & (np.abs(x - time) < 2)).any()


def test_two_runs_are_laid_over_each_other_in_a_browser(tmp_path):
    report, name = RunReport(RIG), "<b>old</b></script>.csv"
    report.curves = run_up()
    report.add_unjudged(np.array([[3.0, 4.0]]))
    text = check_report(report.write(tmp_path / "r.html", "run-up", "", {}, run_up(name, scale=2)))
    assert all(words in text for words in (f"Waterfall: {name}", "Once-a-turn", "unjudged", "20.10", "10.05"))

"""A run's signals, against the trace and against mechanics."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from flywheel_control.units import GRAVITY, RPM
from flywheel_sim.runs.node_inputs import node_inputs_for
from flywheel_sim.runs.offline import OfflineRun, simulate
from flywheel_tools.signals import names
from flywheel_tools.signals.table import held, simulated_signals
from support import LAB_RIG, RIG, driven, noiseless, shaken


def signals_of(rig, drive):
    pieces = OfflineRun(rig, drive).pieces(drive, node_inputs_for(rig, drive, None), np.zeros(1), np.zeros(1))
    return pd.concat([simulated_signals(rig, piece, drive) for _, piece in pieces], ignore_index=True)


def test_every_sample_is_there_and_agrees_with_the_trace():
    drive = driven({"type": "bump", "at_s": 9.8, "height_m": 0.07}, duration_s=10.5)
    signals, trace = signals_of(RIG, drive), simulate(RIG, drive)
    assert all(re.fullmatch(r"[a-z][a-z0-9_]{,62}", name) for name in signals)  # as MATLAB wants them
    assert signals.time_s.to_numpy() == pytest.approx(np.arange(105_000) * RIG.period)
    currents = signals[list(names.CURRENT)].abs().to_numpy().reshape(len(trace), -1, 5)
    assert np.array_equal(currents.max(axis=1), trace["current_envelope"])
    described = re.findall(r"`(\w+)`", (Path(__file__).parents[2] / "docs/reports.md").read_text())
    assert {re.sub(r"(?<=_)((upper|lower)_[xy]|axial)(?=_[manv]$)", "CHANNEL", name) for name in signals} <= {
        *described
    }
    last = signals.iloc[-1]
    assert last.stored_energy_j == pytest.approx(RIG.rotor.polar_inertia_kg_m2 * drive.rotor_speed**2 / 2)
    assert last.rotor_speed_rpm == pytest.approx(drive.rotor_speed / RPM)


def test_a_steady_load_shows_in_force_and_voltage():
    rig = noiseless()
    last = signals_of(rig, shaken(2, 0, lambda time: [3.0 * np.clip(time - 0.5, 0, 0.5) / 0.5, 0, 0, 0, 0, 0]))
    last = last.iloc[-2000:].mean()
    assert last.specific_force_forward_m_s2 == pytest.approx(3)
    assert last.force_upper_x_n + last.force_lower_x_n == pytest.approx(3 * rig.rotor.mass_kg, rel=0.01)
    ohmic = rig.amplifier.coil_resistance_ohm * last.current_upper_x_a
    assert last.voltage_upper_x_v == pytest.approx(ohmic, rel=0.02)


def test_a_horizontal_shaft_has_no_axial_signals_and_its_magnets_carry_its_weight():
    signals = signals_of(LAB_RIG, shaken(1.5, 0, lambda _: np.zeros(6)))
    assert not [name for name in signals if "axial" in name]
    last = signals.iloc[-2000:].mean()
    force = np.hypot(last.force_upper_x_n + last.force_lower_x_n, last.force_upper_y_n + last.force_lower_y_n)
    assert force == pytest.approx(GRAVITY * LAB_RIG.rotor.mass_kg, rel=0.01)
    assert last.specific_force_up_m_s2 == pytest.approx(GRAVITY)


def test_a_slow_signal_holds_until_its_next_value():
    times = np.arange(5.0)
    assert held(times, np.array([0.5, 2, 3.5, 9]), {"a": np.arange(4)})["a"].tolist() == [0, 0, 1, 1, 2]
    assert np.isnan(held(times, np.empty(0), {"a": np.empty(0)})["a"]).all()

"""The firmware core's sources for one rig: the shipped C, and two headers with the design's coefficients."""

import math
import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from flywheel_control.core import controller
from flywheel_control.core.allocation import new_allocation
from flywheel_control.core.controller import Controller
from flywheel_control.core.gain_region import SPEED_BANDS
from flywheel_control.core.monitors.speed_check import coasting_deceleration
from flywheel_control.core.parameters import OVERSPEED
from flywheel_control.design.gain_region import admissible_region, as_designed
from flywheel_control.design.linear_loop import new_controller
from flywheel_control.design.own_tables import by_rows, own_matrices
from flywheel_control.design.speed_limits import highest_stable_speed
from flywheel_control.link.frames import core_identity
from flywheel_control.machine.axes import AXIAL, FIRST_AXIS, RADIAL, TILT
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_control.units import NS_PER_S, RPM

_GROUPS = [RADIAL, TILT, AXIAL]  # in the core's order
HEADING = "/* Written by `flywheel firmware`. Do not edit: write it again from the rig file. */\n"


def core_sources(rig: Rig) -> dict[str, str]:
    """By file name. Raises InputError if no controller holds the rig."""
    sizes, tables = _own_law(rig) if rig.controller else _designed_law(rig)
    values = _constants(as_designed(rig)) | {"IDENTITY": np.uint32(core_identity(rig))} | sizes
    defines = (f"#define RIG_{name} {_literal(value)}\n" for name, value in values.items())
    texts = {file.name: file.read_text() for file in sorted(Path(__file__).with_name("c").glob("*.[ch]"))}
    own_law = texts.pop("flywheel_own_law.c")
    texts |= {"flywheel_law.c": own_law} if rig.controller else {}
    texts["flywheel_rig.h"] = "/* The rig's values, in SI units. */\n" + "".join(defines)
    texts["flywheel_gains.h"] = "/* The law's coefficients. */\n" + "".join(map(_table, tables, tables.values()))
    return {name: HEADING + text for name, text in texts.items()}


def _designed_law(rig: Rig) -> tuple[dict[str, Any], dict[str, Array]]:
    """Its sizes and its tables."""
    law = new_controller(rig)
    tables = _pid_tables(rig, law) | (_state_feedback_tables(law) if law.lateral.states else {})
    sizes = {
        "BANDS": SPEED_BANDS,
        "NOTCHES": tables["notch_numerator"].shape[1],
        "STATES": int(law.lateral.states),
        "ENTRIES": len(tables.get("a_column", ())),
        "POWERS": len(law.lateral.a_polynomial),
        "SPEED_POINTS": law.lateral.k_table.shape[1],
    }
    return sizes, tables


def _own_law(rig: Rig) -> tuple[dict[str, Any], dict[str, Array]]:
    assert rig.controller
    highest_speed, speeds, states = highest_stable_speed(rig), rig.controller.speeds, rig.controller.a.shape[1]
    matrices = own_matrices(rig)
    matrices[:, :states, :states] -= np.eye(states)
    row_start, column, table = by_rows(matrices)
    sizes = {"OWN_STATES": states, "OWN_SPEEDS": len(speeds), "WEIGHT": rig.weight}
    if highest_speed < highest_stable_speed(
        rig.without_own_control
    ):  # of which a loop on another controller is unaware
        sizes["OVERSPEED"] = highest_speed
    tables: dict[str, Array] = {
        "own_row_start": row_start.astype(np.uint16),
        "own_column": column.astype(np.uint8),
        "own_table": table,
    }
    return sizes, tables | ({"own_speeds": speeds} if len(speeds) > 1 else {})


def _constants(rig: Rig) -> dict[str, Any]:
    motor, allocation = rig.motor, new_allocation(rig)
    bearings = np.array([[1, rig.rotor.upper_plane_m], [1, rig.rotor.lower_plane_m]])
    return {
        "CHANNELS": rig.channel_count,
        "PERIOD": rig.period,
        "PERIOD_NS": np.uint32(round(rig.period * NS_PER_S)),
        "MAX_CURRENT": float(rig.amplifier.max_current_a),
        "LARGEST_STEP": min(float(allocation.largest_step), 1e30),
        "AMPLIFIER_FILTER": float(allocation.amplifier_coefficient),
        "RATE_FILTER": -math.expm1(-2 * math.pi * rig.derivative_corner * rig.period),
        "LANDING_SPEED": motor.landing_speed_rpm * RPM,
        "TOP_SPEED": motor.top_speed_rpm * RPM,
        "OVERSPEED": OVERSPEED * motor.top_speed_rpm * RPM,
        "ACCELERATION": motor.torque_n_m / rig.rotor.polar_inertia_kg_m2,
        "COASTING": coasting_deceleration(rig),
        "SENSOR_CENTRE": np.array(rig.displacement_sensor.centre_m, float),
        "CLEARANCE": rig.clearances,
        "KX": rig.kx.astype(float),
        "KI": rig.ki.astype(float),
        "BIAS": rig.bias,
        "AIR_GAP": rig.air_gaps,
        "POSITION_FROM_SENSORS": np.linalg.inv(np.column_stack([[1, 1], rig.sensor_planes])),
        "BEARINGS_FROM_POSITION": bearings,
        "FORCE_FROM_BEARINGS": bearings.T,
        "BEARINGS_FROM_FORCE": np.linalg.inv(bearings.T),
    }


def _pid_tables(rig: Rig, law: Controller) -> dict[str, Array]:
    """Above the admissible region's highest speed, its last band is the best there is."""
    region, gains = admissible_region(rig), []
    for band in np.arange(SPEED_BANDS).clip(max=max(region.bands - 1, 0)):
        controller.schedule(law, region.fallback[band], (band + 0.5) * region.band_width, True)
        crossed = law.gains.astype(complex)
        crossed[TILT] *= law.factors
        gains.append(crossed[[AXIAL] if law.lateral.states else _GROUPS])

    axes, notches = [FIRST_AXIS[group] for group in _GROUPS], law.notches
    numerator, denominator = (
        each[axes, : max(notches.count.max(), 1)] for each in (notches.numerator, notches.denominator)
    )
    numerator[denominator[..., 0] == 0] = 1, 0, 0  # no notch
    return {"pid_gains": np.array(gains), "notch_numerator": numerator, "notch_denominator": denominator}


def _state_feedback_tables(law: Controller) -> dict[str, Array]:
    """A is sparse, and stored by rows."""
    lateral, states = law.lateral, law.lateral.states
    polynomial = lateral.a_polynomial[:, :states, :states].transpose(1, 2, 0)
    rows, columns = np.nonzero(polynomial.any(axis=-1))
    return {
        "a_row_start": np.searchsorted(rows, np.arange(states + 1)).astype(np.uint16),
        "a_column": columns.astype(np.uint8),
        "a_polynomial": polynomial[rows, columns],
        "b_matrix": lateral.b[:states],
        "c_matrix": lateral.c[:, :states],
        "l_table": lateral.l_table[0, :, :states],
        "k_table": lateral.k_table[0, ..., :states].transpose(0, 2, 1),
    }


def _table(name: str, values: Array) -> str:
    kind = {"c": "flywheel_complex", "f": "float", "u": f"{values.dtype}_t"}[values.dtype.kind]
    lines = textwrap.fill(
        _literal(values), 120, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False
    )
    return f"\nstatic const {kind} {name}{''.join(f'[{size}]' for size in values.shape)} =\n{lines};\n"


def _literal(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{{{', '.join(map(_literal, value))}}}"
    if isinstance(value, complex):
        return _literal(np.array([value.real, value.imag]))
    if isinstance(value, float):
        return f"{np.float32(value if abs(value) > 1e-30 else 0)!s}f"
    return f"{value}{'u' * isinstance(value, np.unsignedinteger)}"

"""Campbell diagrams and critical speeds of imported rotors, against those that ROSS finds for the whole model.

ROSS pins libraries that we share, so the first step runs in an environment of its own:

    python3.13 -m venv ross-venv && ross-venv/bin/pip install ross-rotordynamics==3.2.0
    ross-venv/bin/python benchmarks/ross_agreement.py save FOLDER
    python benchmarks/ross_agreement.py compare FOLDER

Each rotor is saved with magnetic bearings, which the import must take out. Both sides then put it on equal springs, so
that the frequencies depend on the planes and the shapes too. test/tools/importing has copies of the `stepped` files.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import eigvals

SPRING = 1e6  # N/m
FREQUENCIES = 8  # backward and forward whirl of two rigid-body modes and two bending modes
RPM = np.pi / 30

# Steel elements as (length, diameter), and discs as node: (mass, Jt, Jp). Nodes are upper, then lower.
ROTORS: dict[str, dict[str, Any]] = {
    "stepped": {
        "elements": [(0.04, 0.02), (0.1, 0.025), *[(0.09, 0.03)] * 4, (0.12, 0.025), (0.05, 0.02)],
        "discs": {3: (6, 0.012, 0.022)},
        "bearings": (7, 1),
        "sensors": (8, 0),
        "top_rpm": 20_000,
    },
    "overhung": {
        "elements": [(0.04, 0.022)] * 22,
        "discs": {8: (2.5, 0.003, 0.0055), 22: (3, 0.006, 0.011)},
        "bearings": (17, 2),
        "sensors": (18, 1),
        "top_rpm": 12_000,
    },
    "flywheel": {
        "elements": [*[(0.035, 0.05)] * 5, *[(0.04, 0.09)] * 4, *[(0.035, 0.045)] * 5],
        "discs": {7: (40, 0.3, 0.55)},
        "bearings": (12, 2),
        "sensors": (13, 1),
        "top_rpm": 30_000,
    },
}


def save(name: str, folder: Path) -> None:
    import ross

    rotor = ROTORS[name]
    steel = ross.Material(name="plain_steel", rho=7850, E=2.1e11, G_s=8.1e10)

    def supported_by(bearings: list[Any]) -> Any:
        shaft = [ross.ShaftElement(length, 0, diameter, material=steel) for length, diameter in rotor["elements"]]
        return ross.Rotor(shaft, [ross.DiskElement(node, *each) for node, each in rotor["discs"].items()], bearings)

    magnet = {"g0": 5e-4, "i0": 1.5, "ag": 3e-4, "nw": 150, "kp_pid": 9000, "kd_pid": 12}
    levitated = supported_by([ross.MagneticBearingElement(node, **magnet) for node in rotor["bearings"]])
    levitated.save_mat(str(folder / f"{name}.mat"), speed=300)

    sprung = supported_by([ross.BearingElement(node, kxx=SPRING, cxx=0) for node in rotor["bearings"]])
    speeds, campbell, other = np.linspace(0, rotor["top_rpm"] * RPM, 7), [], []
    for speed in speeds:
        modal = sprung.run_modal(speed, num_modes=32)
        is_lateral = np.array([shape.mode_type == "Lateral" for shape in modal.shapes])
        campbell.append(np.sort(modal.wd[is_lateral])[:FREQUENCIES].tolist())
        other += modal.wd[~is_lateral].tolist()  # axial and torsional
    critical = sprung.run_critical_speed(num_modes=20, rtol=1e-7).wd()
    lateral = [each for each in sorted(critical) if 1 < each < speeds[-1] and not np.isclose(each, other).any()]
    results = {
        "ross_version": ross.__version__,
        "rigid_body": {"mass_kg": sprung.m, "polar_inertia_kg_m2": sprung.Ip, "centre_of_mass_m": sprung.CG},
        "speeds_rad_s": speeds.tolist(),
        "campbell_rad_s": campbell,
        "critical_speeds_rad_s": lateral,
    }
    (folder / f"{name}.json").write_text(json.dumps(results, indent=1) + "\n")


def differences(rig: Any, results: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Relative to ROSS: those of the Campbell diagram, [speed, frequency], and those of the critical speeds."""
    from flywheel_control.machine.axes import AXIAL
    from flywheel_control.machine.modal_model import modal_model

    model = modal_model(rig)
    lateral = np.arange(len(model.mass)) != AXIAL
    mass, pushed = np.diag(model.mass[lateral]), model.at_bearings[:, lateral]
    stiffness = mass * model.frequency[lateral] ** 2 + SPRING * pushed.T @ pushed
    gyroscopic, zero, one = model.gyroscopic[np.ix_(lateral, lateral)], 0 * mass, np.eye(len(mass))

    def whirls(speed: float) -> np.ndarray:  # the roots of K + ω·Ω·G − ω²·M
        motion = np.block([[zero, one], [np.linalg.solve(mass, stiffness), speed * np.linalg.solve(mass, gyroscopic)]])
        return np.sort(np.abs(eigvals(motion)))[:FREQUENCIES]

    squares = np.concatenate([eigvals(stiffness, mass + sign * gyroscopic).real for sign in (1, -1)])  # at ω = ∓Ω
    theirs = results["critical_speeds_rad_s"]
    critical = np.sqrt(np.sort(squares[squares > 0]))[: len(theirs)]
    campbell = np.array([whirls(speed) for speed in results["speeds_rad_s"]])
    return campbell / results["campbell_rad_s"] - 1, critical / theirs - 1


def compare(name: str, folder: Path) -> None:
    from flywheel_bringup.shipped import find
    from flywheel_tools.importing.reduction import reduced
    from flywheel_tools.importing.rig_update import with_rotor
    from flywheel_tools.importing.ross_file import read_ross

    rotor, results = ROTORS[name], json.loads((folder / f"{name}.json").read_text())
    for count in (2, 4, 6):
        values = reduced(
            read_ross(folder / f"{name}.mat", rotor["bearings"]), rotor["bearings"], rotor["sensors"], count
        )
        rig = with_rotor(find("rig", "reference").read_text(), values).rig
        campbell, critical = (100 * np.abs(each) for each in differences(rig, results))
        print(
            f"{name}, {count} modes: Campbell diagram within {campbell.max():.3f} % ({campbell[0].max():.3f} % at "
            f"rest), {len(critical)} critical speeds within {critical.max():.3f} %"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("save", "compare"))
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for each in ROTORS:
        {"save": save, "compare": compare}[arguments.step](each, arguments.folder)

"""The rigs, vehicles and scenarios that ship with the package, and finding a file by name or by path."""

import os
from pathlib import Path

from flywheel_control.files.config import InputError, load
from flywheel_sim.driving.scenario import Scenario
from flywheel_sim.driving.vehicle import Vehicle

CONFIG = Path(__file__).parent / "config"


def find(kind: str, name: str, folder: Path = Path()) -> Path:
    """A shipped "rig", "vehicle" or "scenario" of that name, or else the file at that path from `folder`."""
    shipped = {path.stem: path for path in sorted((CONFIG / f"{kind}s").glob("*.yaml"))}
    path = shipped.get(name.lower(), folder / name)
    if not os.path.isfile(path):  # noqa: PTH113 (which, unlike pathlib, takes any text)
        raise InputError(f"{name}: expected a {kind} file, or one of {', '.join(shipped)}")
    return path.resolve()


def find_drive_files(scenario: str) -> tuple[Path, Path]:
    """A scenario's file, and that of its vehicle."""
    scenario_file = find("scenario", scenario)
    vehicle = load(scenario_file, Scenario).vehicle
    try:
        return scenario_file, find("vehicle", vehicle, scenario_file.parent)
    except InputError as error:
        raise InputError(f"{scenario_file}: vehicle: {error}") from None


def shipped_vehicle(name: str) -> Vehicle:
    return load(find("vehicle", name), Vehicle)

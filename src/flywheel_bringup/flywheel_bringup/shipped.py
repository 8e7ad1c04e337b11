"""The rigs, vehicles and scenarios that ship with the package, and finding a file by name or by path."""

from pathlib import Path

from flywheel_control.config import InputError, load
from flywheel_sim.vehicle import Vehicle

CONFIG = Path(__file__).parent / "config"


def find(kind: str, name: str, folder: Path = Path()) -> Path:
    """A shipped "rig", "vehicle" or "scenario" of that name, or else the file at that path from `folder`."""
    shipped = {path.stem: path for path in sorted((CONFIG / f"{kind}s").glob("*.yaml"))}
    path = shipped.get(name.lower(), folder / Path(name).expanduser())
    if not path.is_file():
        raise InputError(f"{name}: expected a {kind} file, or one of {', '.join(shipped)}")
    return path.resolve()


def shipped_vehicle(name: str) -> Vehicle:
    return load(find("vehicle", name), Vehicle)

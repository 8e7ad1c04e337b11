"""From the values of a rig file, in either format, to those that `Rig` validates."""

from typing import Any

from flywheel_control.files.config import lowered_keys
from flywheel_control.machine.axes import GROUPS

MOUNTS = tuple(f"{group}_mount" for group in GROUPS)
MOUNT_KEYS = ("frequency_hz", "damping_ratio")

_NEW_KEYS = {
    "": ("axes", "weight_carried_by", "upper", "lower"),
    "rotor": ("bending_modes", "gyroscopic_matrix"),
    "radial": ("bias_current_a",),
    "axial": ("bias_current_a",),
    "housing": MOUNTS,
}
_OLD_KEYS = {"rotor": ("bending_mode", "the list bending_modes"), "housing": ("frequency_hz", ", ".join(MOUNTS))}
_FORCE_KEYS = {"force_per_displacement_n_per_m", "force_per_current_n_per_a"}


def in_format_2(data: dict[Any, Any]) -> dict[Any, Any]:
    """Format 1 has at most one bending mode, and one mount for all directions."""
    data = {key: lowered_keys(value) for key, value in lowered_keys(data).items()}
    if "format_version" not in data:
        return data
    if (version := str(data["format_version"])) not in ("1", "2"):
        raise ValueError(f"format_version: expected 1 or 2, found {version[:20]}")
    if version == "2":
        for name, (old, successor) in _OLD_KEYS.items():
            if isinstance(section := data.get(name), dict) and old in section:
                raise ValueError(f"{name}.{old}: this key is of format 1; format 2 has {successor}")
    else:
        for name, keys in _NEW_KEYS.items():
            section = data.get(name) if name else data
            if isinstance(section, dict) and (key := next((each for each in keys if each in section), None)):
                raise ValueError(f"{name}{'.' * bool(name)}{key}: this key needs format_version: 2")
        if _is_word_none(data.get("axial")):
            raise ValueError("axial: the word none needs format_version: 2")
        if isinstance(rotor := data.get("rotor"), dict) and (mode := rotor.pop("bending_mode", None)) is not None:
            rotor["bending_modes"] = [mode]
        if isinstance(housing := data.get("housing"), dict):
            mount = {key: housing.pop(key) for key in MOUNT_KEYS if key in housing}
            housing |= dict.fromkeys(MOUNTS, mount)
    return data | {"format_version": 2}


def with_whole_bearings(data: dict[Any, Any]) -> dict[Any, Any]:
    """`upper` and `lower` get the keys of `radial` that they lack."""
    if _is_word_none(data.get("axial")):
        data["axial"] = None
    elif data.get("axial", True) is None:
        raise ValueError("axial: expected a bearing's keys, or the word none")
    if isinstance(shared := data.get("radial"), dict):
        for name in ("upper", "lower"):
            if isinstance(own := data.get(name), dict):
                replaced = _replaced_keys(own)
                data[name] = {key: value for key, value in shared.items() if key not in replaced} | own
        if data.get("upper") and data.get("lower"):
            del data["radial"]
    return data


def _is_word_none(value: Any) -> bool:
    return isinstance(value, str) and value.lower() == "none"


def _replaced_keys(own: dict[str, Any]) -> set[str]:
    """A bearing that describes its force in one way does not inherit the other."""
    if own.get("magnetic_circuit"):
        return _FORCE_KEYS
    return {"magnetic_circuit"} if own.keys() >= _FORCE_KEYS else set()

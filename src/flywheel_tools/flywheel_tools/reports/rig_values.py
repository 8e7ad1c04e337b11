"""A rig's values as a report lists them, under the keys of the rig file."""

from collections.abc import Iterator
from typing import Any

from flywheel_control.machine.rig import Rig


def rig_values(rig: Rig) -> dict[str, str]:
    """Defaults are included, since a later release may have others."""
    values = dict(_flattened("", rig.model_dump(mode="json", exclude_none=True)))
    if rig.controller:
        values["controller"] = f"the user's own: {rig.controller!r}"
    return values


def _flattened(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _flattened(f"{key}.{name}" if key else name, each)
    elif isinstance(value, list) and value and isinstance(value[0], dict | list):
        yield key, "\n".join(map(_text, value))
    else:
        yield key, _text(value)


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_text(each)}" for name, each in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.7g}" if isinstance(value, float) else str(value)

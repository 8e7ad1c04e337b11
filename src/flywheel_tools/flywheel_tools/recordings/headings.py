"""What the name of a column or a message's field says: the sensor, the axis and the unit."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace

from flywheel_control.units import GRAVITY, KM_H
from flywheel_tools.recordings.column_names import AXIS_WORDS, NAMES, UNIT_SPELLINGS, WORDS

ACCEL, GYRO, TIME, SPEED = "accel", "gyro", "time", "speed"
# Factors to SI, by the name that an option gives.
UNITS = {
    ACCEL: {"m/s2": 1.0, "g": GRAVITY, "mg": GRAVITY / 1000},
    GYRO: {"rad/s": 1.0, "deg/s": math.pi / 180},
    TIME: {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    SPEED: {"m/s": 1.0, "km/h": KM_H, "mph": 0.44704, "knots": 1.852 * KM_H},
}
_ONLY_OF_SPEEDS = ("m/s", "km/h", "mph")  # kn may be kilonewtons
_AXES = ("x", "y", "z")


@dataclass(frozen=True)
class Heading:
    index: int
    text: str
    kind: str | None  # None for one that we do not read, or for a bare axis
    axis: str | None
    unit: str | None  # a key of UNITS; or, if we do not know it, as it is written
    family: str  # what the three axes of one sensor have in common
    is_indirect: bool = False  # the axis is given as a number, or as "lateral"

    @classmethod
    def of(cls, index: int, text: str) -> "Heading":
        name, unit = _split_unit(unicodedata.normalize("NFKC", text).replace("−", "-"))
        words = _words(name)
        words = _with_axes(words, GYRO) if "rate" in words or unit in UNITS[GYRO] else words
        is_indirect = not set(words) & set(_AXES)
        words = _with_axes(words, ACCEL) if is_indirect and (_has(words, ACCEL) or unit in UNITS[ACCEL]) else words
        axes, rest = [word for word in words if word in _AXES], [word for word in words if word not in _AXES]
        if len(axes) == 1:
            unit = unit or ("m/s" if re.fullmatch(NAMES["twist"], " ".join(rest)) else None)
            unit = unit or ("g" if {"gf", "gforce"} & {*rest} else None)
            return cls(index, text, _sensor(rest, unit), axes[0], unit, " ".join(rest), is_indirect)
        if element := re.fullmatch(r"(.*?)(xyz)?[\[._/]0?([012])\]?", text):
            name, unit = _split_unit(element[1])
            if (kind := _sensor(_words(name), unit)) or element[2]:
                return cls(index, text, kind, _AXES[int(element[3])], unit, " ".join(_words(name)), True)
        named = next((found for word in words if len(word) > 1 and (found := known_unit(word)) in UNITS[TIME]), None)
        if _has(rest, TIME) or (len(rest) == 1 and named):
            return cls(index, text, TIME, None, unit or named, " ".join(rest))
        units = {word: found for word in rest if (found := known_unit(word)) in (*UNITS[SPEED], "ms")}
        speed_unit = unit or next(iter(units.values()), None)
        if axes or _has(rest, "other speed") or not (_has(rest, SPEED) or speed_unit in _ONLY_OF_SPEEDS):
            return cls(index, text, None, None, unit or named, " ".join(rest))
        family = " ".join(word for word in rest if word not in units)
        return cls(index, text, SPEED, None, "m/s" if speed_unit == "ms" else speed_unit, family)

    @property
    def name(self) -> str:
        """Without a unit in brackets."""
        return re.sub(r"\s*[(\[][^()\[\]]*[)\]]$", "", self.text) or self.text

    @property
    def is_vehicle_speed(self) -> bool:
        """Not a speed of something else, such as a fan's or a limit."""
        if self.axis:
            return self.axis == "x" and bool(re.fullmatch(NAMES["twist"], self.family)) and "cmd" not in self.family
        words = self.family.split()
        return self.kind == SPEED and all(_has([word], SPEED) or _has([word], "vehicle") for word in words)

    def is_named(self, name: str) -> bool:
        return not self.axis and bool(re.fullmatch(NAMES[name], self.family))


def known_unit(text: str) -> str | None:
    plain = re.sub(r"\s", "", text.lower())
    return next((unit for unit, pattern in UNIT_SPELLINGS.items() if re.fullmatch(pattern, plain)), None)


def families(headings: Iterable[Heading], kind: str, *, bare_axes: bool = False) -> list[list[Heading]]:
    """The axes of each sensor of a kind, in order. With `bare_axes`, names that are only x, y and z will do."""
    found: dict[tuple[str, bool], list[Heading]] = {}
    for each in sorted(headings, key=lambda heading: str(heading.axis)):
        if each.axis and (each.kind == kind or (bare_axes and not (each.kind or each.family or each.unit))):
            found.setdefault((each.family, each.is_indirect), []).append(each)
    named = [family for family in found.values() if family[0].kind]
    return named or [[replace(each, kind=kind) for each in family] for family in found.values()]


def axes_of(family: list[Heading]) -> str:
    return "".join(heading.axis or "" for heading in family)


def _split_unit(text: str) -> tuple[str, str | None]:
    """The unit stands in brackets, or at the end."""
    if brackets := re.fullmatch(r"(.*)[(\[]([^()\[\]]+)[)\]](.*)", text):
        if (unit := known_unit(brackets[2])) is not None:
            return f"{brackets[1]} {brackets[3]}", unit or None
        if _has(_words(brackets[1]), SPEED) and _has([brackets[2].lower()], "vehicle"):  # its source: Speed (GPS)
            return f"{brackets[1]} {brackets[2]} {brackets[3]}", None
        if brackets[2].lower() not in _AXES and not re.search(r"\w", brackets[3]):
            return brackets[1], brackets[2]
    for separator in re.finditer(r"[_\s/,-]", text):
        if separator.start() and (unit := known_unit(text[separator.end() :])):
            return text[: separator.start()], unit
    return text, None


def _words(name: str) -> list[str]:
    """In lower case, with an axis that is joined to a sensor's name split off: AccX, gFx, xacc, Latacc, yawrate."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[a-z])(?=[XYZ]\b)", " ", name).lower()
    sensor = f"{WORDS[ACCEL]}|{WORDS[GYRO]}"
    axis = "|".join([*_AXES, *AXIS_WORDS[ACCEL], *AXIS_WORDS[GYRO]])
    words: list[str] = []
    for word in re.findall(r"[^\W_]+", re.sub(r"\bg[ _-]force", "gforce", spaced)):
        joined = re.fullmatch(rf"({sensor})([xyz])", word) or re.fullmatch(rf"(?!long$)({axis})({sensor})", word)
        joined = joined or re.fullmatch(rf"({WORDS['vehicle']})(speed)", word)
        words += filter(None, joined.groups()) if joined else [word]
    return words


def _with_axes(words: list[str], kind: str) -> list[str]:
    names = list(zip(_AXES, AXIS_WORDS[kind], strict=True))
    return [next((axis for axis, pattern in names if re.fullmatch(pattern, word)), word) for word in words]


def _has(words: list[str], meaning: str) -> bool:
    return any(re.fullmatch(WORDS[meaning], word.rstrip("0123456789")) for word in words)


def _sensor(words: list[str], unit: str | None) -> str | None:
    if _has(words, "other sensor") and not {"angular", "vel"} <= set(words):
        return None
    if by_unit := next((kind for kind in (ACCEL, GYRO) if unit in UNITS[kind]), None):
        return by_unit
    if _has(words, ACCEL):
        return None if "angular" in words else ACCEL
    return GYRO if _has([*words, "".join(words)], GYRO) else None

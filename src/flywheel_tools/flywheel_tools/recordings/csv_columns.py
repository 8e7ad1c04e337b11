"""What a CSV file's headings say: which column holds which sensor's axis or the time, and in what unit."""

import math
import re
import unicodedata
from dataclasses import dataclass

from flywheel_control.units import GRAVITY

ACCEL, GYRO, TIME = "accel", "gyro", "time"
_AXES = ("x", "y", "z")
_TURNS = {"roll": "x", "pitch": "y", "yaw": "z"}

# Factors to SI, by the name that an option gives. Each pattern matches the unit in lower case, without spaces.
UNITS = {
    ACCEL: {"m/s2": 1.0, "g": GRAVITY, "mg": GRAVITY / 1000},
    GYRO: {"rad/s": 1.0, "deg/s": math.pi / 180},
    TIME: {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
}
_SPELLINGS = {
    "m/s2": r"m[/_p]?s(ec)?[\^*_]*[-⁻]?[2²�]|m/s/s|mss|m[·*.]s\^?[-⁻][2²]|m_?per_?s2",
    "g": r"g|gs|g's|gforce",
    "mg": r"mg|millig",
    "rad/s": r"rad(ians?)?([/_p·*.]|_?per_?)?s(ec)?(\^?[-⁻][1¹])?",
    "deg/s": r"(deg(rees?)?|°|º|�)([/_p·*.]|_?per_?)?s(ec)?(\^?[-⁻][1¹])?|dps",
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|millis(econds?)?",
    "us": r"[uµμ�]s|usecs?|micros(econds?)?",
    "ns": r"ns|nsecs?|nanos(ecs?|econds?)?",
}
_WORDS = {
    ACCEL: r"a|acc|acce?l\w*|acel\w*|gf|gforce",
    GYRO: r"g|w|gyr\w*|giro\w*|angular|angvel|rotation_?rate|omega|rate",
    TIME: r"t|time\w*|\w*stamp|ts|\w*time|elapsed|secs?|seconds|millis|micros|zeit|tiempo|temps",
}
_OTHER_SENSORS = r"mag\w*|m|b|cov\w*|orientation|quat\w*|gravity|grav|bias|pos\w*|angle|euler|vel|std"


@dataclass(frozen=True)
class Heading:
    index: int
    text: str
    kind: str | None  # None for one that we do not read, or for a bare axis
    axis: str | None
    unit: str | None  # a key of UNITS; or, if we do not know it, as it is written
    family: str  # what the three axes of one sensor have in common

    @classmethod
    def of(cls, index: int, text: str) -> "Heading":
        name, unit = _split_unit(unicodedata.normalize("NFKC", text).replace("−", "-"))
        words = _words(name)
        if "rate" in words or unit in UNITS[GYRO]:
            words = [_TURNS.get(word, word) for word in words]
        axes = [word for word in words if word in _AXES]
        rest = [word for word in words if word not in _AXES]
        if len(axes) != 1:
            return _time_heading(index, text, rest, unit)
        kind = _sensor(rest, unit)
        return cls(
            index,
            text,
            kind,
            axes[0],
            unit or ("g" if {"gf", "gforce"} & {*rest, "".join(rest)} else None),
            " ".join(rest),
        )


def known_unit(text: str) -> str | None:
    plain = re.sub(r"\s", "", text.lower())
    return next((unit for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, plain)), None)


def _split_unit(text: str) -> tuple[str, str | None]:
    """The unit stands in brackets, or at the end."""
    brackets = re.fullmatch(r"(.*?)[(\[]([^()\[\]]+)[)\]]\W*", text)
    if brackets and brackets[2].lower() not in _AXES:
        return brackets[1], known_unit(brackets[2]) or brackets[2]
    for separator in re.finditer(r"[_\s/,-]", text):
        if separator.start() and (unit := known_unit(text[separator.end() :])):
            return text[: separator.start()], unit
    return text, None


def _words(name: str) -> list[str]:
    """In lower case, with an axis that is joined to a sensor's name split off: AccX, gFx, ax, xacc."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[a-z])(?=[XYZ]\b)", " ", name).lower()
    sensor = rf"{_WORDS[ACCEL]}|{_WORDS[GYRO]}"
    words: list[str] = []
    for word in re.findall(r"[^\W_]+", spaced):
        joined = re.fullmatch(rf"({sensor})([xyz])", word) or re.fullmatch(rf"([xyz])({sensor})", word)
        words += joined.groups() if joined else [word]
    return words


def _has(words: list[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, word.rstrip("0123456789")) for word in words)


def _sensor(words: list[str], unit: str | None) -> str | None:
    if _has(words, _OTHER_SENSORS) and not {"angular", "vel"} <= set(words):
        return None
    for kind in (ACCEL, GYRO):
        if unit in UNITS[kind]:
            return kind
    is_accel = _has(words, _WORDS[ACCEL]) or "".join(words) == "gforce"
    if is_accel and "angular" in words:
        return None
    return ACCEL if is_accel else GYRO if _has([*words, "".join(words)], _WORDS[GYRO]) else None


def _time_heading(index: int, text: str, words: list[str], unit: str | None) -> Heading:
    named = next((found for word in words if len(word) > 1 and (found := known_unit(word)) in UNITS[TIME]), None)
    kind = TIME if _has(words, _WORDS[TIME]) or (len(words) == 1 and named) else None
    return Heading(index, text, kind, None, unit or named, " ".join(words))


def triples(headings: list[Heading], kind: str | None) -> list[list[Heading]]:
    """The x, y and z of each sensor of a kind; for None, of columns that are named by their axis alone."""
    families: dict[str, list[Heading]] = {}
    for heading in headings:
        if heading.axis and heading.kind == kind and (kind or not (heading.family or heading.unit)):
            families.setdefault(heading.family, []).append(heading)
    return [sorted(family, key=lambda heading: str(heading.axis)) for family in families.values()]

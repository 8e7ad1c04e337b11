"""Reading validated YAML files, with errors that name the file, the key and what was expected."""

import contextlib
import difflib
import os
import reprlib
import shutil
import zlib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML

from flywheel_control.files.bounded_yaml import parse_yaml
from flywheel_control.files.sync import replacing, sync

MAX_FILE_BYTES = 1_000_000
MAX_PROBLEMS_SHOWN = 10


class InputError(Exception):
    """Something that the user gave cannot be used. The message is for them."""


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, found {str(value).lower()}")
    return value


Number = Annotated[float, BeforeValidator(_refuse_boolean)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]


def lowered_keys(data: Any) -> Any:
    """A copy of a mapping. Any other value is passed through."""
    if not isinstance(data, dict):
        return data
    if len(lowered := {str(key).lower(): value for key, value in data.items()}) < len(data):
        raise ValueError("a key is given twice, in different letter case")
    return lowered


class Section(BaseModel):
    """A mapping in a file. Keys may be in any letter case; an unknown key is a mistake."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        lowered = lowered_keys(data)
        for key in lowered:
            if key not in cls.model_fields:
                expected = difflib.get_close_matches(key, cls.model_fields, n=1) or cls.model_fields
                raise ValueError(f"unknown key {reprlib.repr(key)}; expected {' or '.join(expected)}")
        return lowered


class Document(Section):
    """A whole file."""

    format_version: Annotated[Literal[1], BeforeValidator(lambda value: 1 if value == "1" else value)]


DocumentType = TypeVar("DocumentType", bound=Section)


def read_yaml(path: Path) -> Any:
    """Every YAML file is read here, so that the limits hold for all of them."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES} bytes")
    try:
        return parse_yaml(text)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def load(path: Path, model: type[DocumentType]) -> DocumentType:
    return validated(read_yaml(path), model, str(path))


def validated(data: Any, model: type[DocumentType], source: str) -> DocumentType:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = error.errors()[:MAX_PROBLEMS_SHOWN]
        raise InputError("\n".join(f"{source}: {_describe(problem)}" for problem in problems)) from None


def save(path: Path, document: Section, comment: str) -> None:
    """A file that was there stays whole until the new one is, even through a power cut. Its mode and links stay."""
    path = Path(os.path.realpath(path))
    unfinished = path.with_name(f".{zlib.crc32(os.fsencode(path.name)):08x}.unfinished")  # the name may be the longest
    with replacing(path, unfinished), unfinished.open("w", encoding="utf-8") as file:
        with contextlib.suppress(OSError):  # there is no file yet, or the file system has no modes
            shutil.copymode(path, unfinished)
        file.write(f"# {comment}\n")
        YAML().dump(document.model_dump(mode="json", exclude_none=True), file)
    sync(path.parent)


def _describe(problem: ErrorDetails) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    found = reprlib.repr(problem["input"])
    match problem["type"]:
        case "missing":
            text = "this key is required"
        case "value_error":
            text = str(problem["ctx"]["error"])
        case "model_type" | "model_attributes_type":
            text = f"expected keys with values, found {found}"
        case _:
            text = f"{problem['msg'].replace('Input should be', 'expected')}, found {found}"
    return f"{key}: {text}" if key else text

"""The docs describe every key of our files, and their links lead somewhere."""

import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from flywheel_control.machine.rig import Rig
from flywheel_sim.driving.scenario import Scenario
from flywheel_sim.driving.vehicle import Vehicle

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The headings of docs/files.md for the sections that are not described under their own key.
HEADINGS = dict.fromkeys(("radial", "upper", "lower", "axial"), "bearings") | {"magnetic_circuit": "magnetic-circuit"}


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def sections(page):
    """Each heading's anchor, as GitHub makes it, with the text up to the next heading."""
    _, *parts = re.split(r"^#+ (.*)$", prose(page), flags=re.MULTILINE)
    anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in parts[::2]]
    return dict(zip(anchors, parts[1::2], strict=True))


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in models_in(argument)]


def undocumented(model, heading, texts):
    """The keys that no table row under their section's heading names."""
    names = re.findall(r"`([\w.]+)`", "".join(re.findall(r"^\|.*", texts[heading], flags=re.MULTILINE)))
    documented = {"format_version", *(key for name in names for key in name.split("."))}
    for key, field in model.model_fields.items():
        inner_models, own_heading = models_in(field.annotation), HEADINGS.get(key, key)
        has_heading = inner_models and own_heading in texts and heading != "health"  # which has its own `motor`
        if not (has_heading or field.exclude) and key not in documented:
            yield f"{heading}: {key}"
        for inner in inner_models:
            yield from undocumented(inner, own_heading if has_heading else heading, texts)


@pytest.mark.parametrize("model", [Rig, Vehicle, Scenario])
def test_every_key_of_a_file_is_documented(model):
    assert list(undocumented(model, model.__name__.lower(), sections(ROOT / "docs/files.md"))) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_relative_link_is_dead(page):
    dead = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in sections(target)):
            dead.append(link)
    assert dead == []

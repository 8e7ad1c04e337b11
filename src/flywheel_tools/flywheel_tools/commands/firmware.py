"""`flywheel firmware`: the C sources of the bench's firmware core, with one rig's coefficients."""

import json
from pathlib import Path
from typing import Annotated

from flywheel_bringup.own_control import chosen_rig, own_control_notices
from flywheel_bringup.shipped import find
from flywheel_control.files.config import InputError
from flywheel_control.firmware.sources import HEADING, core_sources
from flywheel_control.link.frames import core_identity
from flywheel_tools.commands import options
from flywheel_tools.terminal.outputs import Kind, check_output, head, replacing
from flywheel_tools.terminal.progress import console

_SOURCE = Kind("a source of the firmware core", lambda file: head(file).startswith(HEADING.encode()))


def run(
    out: Annotated[Path, options.folder("Where to write the sources. Those of an earlier run are replaced.")],
    rig_name: options.Rig = "reference",
    controller: options.Controller = None,
    as_json: options.Json = False,
) -> int:
    rig_file = find("rig", rig_name)
    sources = core_sources(rig := chosen_rig(rig_name, controller))
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: expected a folder, found a file; choose another name with --out")
    out.mkdir(parents=True, exist_ok=True)
    for name in sources:
        check_output(out / name, "--out", _SOURCE, [rig_file, *filter(None, [controller])])
    for name, text in sources.items():
        with replacing(out / name) as unfinished:
            unfinished.write_text(text, encoding="utf-8")
    for notice in own_control_notices(rig, []):
        console.print(notice)
    if as_json:
        print(json.dumps({"folder": str(out.resolve()), "files": list(sources), "identity": core_identity(rig)}))
    else:
        print(f"The firmware core for the rig '{rig.name}' is in {out}. Write it again when the rig file changes.")
    return 0

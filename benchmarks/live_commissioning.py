"""`flywheel commission --levitate` against the emulator, on machines that differ from their files.

python benchmarks/live_commissioning.py [RIG ...] [--without-modes] [--speed-rpm N ...] [--folder FOLDER]

Each further speed commissions the file that the one before it wrote.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from flywheel_bringup.shipped import find
from flywheel_control.files.config import save
from flywheel_control.machine.rig import Rig, load_rig
from flywheel_control.runtime.locks import free_loopback_addresses
from real_machines import off_its_file

_FLYWHEEL = str(Path(sys.executable).with_name("flywheel"))


def without_modes(rig: Rig) -> Rig:
    rotor = rig.rotor.model_copy(update={"bending_modes": (), "gyroscopic_matrix": None})
    return rig.model_copy(update={"rotor": rotor})


def commissioned(filed: Path, true: Path, speed_rpm: float, out: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The JSON of the command, and that of the emulator."""
    loop, bench = map(str, free_loopback_addresses(2))
    emulate = ["emulate", "--listen", bench, "--peer", loop, "--rig", true, "--lockstep", "--speed-rpm", speed_rpm]
    emulate += ["--plain"]  # in lockstep a firmware core has nothing to do, and its design would delay the start
    commission = ["commission", "--listen", loop, "--peer", bench, "--rig", filed, "--levitate", "--out", out]
    commission += ["--overwrite", "--report", out.with_suffix(".html")]
    with (
        tempfile.TemporaryDirectory() as state,  # so that no run inherits a fault
        subprocess.Popen(
            [_FLYWHEEL, *map(str, emulate), "--json"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as emulator,
    ):
        try:
            command, environment = [_FLYWHEEL, *map(str, commission), "--json"], os.environ | {"XDG_STATE_HOME": state}
            result = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=False).stdout
        finally:
            emulator.send_signal(signal.SIGINT)
        return json.loads(result or "{}"), json.loads(emulator.communicate()[0])


def errors(found: Rig, true: Rig) -> list[str]:
    """The number of modes, and the largest errors of their frequencies and of the bearings' coefficients."""
    ours, theirs = (np.array([mode.frequency_hz for mode in rig.rotor.bending_modes]) for rig in (found, true))
    frequency = np.abs(np.divide.outer(ours, theirs) - 1).min(axis=1, initial=1).max(initial=0)
    is_present = true.kx > 0
    coefficient = np.abs(np.array([found.ki, found.kx])[:, is_present] / [true.ki[is_present], true.kx[is_present]] - 1)
    return [f"{len(ours)} of {len(theirs)}", f"{frequency:.2%}", f"{coefficient.max():.2%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rigs", nargs="*", default=["lab-shaft", "bus"])
    parser.add_argument("--without-modes", action="store_true", help="leave the bending modes out of the file")
    parser.add_argument("--speed-rpm", type=float, nargs="+", default=[0.0])
    parser.add_argument("--folder", type=Path, help="keep the rig files and reports there")
    arguments = parser.parse_args()
    print(
        "| Rig | r/min | Modes | Frequency error | Coefficient error | Peak sensitivities | Zone A | Touchdowns | s |"
    )
    print("|---" * 9 + "|")
    with tempfile.TemporaryDirectory() as temporary:
        for rig in (load_rig(find("rig", name)) for name in arguments.rigs):
            folder, true = arguments.folder or Path(temporary), off_its_file(rig)
            save(
                filed := folder / f"{rig.name}.yaml",
                without_modes(rig) if arguments.without_modes else rig,
                "As filed.",
            )
            save(machine := folder / f"{rig.name}-true.yaml", true, "As emulated.")
            for speed in arguments.speed_rpm:
                start, out = time.monotonic(), folder / f"{rig.name}-{speed:.0f}.yaml"
                result, seen = commissioned(filed, machine, speed, out)
                for problem in result.get("problems", ["the command failed"]):
                    print(f"{rig.name}: {problem}", file=sys.stderr)
                if not result.get("rig_file"):
                    break
                peaks = ", ".join(f"{max(each['peak_sensitivity'].values()):.2f}" for each in result["measurements"])
                cells = [rig.name, result["speed_rpm"], *errors(load_rig(filed := out), true), peaks, result["zone_a"]]
                print("|", *(f"{cell} |" for cell in (*cells, seen["touchdowns"], round(time.monotonic() - start))))


if __name__ == "__main__":
    main()

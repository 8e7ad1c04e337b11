"""`flywheel train --health`: one estimator's model, from the user's logs."""

import json
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from flywheel_bringup.shipped import find
from flywheel_control.files.config import InputError
from flywheel_control.machine.rig import load_rig
from flywheel_tools.training.workplace import needing_libraries, workplace


@dataclass(frozen=True)
class HealthData:
    folder: Path | None
    held_out: list[str]
    machine: str | None
    credit: str | None
    licence: str | None

    def files(self) -> tuple[list[Path], list[Path]]:
        """Those to train on, and those held out."""
        if self.folder is None:
            return [], []
        files = sorted(path for path in self.folder.glob("*") if path.name.lower().endswith((".csv", ".csv.gz")))
        for pattern in self.held_out:
            if not any(fnmatch(file.name, pattern) for file in files):
                raise InputError(f"--hold-out {pattern}: matches no CSV file in {self.folder}")
        held_out = [file for file in files if any(fnmatch(file.name, each) for each in self.held_out)]
        held_out = held_out if self.held_out else files[2::5]
        if len(held_out) == len(files):
            raise InputError(f"--data {self.folder}: expected a folder with CSV files to train on, one for each run")
        return [file for file in files if file not in held_out], held_out


def run(
    kind: str, data: HealthData, rig_name: str, out: Path, seed: int, effort: float, overwrite: bool, as_json: bool
) -> int:
    rig, (training, held_out) = load_rig(find("rig", rig_name)), data.files()
    with needing_libraries():
        from flywheel_tools.health import battery_training, fatigue_training, motor_training
        from flywheel_tools.health.sequences import Job

    if training:
        machine, credit = data.machine or getattr(rig.health, kind).machine, data.credit or "the user's own logs"
        if not machine:
            raise InputError(
                f"name the machine that the logs are from: --machine, or health.{kind}.machine in the rig file"
            )
    elif kind == "fatigue" and not (data.machine or data.credit or data.held_out):
        machine, credit = fatigue_training.SIMULATED_MACHINE, fatigue_training.SIMULATED_DATA
    else:
        raise InputError(f"--health {kind} with these options needs --data, a folder of logs")
    job = Job(kind, rig, training, held_out, machine, credit, data.licence or "licence not stated", seed, effort)
    train = {
        "motor": motor_training.train_motor,
        "battery": battery_training.train_battery,
        "fatigue": fatigue_training.train_fatigue,
    }
    with workplace(out, [f"{kind}.onnx"], overwrite) as folder:
        by_run = train[kind](job, folder)
        scores = {"machine": machine, "simulated": not training, "seed": seed, "effort": effort, "held_out": by_run}
        (folder / f"{kind}-scores.json").write_text(json.dumps(scores, indent=1) + "\n")

    if as_json:
        print(json.dumps(scores))
    else:
        lines = [
            f"  {name}: {', '.join(f'{key} {value}' for key, value in each.items())}" for name, each in by_run.items()
        ]
        print(
            f"Trained for '{machine}'. {'Held out:' if lines else 'No run was held out to score it on.'}",
            *lines,
            sep="\n",
        )
        print(f"Use it with --health-models {out}, and with health.{kind}.machine: {machine} in the rig file.")
    return 0

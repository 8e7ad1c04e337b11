"""The recorder's node, which any graph may have."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from flywheel_bringup.graph import NodeSpec, Parameters, speed_remapping
from flywheel_control.files.config import InputError
from flywheel_control.recording.budget import BUDGET_RANGE_MB, DEFAULT_BUDGET_MB
from flywheel_control.runtime.loop_options import LEAST_FREE_BYTES


@dataclass(frozen=True)
class BagOptions:
    bag: Path | None = None
    budget_mb: float | None = None
    every_sample: bool = False

    def nodes(
        self,
        rig_file: Path,
        listen: str,
        imu_topic: str | None = None,
        prefix: str = "",
        wait_for: list[str] | None = None,
        speed_topic: str | None = None,
    ) -> tuple[NodeSpec, ...]:
        """The node that records, if a bag is asked for. It never writes into an earlier recording."""
        if self.bag is None:
            if self.budget_mb is not None or self.every_sample:
                raise InputError("--record-mb and --record-all go with --record")
            return ()
        budget_mb, (least, most) = DEFAULT_BUDGET_MB if self.budget_mb is None else self.budget_mb, BUDGET_RANGE_MB
        if not least <= budget_mb <= most:
            raise InputError(f"--record-mb: expected {least:g} to {most:g}, found {budget_mb:g}")
        bag = Path(os.path.realpath(self.bag))
        check_new_bag(bag)
        parameters: Parameters = {"rig": str(rig_file), "bag": str(bag), "listen": listen, "prefix": prefix}
        parameters |= {"budget_mb": float(budget_mb), "every_sample": self.every_sample}
        if wait_for:
            parameters["wait_for"] = wait_for
        remappings = ({"imu/data_raw": imu_topic} if imu_topic else {}) | speed_remapping(speed_topic)
        return (NodeSpec("recorder", parameters, remappings=remappings),)


def check_new_bag(bag: Path) -> None:
    try:
        _try_folder(bag)
    except OSError as error:
        raise InputError(f"{bag}: cannot record there: {error.strerror}") from error


def _try_folder(bag: Path) -> None:
    if os.path.lexists(bag) and (not bag.is_dir() or any(bag.iterdir())):
        raise InputError(f"{bag} already exists; choose another name to record to")
    place = next(folder for folder in (bag, *bag.parents) if folder.exists())
    with tempfile.TemporaryDirectory(prefix=".flywheel-", dir=place) as trial:  # only trying shows every obstacle
        Path(trial, bag.relative_to(place)).mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(place).free < LEAST_FREE_BYTES:
        raise InputError(f"{bag}: a recording needs more than {LEAST_FREE_BYTES / 1e6:.0f} MB of free disk")

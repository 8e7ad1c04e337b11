"""The mount's model: an LSTM from IMU samples to stress, trained on a strain gauge's log or on the simulator."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from flywheel_bringup.shipped import shipped_vehicle
from flywheel_control.files.config import InputError
from flywheel_control.imu.check import ImuCheck
from flywheel_control.imu.resampling import IMU_PERIOD, IMU_PERIOD_NS, resample
from flywheel_control.machine.health_settings import FatigueSettings
from flywheel_control.machine.rig import Rig
from flywheel_control.records import Array
from flywheel_health.fatigue import FatigueLife
from flywheel_health.stress import INPUTS, MEMORY, WARM_UP, StressEstimator
from flywheel_sim.driving.course import STEP
from flywheel_sim.driving.drive import drive
from flywheel_sim.driving.imu_sensor import read_imu
from flywheel_sim.driving.mount_stress import mount_stress
from flywheel_tools.health.logs import MEGAPASCAL, STRESS
from flywheel_tools.health.training_job import Job, Recurrent, Windows
from flywheel_tools.offline.paper_suite import CARS
from flywheel_tools.recordings.named_columns import Log
from flywheel_tools.terminal.progress import in_parallel
from flywheel_tools.training.networks import descend
from flywheel_tools.training.random_drives import Driver

SIMULATED_MACHINE, SIMULATED_DATA = "simulated-bracket", "simulated stress of an assumed bracket, on simulated drives"
WINDOW = 150  # samples

_STREAM = 4
_DRIVES, _HELD_OUT_DRIVES, _DRIVE_DURATION = 150, 40, 60.0
_DELAY = 0.015  # s by which the estimate may lag, as the IMU does. Damage does not care.
_PAYLOAD_KG, _PAYLOAD_STRIPES = (60, 500), 4
_BATCH, _STEPS = 64, 5000


@dataclass(frozen=True)
class Run:
    samples: Array  # uniformly resampled
    stresses: Array  # Pa, at each sample
    true_stresses: Array  # at the finest rate there is


def _even_stamps_ns(samples: Array) -> Array:
    return np.arange(2, len(samples) + 2) * IMU_PERIOD_NS


def simulated_run(rig: Rig, seed: int, index: int, *, held_out: bool) -> Run:
    """A held-out run has a road of its own, and speeds, sizes and a payload that no training run has."""
    rng = np.random.default_rng([seed, _STREAM, index, held_out])
    car, within = shipped_vehicle(rng.choice(CARS)), rng.uniform(*((0.75, 1) if held_out else (0, 0.75)))
    payload = np.interp((rng.integers(_PAYLOAD_STRIPES) + within) / _PAYLOAD_STRIPES, [0, 1], _PAYLOAD_KG)
    laden = car.sprung_mass_kg + payload
    # The dampers stay as they are.
    car = car.model_copy(
        update={"sprung_mass_kg": laden, "damping_ratio": car.damping_ratio * (car.sprung_mass_kg / laden) ** 0.5}
    )
    driver = Driver(rng, car.wheelbase_m, 1.0, held_out=held_out)
    driven = drive(driver.scenario(_DRIVE_DURATION, 0.0, rng.choice(["A", "B", "C", "D"])), car, rig)
    even, true = resample(*read_imu(driven, rig.imu)), mount_stress(driven.motion)
    stresses = np.interp(even.stamps_ns / 1e9 - _DELAY, driven.time, true)
    return Run(even.samples, stresses, true[round((WARM_UP * IMU_PERIOD - _DELAY) / STEP) :])


def runs_of(job: Job) -> tuple[list[Run], list[Run]]:
    def logged(file: Path) -> Run:
        table = Log(file, []).whole([*INPUTS, STRESS], IMU_PERIOD)
        stresses = table[:, -1] * MEGAPASCAL
        check = ImuCheck(job.rig.imu.axes)
        samples, usable = check.correct(_even_stamps_ns(table), table[:, :-1])
        if not usable.all():
            raise InputError(f"{file}: {check.error or 'in part, gravity contradicts imu.axes in the rig file'}")
        return Run(samples, stresses, stresses[WARM_UP:])

    def simulated(count: int, description: str, *, held_out: bool) -> list[Run]:
        indices = range(max(round(count * job.effort), 3))
        return in_parallel(
            lambda index: simulated_run(job.rig, job.seed, index, held_out=held_out), indices, description
        )

    if job.training:
        return [logged(file) for file in job.training], [logged(file) for file in job.held_out]
    training = simulated(_DRIVES, "Driving", held_out=False)
    return training, simulated(_HELD_OUT_DRIVES, "Driving held-out roads", held_out=True)


class StressNetwork(Recurrent):
    def __init__(self, samples: Array, stresses: Array) -> None:
        # The largest swings do the damage, so the LSTM must not saturate on them.
        super().__init__(samples, MEMORY, 1)
        self.spread *= 4
        self.offset, self.scale = float(stresses.mean()), 4 * float(stresses.std()) + 1

    def forward(self, samples: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        output, memory = self.carry_on(samples, memory)
        return self.offset + self.scale * output[:, 0], memory


def training_windows(runs: list[Run], rng: np.random.Generator) -> tuple[Windows, Windows]:
    """Of all the driving, and of the harshest stretches."""
    tables = [np.column_stack([run.samples, run.stresses]) for run in runs]
    stretches = [table[at : at + 2 * WINDOW] for table in tables for at in range(0, len(table) - WINDOW, WINDOW)]
    harshest = sorted(stretches, key=lambda table: -np.ptp(table[:, -1]))[: len(stretches) // 10 + 1]
    return Windows(tables, WINDOW, rng), Windows(harshest, WINDOW, rng)


def train(job: Job, folder: Path) -> dict[str, Any]:
    rng, (runs, held_out) = job.start(), runs_of(job)
    network = StressNetwork(np.vstack([run.samples for run in runs]), np.concatenate([run.stresses for run in runs]))
    sources = training_windows(runs, rng)

    def loss() -> Tensor:
        samples, wanted = torch.cat([each.draw(_BATCH // 2) for each in sources], dim=1).split([len(INPUTS), 1], dim=-1)
        errors = network.over(samples) - (wanted - network.offset) / network.scale
        return errors[WARM_UP:].square().mean(0).add(1e-5).sqrt().mean()

    descend(network, loss, job.steps(_STEPS), 2e-2, "Training the stress LSTM", decay=0.0)
    example = {"samples": torch.zeros(3, len(INPUTS)), "memory": torch.zeros(2, MEMORY)}
    card = job.card(INPUTS, [run.samples for run in runs], rare=0)
    model = job.ship(network, example, ["stresses", "next_memory"], card, folder)
    if not held_out:
        return {}
    estimates = [StressEstimator(model).add(_even_stamps_ns(run.samples), run.samples) for run in held_out]
    return {"logged" if job.training else "simulated": score(job.rig.health.fatigue, held_out, estimates)}


def score(settings: FatigueSettings, runs: list[Run], estimates: list[Array]) -> dict[str, float]:
    def damage(stresses: Array) -> float:
        life = FatigueLife(settings)
        life.add(stresses)
        return life.damage

    true, estimated = np.array(
        [(damage(run.true_stresses), damage(each[WARM_UP:])) for run, each in zip(runs, estimates, strict=True)]
    ).T
    wanted = np.concatenate([run.stresses[WARM_UP:] for run in runs])
    found = np.concatenate([each[WARM_UP:] for each in estimates])
    errors = 100 * (estimated / true - 1)
    return {
        "runs": len(runs),
        "r2": round(float(1 - np.mean((found - wanted) ** 2) / wanted.var()), 4),
        "total_damage_error_percent": round(100 * float(estimated.sum() / true.sum() - 1), 1),
        "median_run_error_percent": round(float(np.median(np.abs(errors))), 1),
        "worst_run_error_percent": round(float(errors[np.abs(errors).argmax()]), 1),
    }

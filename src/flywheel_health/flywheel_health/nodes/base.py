"""What the three estimators' nodes share."""

import math
import os
import time
from pathlib import Path
from typing import Any

from flywheel_control.nodes.base import ERROR, OK, WARN, Diagnosis, FlywheelNode
from flywheel_control.records import Array
from flywheel_health.model import HealthModel

_SILENCE = 5.0  # s


class HealthNode(FlywheelNode):
    def __init__(self, kind: str, input_topic: str) -> None:
        os.nice(10)  # the scheduling nodes come first
        super().__init__(f"{kind}_health")
        self.rig = self.rig_setting()
        folder = self.setting("models", "", "A folder from `flywheel train --health`. Empty for the shipped model.")
        self.model = HealthModel(Path(folder) if folder else None, kind)
        self.advisory = self.model.only_advises(getattr(self.rig.health, kind))
        self.out_of_range: list[str] = []
        self.implausible: list[str] = []  # those of them that are not used
        self.input_problem = self.state_problem = ""
        self._input_topic, self._heard_at = input_topic, -math.inf
        self._told = OK

    def heard(self) -> None:
        self._heard_at = time.monotonic()

    def flag(self, inputs: Array, implausible: Array, problem: str) -> None:
        self.out_of_range = self.model.names(self.model.outside(inputs) | implausible)
        self.implausible, self.input_problem = self.model.names(implausible), problem

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._heard_at > _SILENCE

    def finding(self) -> tuple[bytes, str]:
        """How bad things are, and the estimate in a few words."""
        raise NotImplementedError

    def diagnose(self) -> Diagnosis:
        card = self.model.card
        values: dict[str, Any] = {"trained_for": card.machine, "trained_on": card.data, "advisory": self.advisory}
        has_heard = self._heard_at > -math.inf
        level, text = self.finding() if has_heard else (WARN, f"nothing usable on {self._input_topic}")
        if has_heard and self.is_silent:
            text = f"nothing usable on {self._input_topic}; last {text}"
        if self.input_problem:
            level, text = ERROR, f"{self.input_problem}; {text}"
        if has_heard or self.input_problem:
            if level > self._told:
                self.get_logger().warning(text)
            self._told = level
        beyond = [name for name in self.out_of_range if name not in self.implausible]
        remarks = [
            *[f"implausible, and not used: {', '.join(self.implausible)}"] * bool(self.implausible),
            *[f"beyond its training: {', '.join(beyond)}"] * bool(beyond),
            *[self.state_problem] * bool(self.state_problem),
        ]
        if remarks or self.is_silent:
            level, text = max(level, WARN), "; ".join([text, *remarks])
        if self.advisory:
            level, text = min(level, WARN), text + f" (advice only: made for {card.machine})" * has_heard
        return Diagnosis(level, text, values)

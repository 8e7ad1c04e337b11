"""What the three estimators' nodes share."""

import math
import os
import time
from pathlib import Path
from typing import Any

from flywheel_control.nodes.base import OK, WARN, Diagnosis, FlywheelNode
from flywheel_health.model import HealthModel

_SILENCE = 5.0  # s


class HealthNode(FlywheelNode):
    def __init__(self, kind: str, input_topic: str) -> None:
        os.nice(10)  # the nodes that advise the loop come first
        super().__init__(f"{kind}_health")
        self.rig = self.rig_setting()
        folder = self.setting("models", "", "A folder from `flywheel train --health`. Empty for the shipped model.")
        self.model = HealthModel(Path(folder) if folder else None, kind)
        self.advisory = self.model.only_advises(getattr(self.rig.health, kind))
        self.out_of_range: list[str] = []
        self._input_topic, self._heard_at = input_topic, -math.inf
        self._told = OK

    def heard(self) -> None:
        self._heard_at = time.monotonic()

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._heard_at > _SILENCE

    def finding(self) -> tuple[bytes, str]:
        """How bad things are, and the estimate in a few words."""
        raise NotImplementedError

    def diagnose(self) -> Diagnosis:
        card = self.model.card
        values: dict[str, Any] = {"trained_for": card.machine, "trained_on": card.data, "advisory": self.advisory}
        if self._heard_at == -math.inf:
            return Diagnosis(WARN, f"nothing usable on {self._input_topic}", values)
        level, text = self.finding()
        if level > self._told:
            self.get_logger().warning(text)
        self._told = level
        if self.is_silent:
            level, text = max(level, WARN), f"nothing usable on {self._input_topic}; last {text}"
        if self.out_of_range:
            level, text = max(level, WARN), f"{text}; beyond its training: {', '.join(self.out_of_range)}"
        if self.advisory:
            level, text = min(level, WARN), f"{text} (advice only: made for {card.machine})"
        return Diagnosis(level, text, values)

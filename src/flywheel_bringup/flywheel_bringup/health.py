"""The health estimators' nodes, which any graph may have."""

from dataclasses import dataclass
from pathlib import Path

from flywheel_bringup.graph import NodeSpec, Parameters, speed_remapping
from flywheel_control.files.config import InputError
from flywheel_health.model import KINDS, HealthModel


@dataclass(frozen=True)
class Health:
    kinds: tuple[str, ...] = ()
    models: Path | None = None

    @classmethod
    def parse(cls, kinds: str, models: Path | None) -> "Health":
        """`kinds` is all, none, or some of them with commas between."""
        names = kinds.lower().replace(",", " ").split()
        names = [] if names in (["none"], ["false"]) else list(KINDS) if names in (["all"], ["true"]) else names
        if not set(names) <= set(KINDS):
            raise InputError(f"health: expected all, none, or some of {','.join(KINDS)}; found {kinds!r}")
        if models and not names:
            raise InputError("health models are used only with the health estimators switched on")
        for kind in names:
            HealthModel(models, kind)
        return cls(tuple(dict.fromkeys(names)), models and models.resolve())

    def nodes(
        self, rig_file: Path, states: dict[str, Path] | None = None, speed_topic: str | None = None
    ) -> list[NodeSpec]:
        """Only a bench keeps states, by kind: a simulation must not age the real mount, or heat the real motor."""
        shared: Parameters = {"rig": str(rig_file), "models": str(self.models or "")}
        return [
            NodeSpec(
                f"{kind}_health",
                shared | {"state": str((states or {}).get(kind, ""))},
                "flywheel_health",
                speed_remapping(speed_topic),
            )
            for kind in self.kinds
        ]

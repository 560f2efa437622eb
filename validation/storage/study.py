"""What every study and training returns: a plain record, which is stored without any of the studies' code."""

from dataclasses import dataclass, field
from typing import Any

from ...sim.model import Model
from ...sim.result import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Study(Result):
    """The result of a study or a training. Its `findings` are the keys of its JSON, and a training has a `model`."""

    name: str
    """Its tag in the registry of studies, and so part of the stored format."""
    settings: dict[str, Any]
    """The seed and the sizes with which it ran."""
    findings: dict[str, Any]
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Columns by name, for each table. They are also written as CSV files."""
    drawn: dict[str, Any] = field(default_factory=dict)
    """What the figures need besides. Its keys are internal."""
    model: Model | None = None
    """The network that a training made."""

    def json_members(self) -> dict[str, Any]:
        return {"name": self.name, "settings": self.settings, **self.findings}

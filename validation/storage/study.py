"""What every study and training returns: a plain record, which is stored without any of the studies' code."""

from dataclasses import dataclass, field
from typing import Any

from ...sim.model import Model
from ...sim.result import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Study(Result):
    """The result of a study or a training. Its `findings` are the keys of its JSON, and a training has a `model`."""

    name: str
    """The study's name in the registry of studies. It is part of the stored format."""
    settings: dict[str, Any]
    """The seed and the sizes with which it ran."""
    findings: dict[str, Any]
    tables: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The tables by name, each as its columns by name. They are also written as CSV files."""
    drawn: dict[str, Any] = field(default_factory=dict)
    """Further data that only the figures need. Its keys are internal."""
    model: Model | None = None
    """The network that a training made."""

    def json_members(self) -> dict[str, Any]:
        return {"name": self.name, "settings": self.settings, **self.findings}

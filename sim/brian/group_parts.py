"""What goes into the definition of a Brian2 group, gathered before it is written."""

from dataclasses import dataclass, field

import numpy as np

from ..checks import Floats
from .listing import Listing

DIMENSIONS = {
    "": "1",
    "ms": "second",
    "Hz": "hertz",
    "mV": "volt",
    "mV / ms": "volt/second",
    "mV / ms**0.5": "volt/second**0.5",
}


@dataclass
class GroupParts:
    listing: Listing
    name: str
    equations: list[str] = field(default_factory=list)
    namespace: dict[str, str] = field(default_factory=dict)
    assigned: dict[str, str] = field(default_factory=dict)
    """The code for each variable that is set, or linked, once the group exists."""
    regular: dict[str, list[str]] = field(default_factory=dict)
    """The statements of each step, by their place in Brian2's schedule."""

    def add_constant(self, name: str, values: Floats, unit: str) -> None:
        """Add a constant: to the group's namespace if all its neurons share the value, and otherwise as a variable."""
        code = self.listing.quantity(f"{self.name}.{name}", values, unit)
        if np.ptp(values):
            self.add_variable(name, code, unit)
        else:
            self.namespace[name] = code

    def add_variable(self, name: str, code: str, unit: str) -> None:
        self.equations.append(f"{name} : {DIMENSIONS[unit]} (constant)")
        self.assigned[name] = code

    def link(self, name: str, group: str, variable: str, index: str | None = None) -> None:
        """Add `name` as a linked variable, which stands for the dimensionless `variable` of another `group`."""
        self.equations.append(f"{name} : 1 (linked)")
        self.assigned[name] = f'linked_var({group}, "{variable}"{f", index={index}" if index else ""})'

    def write_assignments(self, group: str) -> None:
        for name, code in self.assigned.items():
            self.listing.add(f"{group}.{name} = {code}")

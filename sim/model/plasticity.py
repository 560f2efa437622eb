"""Short-term plasticity."""

from dataclasses import dataclass

from .. import checks
from .part import Part


@dataclass(frozen=True, kw_only=True, eq=False)
class TsodyksMarkram(Part):
    """A synapse that depresses and facilitates, as NEST's `tsodyks2_synapse` does (Tsodyks and Markram 1997).

    A spike uses a share of the resources x that are left, and delivers its weight times the amount that it used. The
    resources recover towards 1. Each spike first raises the share by `u` times its distance from 1, and between spikes
    the share decays to 0.

    Attributes:
        u: The share that the first spike after a long rest uses.
        tau_rec_ms: The time constant of recovery. At 0 the synapse does not depress.
        tau_facil_ms: The time constant with which the share decays. At 0 the synapse does not facilitate.
    """

    u: float
    tau_rec_ms: float
    tau_facil_ms: float = 0.0

    def __post_init__(self) -> None:
        self._set("u", u := checks.number("u", self.u))
        checks.require("u", u, 0 < u <= 1, "above 0 and at most 1")
        for name in ("tau_rec_ms", "tau_facil_ms"):
            self._set(name, checks.non_negative(name, getattr(self, name)))

    @property
    def memory_ms(self) -> float:
        """The slower of its two time constants."""
        return max(self.tau_rec_ms, self.tau_facil_ms)

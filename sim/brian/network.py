"""A model as Brian2 objects in the caller's process."""

import warnings
from typing import TYPE_CHECKING, Any

from .. import checks
from ..model import Model, require_model
from . import frame
from .source_code import source_code

if TYPE_CHECKING:
    import brian2


def to_brian2(model: Model, *, condition: int = 0, burn_in_ms: float | None = None) -> "brian2.Network":
    """Build the network that `export_brian2` writes, ready to `run`. This imports Brian2.

    `network["E"]` is the population E, and `network["E_spikes"]` its SpikeMonitor. All objects use Brian2's
    `defaultclock`, so set its step, the seed and the device first.

    Under a protocol the cues are those of `condition`. The synapses between neurons start at `burn_in_ms`, which is
    by default the fast simulator's, and the protocol's time 0 comes `settle_ms` later.

    Args:
        model: The network.
        condition: The protocol's condition, counted from 0.
        burn_in_ms: Under a protocol, the time before its settling begins.

    Returns:
        A `brian2.Network`.
    """
    require_model(model)
    condition, n_conditions = checks.whole_number("condition", condition, 0), 1
    if model.protocol is not None:
        n_conditions = model.protocol.n_conditions
    checks.require("condition", condition, condition < n_conditions, f"below {n_conditions}, the number of conditions")
    options = {} if burn_in_ms is None else {"burn_in_ms": checks.non_negative("burn_in_ms", burn_in_ms)}
    code = source_code(model.circuit)
    script: dict[str, Any] = {"arrays": code.arrays}
    exec(compile(frame.IMPORTS + code.definitions, "<to_brian2>", "exec"), script)
    dt_ms = float(script["defaultclock"].dt / script["ms"])
    if dt_ms > code.step_ms * (1 + 1e-9):
        warnings.warn(f"defaultclock.dt is {dt_ms:g} ms; set it to {code.step_ms:g} ms or less first", stacklevel=2)
    return script["build_network"](condition, **options)

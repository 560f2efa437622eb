"""The moment activation and its derivatives in plain torch operations, which run on any device that has float64.

It has the table and the formulas of `activation_kernels`, whose docstring explains them. The first axis of most tensors
here holds the value at the threshold, and then that at the reset.
"""

from functools import cache, lru_cache

import torch
from torch import Tensor

from ...sim.model import LIF
from ..neurons.activation_kernels import LARGEST_INPUT, LAST_PLACE_ABOVE, PIECES, SCALE, SILENT_ABOVE, TABLE


@cache
def _table_on(device: torch.device) -> Tensor:
    """Return the activation's table on that device, as `[group, power, piece, function]`."""
    return torch.tensor(TABLE[..., :3], device=device).transpose(1, 2).contiguous()


@lru_cache(maxsize=16)
def _parameters_on(device: torch.device, values: bytes) -> Tensor:
    """Return a neuron's five parameters on that device, from the bytes of its table.

    They are cached, since a copy to a GPU in each call would make the CPU wait for it.
    """
    table = torch.frombuffer(bytearray(values), dtype=torch.float64).reshape(5, -1)
    return table.squeeze(1).to(device)


def _looked_up(group: Tensor, piece: Tensor, place: Tensor) -> tuple[Tensor, ...]:
    """The three polynomials of a group of the table, by Horner's rule."""
    total = group[-1][piece]
    for power in reversed(range(len(group) - 1)):
        total = torch.addcmul(group[power][piece], total, place[..., None])
    return total.unbind(-1)


def _difference(at_bounds: Tensor) -> Tensor:
    return at_bounds[0] - at_bounds[1]


def plain_slopes(mean: Tensor, std: Tensor, neuron: LIF, with_derivatives: bool) -> tuple[Tensor, ...]:
    """The fields of `Slopes`, or only the three moments, in float64. An input that is out of range gives NaN."""
    tau, rest, threshold, reset, t_ref = _parameters_on(mean.device, neuron._table.tobytes())
    mean, std, table = mean.double(), std.double(), _table_on(mean.device)
    is_valid = (mean.abs() <= LARGEST_INPUT) & (std >= 0) & (std <= LARGEST_INPUT)
    s, free_mean = torch.where(is_valid, std, 1.0) * tau.sqrt(), rest + torch.where(is_valid, mean, 0.0) * tau
    s, free_mean = torch.broadcast_tensors(s, free_mean)
    d = torch.stack([threshold - free_mean, reset - free_mean])

    is_above, inverse, inverse_s = d > 0, 1 / (d.abs() + SCALE * s + 1e-90), 1 / (s + 1e-90)
    place = d.abs() * inverse * PIECES
    place = torch.where(is_above, place.clamp(max=LAST_PLACE_ABOVE), place.clamp(max=PIECES - 1e-13))
    piece, place = place.long() + PIECES * is_above, place.frac() - 0.5
    unit, x = torch.where(is_above, inverse_s, inverse), (d * inverse_s).clamp(0, SILENT_ABOVE)
    shrink, w = torch.exp(-(x[0] ** 2)), torch.exp((x - x[0]) * (x + x[0]))

    g, big_g, big_h = _looked_up(table[0], piece, place)
    integral = _difference(w * big_g) + shrink * torch.log(unit[0] / unit[1]) / 2
    scaled = tau / (t_ref * shrink + 2 * tau * integral)
    rate = scaled * shrink / tau
    variance = 8 * (scaled * _difference((unit * w * s) ** 2 * big_h)) * scaled * rate
    by_mean = 2 * scaled * _difference(unit * w * g) * tau
    found = [rate, variance, gain := by_mean * rate]
    if with_derivatives:
        slope, curvature, h = _looked_up(table[1], piece, place)
        by_noise = scaled * _difference(unit**2 * w * slope) * tau / 2
        h = scaled * unit**3 * w**2 * h
        found += [
            rate * by_noise,
            3 * variance * by_mean - 8 * _difference(h) * s * (scaled * s) * tau * rate,
            3 * variance * by_noise - 4 * _difference(d * h) * scaled * tau * rate,
            2 * gain * by_mean - 4 * by_noise * tau * rate,
            2 * gain * by_noise - scaled * _difference(unit**3 * w * curvature) * tau**2 / 2 * rate,
        ]
    fires = d[0] < SILENT_ABOVE * s
    return torch.where(is_valid, torch.where(fires, torch.stack(found), 0.0), torch.nan).unbind()

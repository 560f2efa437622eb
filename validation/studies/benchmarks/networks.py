"""The field's benchmark networks. A test keeps them equal to the model files in `examples`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ....sim.model import LIF, Input, Model, Poisson, Population, Projection, Receptor

_LAYERS = ("23E", "23I", "4E", "4I", "5E", "5I", "6E", "6I")
_SIZES = np.array([20683, 5834, 21915, 5479, 4850, 1065, 14395, 2948])
_EXTERNAL_HZ = 8 * np.array([1600, 1500, 2100, 1900, 2000, 1900, 2900, 2100])
_PROBABILITIES = np.array(
    [
        [0.1009, 0.1689, 0.0437, 0.0818, 0.0323, 0, 0.0076, 0],
        [0.1346, 0.1371, 0.0316, 0.0515, 0.0755, 0, 0.0042, 0],
        [0.0077, 0.0059, 0.0497, 0.135, 0.0067, 0.0003, 0.0453, 0],
        [0.0691, 0.0029, 0.0794, 0.1597, 0.0033, 0, 0.1057, 0],
        [0.1004, 0.0622, 0.0505, 0.0057, 0.0831, 0.3726, 0.0204, 0],
        [0.0548, 0.0269, 0.0257, 0.0022, 0.06, 0.3158, 0.0086, 0],
        [0.0156, 0.0066, 0.0211, 0.0166, 0.0572, 0.0197, 0.0396, 0.2252],
        [0.0364, 0.001, 0.0034, 0.0005, 0.0277, 0.008, 0.0658, 0.1443],
    ]
)
"""The connection probabilities of Potjans and Diesmann (2014), with the targets in rows."""
_WEIGHT_PA, _CURRENT_MS, _CAPACITANCE_PF = 87.8, 0.5, 250.0
NEST_RATES_HZ = np.array([0.903, 2.965, 4.414, 5.876, 7.569, 8.633, 1.105, 7.829])
"""The rates of the full microcircuit, in the NEST run of INM-6/microcircuit-PD14-model."""


def _two_populations(n_excitatory: int, neuron_e: Any = None, neuron_i: Any = None) -> dict[str, Population]:
    return {
        "E": Population(size=n_excitatory, neuron=neuron_e or {}),
        "I": Population(size=n_excitatory // 4, neuron=neuron_i or {}),
    }


def _onto_both(key: str, weights: tuple[Any, Any], **wiring: Any) -> tuple[Projection, ...]:
    return tuple(
        Projection(source=source, target=("E", "I"), receptor=receptor, **wiring | {key: weight})
        for source, receptor, weight in zip("EI", ("excitatory", "inhibitory"), weights, strict=True)
    )


def cuba(seed: int) -> Model:
    """The current-based network of Brette et al. (2007), as in Brian2's examples."""
    return Model(
        neuron=LIF(v_rest_mv=-49, v_threshold_mv=-50, v_reset_mv=-60),
        populations=_two_populations(3200),
        receptors={"excitatory": Receptor(tau_ms=5), "inhibitory": Receptor(tau_ms=10)},
        projections=_onto_both("weight_mv", (0.405, -4.5), probability=0.02),
        seed=seed,
    )


def coba(seed: int) -> Model:
    """The conductance-based network of Brette et al. (2007), as in NEST's examples."""
    return Model(
        neuron=LIF(c_m_pf=200, v_rest_mv=-60, v_threshold_mv=-50, v_reset_mv=-60),
        populations=_two_populations(3200),
        receptors={"excitatory": Receptor(tau_ms=5, reversal_mv=0), "inhibitory": Receptor(tau_ms=10, reversal_mv=-80)},
        projections=_onto_both("weight_ns", (6, 67), probability=0.02, delay_ms=0.1),
        start_rate_hz=20,
        seed=seed,
    )


def adex(seed: int) -> Model:
    adapting = {"delta_t_mv": 2, "v_threshold_mv": -40, "a_ns": 4, "b_pa": 20, "tau_w_ms": 500}
    return Model(
        neuron=LIF(c_m_pf=150, tau_m_ms=15, v_rest_mv=-65, v_reset_mv=-65, v_t_mv=-50),
        input=Input(poisson=(Poisson(rate_hz=1600, weight_ns=1, receptor="excitatory"),)),
        populations=_two_populations(8000, adapting, {"delta_t_mv": 0.5, "v_threshold_mv": -47.5}),
        receptors={"excitatory": Receptor(tau_ms=5, reversal_mv=0), "inhibitory": Receptor(tau_ms=5, reversal_mv=-80)},
        projections=_onto_both("weight_ns", (1, 5), probability=0.05, delay_ms=0.1),
        seed=seed,
    )


def strong_coupling(seed: int) -> Model:
    """The strongly coupled network after Ostojic (2014)."""
    return Model(
        neuron=LIF(v_reset_mv=10, t_ref_ms=0.5),
        input=Input(mean=1.2),
        populations=_two_populations(8000),
        projections=tuple(
            Projection(source=source, target=("E", "I"), in_degree=in_degree, weight_mv=weight_mv, delay_ms=0.6)
            for source, in_degree, weight_mv in (("E", 800, 0.8), ("I", 200, -4.0))
        ),
        seed=seed,
    )


def microcircuit(seed: int, scale: float = 1.0) -> Model:
    """Build the microcircuit of Potjans and Diesmann (2014), with `scale` times its neurons and in-degrees.

    In a smaller network, the weights are divided by sqrt(scale) to keep the input's variance. A constant current
    restores the mean input that the full network has at `NEST_RATES_HZ`.
    """
    n_synapses = np.log1p(-_PROBABILITIES) / np.log1p(-1 / np.outer(_SIZES, _SIZES))
    weights_pa = _WEIGHT_PA * np.tile([1.0, -4.0], (8, 4))
    weights_pa[0, 2] *= 2
    received = (n_synapses / _SIZES[:, None] * weights_pa) @ NEST_RATES_HZ + _EXTERNAL_HZ * _WEIGHT_PA
    means = (1 - np.sqrt(scale)) * received / 1000 * _CURRENT_MS / _CAPACITANCE_PF

    def scaled(weight_pa: float) -> float:
        return float(f"{weight_pa / np.sqrt(scale):.5g}")

    def population(k: int) -> Population:
        drive = Poisson(rate_hz=round(_EXTERNAL_HZ[k] * scale), weight_pa=scaled(_WEIGHT_PA), receptor="fast")
        mean = {"mean": round(means[k], 4)} if means[k] else {}
        return Population(size=round(_SIZES[k] * scale), input={"poisson": (drive,), **mean})

    def projection(target: int, source: int) -> Projection:
        weight_pa, delay_ms = weights_pa[target, source], 0.75 if source % 2 else 1.5
        return Projection(
            source=_LAYERS[source],
            target=_LAYERS[target],
            receptor="fast",
            n_synapses=round(n_synapses[target, source] * scale**2),
            weight_pa=scaled(weight_pa),
            weight_sd=scaled(abs(weight_pa) / 10),
            delay_ms=delay_ms,
            delay_sd_ms=delay_ms / 2,
        )

    return Model(
        neuron=LIF(c_m_pf=_CAPACITANCE_PF, tau_m_ms=10, v_rest_mv=-65, v_threshold_mv=-50, v_reset_mv=-65, t_ref_ms=2),
        populations={name: population(k) for k, name in enumerate(_LAYERS)},
        receptors={"fast": Receptor(tau_ms=_CURRENT_MS)},
        projections=tuple(projection(*pair) for pair in np.argwhere(_PROBABILITIES).tolist()),
        seed=seed,
    )


NETWORKS: dict[str, Callable[[int], Model]] = {
    "cuba": cuba,
    "coba": coba,
    "adex": adex,
    "strong_coupling": strong_coupling,
    "microcircuit_tenth": partial(microcircuit, scale=0.1),
    "microcircuit": microcircuit,
}
"""The function that builds each network, by name. Its argument is the seed of the wiring."""

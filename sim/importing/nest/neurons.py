"""NEST's neuron models: their parameters in our terms, and the receptor through which each synapse acts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...checks import Flags, Floats, Integers
from ...model import LIF, Receptor
from ...model.receptors import mv_per_unit
from ..draft import Channel, Feed, Neurons, rounded, unsupported

Status = Mapping[str, Any]
"""NEST's parameters of some nodes by name, each with one value for each node."""

_LEAKY = [f"iaf_psc_{shape}{end}" for shape in ("delta", "exp", "alpha") for end in ("", "_ps")]
_LEAKY += ["iaf_psc_exp_ps_lossless", "iaf_psc_exp_multisynapse", "iaf_psc_alpha_multisynapse"]
_LEAKY += ["iaf_cond_exp", "iaf_cond_alpha", "iaf_cond_beta", "iaf_bw_2001_exact"]
_ADAPTIVE = [f"aeif_{kind}" for kind in ("psc_delta", "psc_exp", "psc_alpha", "cond_exp", "cond_alpha")]
_ADAPTIVE += ["aeif_cond_alpha_multisynapse", "aeif_cond_beta_multisynapse"]
PARROTS = ("parrot_neuron", "parrot_neuron_ps")
_OTHER_KINDS = {
    "hh_": "a neuron of Hodgkin and Huxley's kind",
    "ht_": "a neuron with voltage-gated channels",
    "cm_": "a neuron with compartments",
    "_mc": "a neuron with compartments",
    "astro": "an astrocyte, or a neuron that takes its current,",
    "gif_": "a neuron that fires at random",
    "pp_": "a neuron that fires at random",
    "glif": "a neuron whose threshold changes",
    "mat2": "a neuron whose threshold changes",
    "sfa": "adaptation through a conductance",
    "rate": "a rate neuron",
    "siegert": "a rate neuron",
    "clopath": "a neuron for long-term plasticity",
    "eprop": "a neuron for long-term plasticity",
    "iaf_bw_2001": "NEST's approximation of NMDA receptors, unlike iaf_bw_2001_exact,",
    "iaf_tum_2000": "short-term plasticity with three variables",
}
_MUST_BE_OFF = {
    "refractory_input": "input that waits for the end of the refractory time",
    "delta": "a neuron that fires at random",
    "ignore_and_spike": "a neuron that ignores its input",
    "synaptic_elements": "structural plasticity",
}
_NEVER_MV = 1e6
"""A threshold that is meant never to be reached is brought down to this."""
_MOST_RECEPTORS = 16


def require_known(model: str) -> None:
    if model not in (*_LEAKY, *_ADAPTIVE, *PARROTS):
        what = next((what for part, what in _OTHER_KINDS.items() if part in model), "a neuron of this model")
        raise unsupported(what, model)


def neurons_from(name: str, model: str, status: Status) -> Neurons:
    def each(key: str) -> Floats:
        return np.array(status[key], np.float64)

    for key in (key for key in _MUST_BE_OFF if any(status.get(key, ()))):
        raise unsupported(_MUST_BE_OFF[key], model, f"{key} = {next(filter(None, status[key]))}"[:60])
    if "V_min" in status and each("V_min").max() > -_NEVER_MV:
        raise unsupported("a lower bound of the voltage", model, f"V_min = {each('V_min').max():g}")
    fields = {
        "tau_m_ms": each("tau_m") if "tau_m" in status else each("C_m") / each("g_L"),
        "v_rest_mv": each("E_L"),
        "v_threshold_mv": np.minimum(each("V_th"), _NEVER_MV),
        "v_reset_mv": each("V_reset"),
        "t_ref_ms": each("t_ref"),
        "c_m_pf": each("C_m"),
    }
    if model in _ADAPTIVE:
        fields |= {"delta_t_mv": each("Delta_T"), "v_t_mv": each("V_th"), "a_ns": each("a"), "b_pa": each("b")}
        fields |= {"tau_w_ms": each("tau_w"), "v_threshold_mv": np.where(each("Delta_T"), each("V_peak"), each("V_th"))}
    mean = [Feed(each("I_e") / each("C_m"))] if "I_e" in status else []
    return Neurons(name=name, fields=fields, start_mv=each("V_m"), mean=mean)


def by_receptor(
    model: str, status: Status, post: Integers, weight: Floats, port: Integers
) -> Iterator[tuple[Channel, Flags, Floats]]:
    """Yield each receptor, a mask of the synapses that act through it, and their weights as a `Link` has them.

    A model with numbered ports takes the receptor from the port, and any other from the weight's sign.
    """
    has_ports = "multisynapse" in model or "receptor_types" in status
    numbers = port if has_ports else (weight < 0).astype(np.int8)
    if "receptor_types" in status:  # each NMDA synapse has a port of its own
        numbers = np.minimum(numbers, status["receptor_types"][0]["NMDA"])
    if len(distinct := np.unique(numbers)) > _MOST_RECEPTORS:
        raise unsupported(f"a neuron with more than {_MOST_RECEPTORS} receptors", model)
    for number in map(int, distinct):
        name, keys = _keys_of(model, status, number)
        columns = [[one[number - 1] if np.ndim(one) else one for one in status[key]] for key in keys.values()]
        kinds, kind_of = np.unique(
            rounded(np.array([[0.0] * len(status["C_m"]), *columns]).T), axis=0, return_inverse=True
        )
        if len(kinds) > _MOST_RECEPTORS:
            raise unsupported(f"a synaptic time constant with more than {_MOST_RECEPTORS} values", model)
        for k, kind in enumerate(kinds):
            receptor = _receptor(dict(zip(keys, kind[1:].tolist(), strict=True)))
            unit = "weight_mv" if receptor.jumps else "weight_pa" if receptor.reversal_mv is None else "weight_ns"
            scale = mv_per_unit(unit, receptor, LIF(c_m_pf=np.array(status["C_m"])), "") * np.ones(len(kind_of))
            if (chosen := (numbers == number) & (kind_of == k)[post]).any():
                size = abs(weight[chosen]) if unit == "weight_ns" else weight[chosen]
                yield Channel(name, receptor), chosen, size * scale[post[chosen]]


def _receptor(values: dict[str, float]) -> Receptor:
    """Return the receptor with these fields, with the shorter time constant as its rise unless it saturates.

    NEST lets the rise be the longer of the two, which gives the same conductance.
    """
    if "saturation_per_ms" not in values and values.get("rise_ms", 0) > values.get("tau_ms", 0):
        values["rise_ms"], values["tau_ms"] = values["tau_ms"], values["rise_ms"]
    return Receptor(**values)


def _keys_of(model: str, status: Status, number: int) -> tuple[str, dict[str, str]]:
    """Return a name for the receptor, and the name of NEST's parameter for each field of `Receptor`."""
    if "delta" in model:
        return "", {}
    if "receptor_types" in status:
        name = next(name for name, port in status["receptor_types"][0].items() if port == number)
        nmda = {
            "tau_ms": "tau_decay_NMDA",
            "rise_ms": "tau_rise_NMDA",
            "saturation_per_ms": "alpha",
            "magnesium_mm": "conc_Mg2",
        }
        times = nmda if name == "NMDA" else {"tau_ms": f"tau_{name}"}
        return name.lower(), times | {"reversal_mv": "E_in" if name == "GABA" else "E_ex"}
    if "multisynapse" in model:
        name, end, reversal = f"port_{number}", "", "E_rev"
    else:
        name, end, reversal = ("excitatory", "_ex", "E_ex") if number == 0 else ("inhibitory", "_in", "E_in")
    keys = (
        {"tau_ms": f"tau_decay{end}", "rise_ms": f"tau_rise{end}"} if "beta" in model else {"tau_ms": f"tau_syn{end}"}
    )
    keys |= {"rise_ms": keys["tau_ms"]} if "alpha" in model else {}
    return name, keys | ({"reversal_mv": reversal} if "cond" in model else {})

import signal
import sys

import numpy as np
import pytest
from scipy import sparse


@pytest.fixture
def b2():
    """Brian2 on its NumPy target. It takes over Ctrl-C and uncaught errors as it is imported, which is undone."""
    handlers = signal.getsignal(signal.SIGINT), sys.excepthook
    import brian2

    signal.signal(signal.SIGINT, handlers[0])
    sys.excepthook = handlers[1]
    brian2.prefs.codegen.target, brian2.defaultclock.dt = "numpy", 0.1 * brian2.ms
    brian2.seed(1)
    return brian2


@pytest.fixture(scope="session")
def numbers_of():
    """A model's circuit as arrays by name, without what a script cannot tell: names, and the order of the pathways."""

    def of(model):
        circuit, found = model.circuit, {}

        def add(key, values):
            if np.any(values):
                found[key] = found.get(key, 0) + values

        def kind(receptor):
            return tuple(None if one is None else round(one, 8) for one in receptor._values().values())

        for name in ("tau_m_ms", "v_rest_mv", "v_threshold_mv", "v_reset_mv", "t_ref_ms"):
            add(name, circuit.each(getattr(circuit.neuron, name)))
        add("mean", circuit.mean)
        add("colour", circuit.std * circuit.noise_tau_ms)
        add("noise", circuit.correlation.as_matrix() * np.outer(circuit.std, circuit.std))
        add("source rate", np.sort(circuit.source_rate))
        add("start rate", circuit.start_rate)
        if (adex := circuit.adex) is not None:
            for k, values in enumerate([adex.delta_t_mv, adex.delta_t_mv * adex.v_t_mv, adex.a, adex.b, adex.runs_on]):
                add(f"membrane {k}", values)
            add("adaptation", adex.tau_w_ms * (adex.a + adex.b))
        for drive in circuit.drives:
            for power in (1, 2, 3):
                add(("drive", kind(drive.receptor), power), drive.rate * drive.weight_mv**power)
        for pathway in circuit.pathways:
            key = kind(pathway.receptor), pathway.short_term and kind(pathway.short_term)
            weights, listed = sparse.csr_array(pathway.weights).toarray(), pathway.spread
            add(("weights", key), weights)
            if listed is None:
                add(("delays", key), weights * pathway.delay_ms)
            else:
                entries = listed.weight_mv * listed.delay_ms, (listed.post, listed.pre)
                add(("delays", key), sparse.coo_array(entries, weights.shape).toarray())
        return found

    return of

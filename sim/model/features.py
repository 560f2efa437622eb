"""What a model may have that not every theory takes."""

from enum import StrEnum


class Feature(StrEnum):
    """Each value completes the sentence "The model has ...". A theory lists those that it takes."""

    CONDUCTANCES = "conductances"
    EXPONENTIAL_NEURONS = "exponential neurons"
    ADAPTATION = "adaptation"
    RUNNING_VOLTAGE = "a voltage that runs on while the neuron is refractory"
    PROTOCOL = "a protocol"
    SHARED_NOISE = "neurons that share white noise (input.correlation)"
    COLOURED_NOISE = "coloured noise"
    SATURATION = "saturating synapses"
    MAGNESIUM_BLOCK = "a magnesium block"
    SHORT_TERM_PLASTICITY = "short-term plasticity"
    RATE_CUES = "cues that change a Poisson rate"
    CUE_NOISE = "cues with noise of their own"
    GIVEN_SPIKES = "a source with given spike times"
    TOO_LARGE_TO_DRAW = "too many neurons or synapses for its wiring to be drawn"

"""The features of a model that not every theory supports."""

from enum import StrEnum


class Feature(StrEnum):
    """A feature of a model. Each value completes "The model has ...". A theory lists the features that it supports."""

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

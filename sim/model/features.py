"""What a model may have that not every theory takes."""

from enum import StrEnum


class Feature(StrEnum):
    """Each value completes the sentence "The model has ...". A theory lists those that it takes."""

    CONDUCTANCES = "conductances"
    EXPONENTIAL_NEURONS = "exponential neurons"
    ADAPTATION = "adaptation"
    PROTOCOL = "a protocol"
    SHARED_NOISE = "neurons that share white noise (input.correlation)"
    TOO_LARGE_TO_DRAW = "too many neurons or synapses for its wiring to be drawn"

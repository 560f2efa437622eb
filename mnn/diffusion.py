"""Poisson drive as white noise of the same mean and variance: the diffusion approximation."""

from dataclasses import replace

import numpy as np

from ..sim.checks import Floats
from ..sim.model import Input, Model


def input_moments(model: Model) -> tuple[Floats, Floats]:
    """The mean and the variance per ms of each neuron's whole external input."""
    rates, weights = model.poisson_sources()
    return (
        model.each(model.input.mean) + (rates * weights).sum(axis=0),
        model.each(model.input.std) ** 2 + (rates * weights**2).sum(axis=0),
    )


def without_events(model: Model) -> Model:
    """The model with white noise in place of its Poisson drive."""
    if not model.input.poisson:
        return model
    mean, noise = input_moments(model)
    correlation: float | Floats = 0.0
    if np.any(model.input.correlation):  # the events add noise that no two neurons share
        white = np.divide(model.each(model.input.std), np.sqrt(noise), out=np.zeros_like(noise), where=noise > 0)
        correlation = np.where(np.eye(model.n_neurons), 1.0, model.input_correlation() * np.outer(white, white))
    return replace(model, input=Input(mean=mean, std=np.sqrt(noise), correlation=correlation))

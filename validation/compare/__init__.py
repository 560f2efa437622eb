"""Measures the statistics of a model's spikes, compares them with its prediction, and gives a verdict."""

"""Spikes from other simulators: reading them, counting them, and matching them to a model."""

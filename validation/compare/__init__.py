"""A model's spikes against its prediction: what is measured, and the verdict."""

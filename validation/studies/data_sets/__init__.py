"""A model under each of a set of stimuli: predicted, simulated from rest, and compared."""

"""Vector mathematics, threads and matrices. Nothing here depends on a neuron model."""

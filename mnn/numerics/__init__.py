"""Vector mathematics, threads and matrices. Nothing here knows a neuron."""

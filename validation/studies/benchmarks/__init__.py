"""`study benchmarks`."""

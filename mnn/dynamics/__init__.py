"""The theories in time."""

"""Theories of whole populations, which read the wiring rules and draw no synapse."""

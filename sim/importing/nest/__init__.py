"""Reads the network in a live NEST kernel. NEST is passed in, so nothing here imports it."""

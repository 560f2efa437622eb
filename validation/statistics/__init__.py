"""Estimates and their errors. Nothing here knows a theory, or who made the spikes."""

"""Tests of whether a network's confidence monitors its own state."""

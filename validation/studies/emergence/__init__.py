"""Metacognition against a network's size and counting window."""

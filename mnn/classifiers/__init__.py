"""Feedforward classifiers: those that `moment-neural-network` trained, and our own."""

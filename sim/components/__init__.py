"""The kinds of receptor, neuron and release. Each is one class, for both the fast simulator and plain Brian2."""

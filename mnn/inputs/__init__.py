"""The input of a neuron: its synapses, its external drive, and the white noise that stands in for them."""

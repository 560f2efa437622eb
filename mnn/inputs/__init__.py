"""What a neuron hears: its synapses, its external drive, and the white noise that stands in for them."""

"""The kinds of receptor and of neuron as the simulators see them. Each is one class, for the fast and the plain one."""

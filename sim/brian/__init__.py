"""The plain Brian2 model: ordinary groups, synapses and equations with units, as objects or as a script."""

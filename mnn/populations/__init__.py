"""Code that the theories of whole populations share. They read the wiring rules, and draw no synapse.

A "unit" is a population, or its excitatory or its inhibitory part if its weight matrices obey Dale's law. A "link" is
the synapses of one sign from a unit or a source onto a unit. Both are defined in sim/model/ensemble.py.
"""

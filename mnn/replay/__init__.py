"""The `replay` theory, in which uncoupled neurons receive the spike trains that they fired in the run before.

One such run is a "generation". Its neurons are integrated in "blocks", and each neuron of a block is a "lane". The
terms "unit" and "link" are explained in the `populations` package, and the method in docs/methods/populations.md.
"""

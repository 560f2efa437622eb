"""Makes models of networks that were built in Brian2 or NEST. docs/importing.md says what is taken, and how.

In this package, "the source" is the original network in its own simulator. It is not a model's `Source` of spikes.
"""

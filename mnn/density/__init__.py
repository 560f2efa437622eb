"""The `density` theory, which follows populations of identical neurons in time.

Each population is reduced to a few averages of its neurons' state, and a trial is a sampled path of those averages.
docs/methods/density.md explains the method.
"""

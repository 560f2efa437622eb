"""The one reader of text tables, for arrays, spikes and trials.

`layout` finds the separator and the header, `records` has pandas split the rows into cells, and `cells` is the
grammar of numbers and labels. `arrays` tells the numbers of a matrix from its labels.
"""

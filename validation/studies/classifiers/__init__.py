"""`train classifier`: the training of a feedforward classifier, and its report."""

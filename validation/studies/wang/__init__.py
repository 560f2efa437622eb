"""`study decision`: the decision network of Wang (2002), by theory and by Brian2."""

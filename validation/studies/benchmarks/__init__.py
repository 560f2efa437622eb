"""`study benchmarks`: the population theories against Brian2 on the field's benchmark networks."""

"""The fast path: Brian2 with an integrator that has no time-step bias, in worker processes."""

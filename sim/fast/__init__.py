"""The fast simulator: Brian2's generated code, with an integrator that has no time-step bias, in worker processes."""

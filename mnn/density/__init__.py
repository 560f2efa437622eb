"""The `density` theory: populations of like neurons in time, as sampled paths of a few averages of their state."""

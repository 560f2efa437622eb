"""The `response` theory: linear response around a working point, at every frequency."""

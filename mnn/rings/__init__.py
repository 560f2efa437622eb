"""Ring attractors: their training, and the published trial."""

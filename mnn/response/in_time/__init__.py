"""The `response` theory in time: under a protocol, and for a feedforward network that starts at rest."""

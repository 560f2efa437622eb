"""The ring that remembers an angle: its training, and the studies of it."""

"""Results as files: the archive that holds all of one, and its JSON."""

"""`train classifier`."""

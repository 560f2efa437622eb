"""Reads a live Brian2 network. Brian2 is imported here, so this package is itself imported only on demand."""

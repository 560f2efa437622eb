"""Makes models of networks that were built in Brian2 or NEST. docs/importing.md says what is taken, and how."""

"""Networks that were built in Brian2 or NEST -> models. docs/importing.md says what is taken, and how."""

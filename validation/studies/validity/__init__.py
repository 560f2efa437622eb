"""The map of where each theory agrees with Brian2."""

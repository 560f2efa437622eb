"""What a theory says, and how far it can be relied on."""

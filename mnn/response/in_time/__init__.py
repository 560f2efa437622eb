"""The `response` theory under a protocol, and from rest."""

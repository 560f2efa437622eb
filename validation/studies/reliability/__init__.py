"""`study reliability`."""

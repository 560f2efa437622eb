"""What the theories of whole populations share. They read the wiring rules, and draw no synapse."""

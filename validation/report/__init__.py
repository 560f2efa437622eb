"""What the terminal and the report say about each kind of result."""

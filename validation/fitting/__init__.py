"""How a model's statistics depend on its parameters, and which parameters give wanted statistics."""

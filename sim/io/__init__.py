"""Reading and writing models, arrays and spikes."""

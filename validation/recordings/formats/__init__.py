"""One reader for each form in which other programs keep spikes."""

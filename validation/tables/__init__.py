"""Tables as people save them, for the readers of trials and of spikes."""

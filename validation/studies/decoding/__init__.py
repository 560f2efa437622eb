"""The observer of single trials, and `decode`, which checks its forecasts on spikes."""

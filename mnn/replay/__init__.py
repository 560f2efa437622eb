"""The `replay` theory, in which uncoupled neurons hear the spike trains that they made before."""

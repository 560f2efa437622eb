"""The published moment neural network, `classic`, and its form without correlations, `variance`."""

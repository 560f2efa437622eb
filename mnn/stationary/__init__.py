"""The theories at a fixed point."""

"""Named experiments. Each has a `run` function, which returns its findings, and a page that reports them."""

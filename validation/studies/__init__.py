"""Named experiments. Each has `run`, from settings to findings, and a page that is drawn from those."""

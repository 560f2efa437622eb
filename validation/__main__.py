"""`python -m spikemoments.validation` is the `spikemoments` command."""

import sys

from .cli import main

sys.exit(main())

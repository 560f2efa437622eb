"""Does the moment theory of your spiking network hold? One import gives the model's classes and every function.

This folder is installed as the package `spikemoments` itself.
"""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that a command loads only what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"

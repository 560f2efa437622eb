"""The network that is trained on cognitive tasks: its training, and its study."""

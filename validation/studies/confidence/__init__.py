"""`study confidence`: observers, decisions at a bound and stopping early, each against spikes."""

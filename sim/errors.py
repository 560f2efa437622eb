"""The errors and warnings that callers may want to catch."""


class InputError(ValueError):
    """A model, file or option that cannot be used. The message names the cause."""


class SimulationError(RuntimeError):
    """A simulation that did not finish. None of its spikes are returned."""


class FileNote(UserWarning):
    """A note on what was skipped in reading a file, or on how a network was imported from another simulator."""


class PredictionWarning(UserWarning):
    """A prediction is unstable, or did not converge."""


class SchedulerLost(SimulationError):
    """The Dask scheduler no longer answers, and no task is to blame."""

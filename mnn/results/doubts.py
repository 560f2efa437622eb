"""A reason not to rely on a prediction."""

from collections.abc import Iterable
from typing import Any, Self


class Doubt(str):
    """A sentence that says why a prediction is not trusted. Its attributes say the same to a program.

    Attributes:
        code: The kind of doubt, such as `unstable`. Doubts that differ only in their numbers have the same.
        value: The figure that raised it, if there is one.
        limit: The figure up to which, or from which, the theory is trusted.
        statistics: The names of the statistics that it concerns. If it is empty, it concerns all.
        populations: The same for the populations.

    Examples:
        >>> doubt = Doubt("strong_coupling", "K has spectral radius 1.60.", 1.6, 1.4)
        >>> doubt.code, doubt.value > doubt.limit, doubt.upper()
        ('strong_coupling', True, 'K HAS SPECTRAL RADIUS 1.60.')
    """

    code: str
    value: float | None
    limit: float | None
    statistics: tuple[str, ...]
    populations: tuple[str, ...]

    def __new__(
        cls,
        code: str,
        text: str,
        value: float | None = None,
        limit: float | None = None,
        statistics: Iterable[str] = (),
        populations: Iterable[str] = (),
    ) -> Self:
        doubt = super().__new__(cls, text)
        doubt.code, doubt.statistics, doubt.populations = code, tuple(statistics), tuple(map(str, populations))
        doubt.value, doubt.limit = (None if one is None else float(one) for one in (value, limit))
        return doubt

    def __getnewargs__(self) -> Any:
        return self.code, str(self)

    def or_note(self, is_doubt: object) -> str:
        """Unless `is_doubt`, the sentence alone, which is a note: by itself, it did not make validations fail."""
        return self if is_doubt else str(self)


VARIANCES = ("count_variance", "fano_factor")
COVARIANCES = ("count_covariance", "correlation", "population_fano_factor", "readout_covariance")
DECISION = ("decision",)
READOUT = ("choice_probability", "angle_rad", "angle_sd_rad", *DECISION)
"""Statistics that are doubted together."""

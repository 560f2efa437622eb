"""What every result can do in a terminal and in a notebook."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame
    from xarray import Dataset


def _view(name: str) -> Any:
    """Import a display function when it is first needed. The reports import the results, so it cannot be earlier."""
    return resolve_name(f"spikemoments.validation.{name}")


class Result:
    """The base of all results. A result prints as the command line's summary, and a notebook shows it as tables."""

    def __repr__(self) -> str:
        return _view("views:as_text")(self)

    def _repr_html_(self) -> str:
        return _view("views:as_html")(self)

    def summary(self) -> "DataFrame":
        """The main numbers, as a pandas table."""
        return _view("labelled:as_table")(self)

    def to_xarray(self) -> "Dataset":
        """The numbers as an xarray data set, with coordinates and units."""
        return _view("labelled:as_dataset")(self)

    def plot(self, name: str | None = None) -> "Figure":
        """A figure of the result's report.

        Args:
            name: Which figure, such as `raster` or `pair`. By default it is the first. A wrong name lists them all.

        Returns:
            A Matplotlib figure, which `savefig` saves.
        """
        return _view("views:as_figure")(self, name)

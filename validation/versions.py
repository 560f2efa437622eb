"""The versions of the software that a result depends on."""

import platform
from importlib.metadata import PackageNotFoundError, version


def current_versions() -> dict[str, str]:
    def installed(name: str) -> str:
        try:
            return version(name)
        except PackageNotFoundError:
            return "unknown"

    names = ("spikemoments", "brian2", "numba", "numpy", "scipy")
    return {name: installed(name) for name in names} | {"python": platform.python_version()}

"""Sends the theories that a user has registered, with their code, to the processes that compute points."""

import inspect
import pickle
import sys
from typing import NamedTuple

from .store import digest

FILE_NAME = "theories.pickle"
"""The name under which the theories are sent. No array file of a model can be sent under the same name."""


class Packed(NamedTuple):
    files: dict[str, bytes]
    digests: list[str]
    """Digests that change with the theories' code, so that stored points are then computed again."""


def own_theories() -> Packed:
    registry = sys.modules.get("spikemoments.mnn.registry")  # nothing was registered unless it was imported
    if registry is None or not (kinds := [one for one in registry.THEORIES.values() if not registry.is_built_in(one)]):
        return Packed({}, [])
    import cloudpickle

    modules = {sys.modules[kind.__module__] for kind in kinds if kind.__module__ in sys.modules}
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        data = cloudpickle.dumps(kinds)
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    try:
        return Packed(
            {FILE_NAME: data}, sorted(digest(inspect.getsource(module)) for module in modules) or [digest(data)]
        )
    except (OSError, TypeError):  # a notebook has no source file
        return Packed({FILE_NAME: data}, [digest(data)])


def register_packed(data: bytes) -> None:
    """Register the user's theories in a worker.

    The bytes come from the process that started the sweep, and never from a user's file.
    """
    from ...mnn import register_theory

    for kind in pickle.loads(data):
        register_theory(kind)

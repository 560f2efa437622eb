"""Imports from a simulator that runs in the caller's own process."""

import inspect
import multiprocessing
import sys
import warnings
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from .. import checks
from ..errors import FileNote, InputError
from ..model import Model

if TYPE_CHECKING:
    import brian2

    from .draft import SourceSpikes
    from .translation import Options, Source

_inherited: list["Source"] = []
"""Holds, in a forked process, the source that the parent process wants it to run."""


def from_brian2(
    network: "brian2.Network",
    *,
    duration_ms: float | None = None,
    namespace: Mapping[str, Any] | None = None,
    freeze_weights: bool = False,
    as_rules: bool = False,
    check: bool = True,
    check_ms: float | None = None,
) -> Model:
    """Return the model of a live Brian2 network, as it would run next. The network itself is left as it is.

    The equations are recognised by their form, whatever their variables are called. Subgroups become populations. What
    a model cannot represent exactly is refused, and the error names the object and its equation. A warning names
    whatever was assumed.

    Args:
        network: A `brian2.Network`. For a script that has none, give `Network(collect())`.
        duration_ms: The length of the run, which matters if an input changes in time. By default it is at least
            1,000 ms, and reaches beyond the last change.
        namespace: The values of the names in the equations. By default they are the caller's variables, as in `run`.
        freeze_weights: Whether to take plastic weights as they are now, and not refuse long-term plasticity.
        as_rules: Whether to describe synapses of equal weight by a random rule that draws as many. The model's wiring
            is then a new sample of the same kind, and the population theories are faster.
        check: Whether to run a copy of the network briefly, and refuse a model whose rates disagree with it.
        check_ms: The length of that run. By default it is from 100 to 5,000 ms, to suit the network.

    Returns:
        The model.
    """
    from .translation import Options, variables_of_callers

    options = Options(freeze_weights, as_rules, check, check_ms).checked()
    if namespace is None:
        caller = inspect.stack(0)[1].frame
        namespace = {**caller.f_globals, **caller.f_locals}
    reader = resolve_name(f"{__package__}.brian.reader:Brian2Source")  # it imports Brian2
    return _model_of(
        reader(network, namespace, variables_of_callers(), _duration(duration_ms), freeze_weights), options
    )


def from_nest(
    *,
    duration_ms: float | None = None,
    freeze_weights: bool = False,
    as_rules: bool = False,
    check: bool = True,
    check_ms: float | None = None,
) -> Model:
    """Return the model of the network in the live NEST kernel, as it would run next. The kernel is left as it is.

    What a model cannot represent exactly is refused, and the error gives its name in NEST. A warning names whatever was
    assumed.

    Args:
        duration_ms: The length of the run, which matters if an input changes in time.
        freeze_weights: Whether to take plastic weights as they are now, and not refuse long-term plasticity.
        as_rules: Whether to describe synapses of equal weight by a random rule that draws as many.
        check: Whether to run a copy of the kernel briefly, and refuse a model whose rates disagree with it.
        check_ms: The length of that run.

    Returns:
        The model.
    """
    from .nest.reader import NestSource
    from .translation import Options, variables_of_callers

    options = Options(freeze_weights, as_rules, check, check_ms).checked()
    if "nest" not in sys.modules:
        raise InputError("from_nest reads a live kernel, but nest has not been imported; build the network first")
    return _model_of(
        NestSource(sys.modules["nest"], variables_of_callers(), _duration(duration_ms), freeze_weights), options
    )


def _duration(duration_ms: float | None) -> float | None:
    return None if duration_ms is None else checks.positive("duration_ms", duration_ms)


def _model_of(source: "Source", options: "Options") -> Model:
    from .translation import translate

    translation = translate(source, options, partial(_run_a_copy, source)).checked()
    for note in translation.notes:
        warnings.warn(note, FileNote, stacklevel=3)
    return translation.model


def _run_a_copy(source: "Source", duration_ms: float) -> "SourceSpikes":
    """Run the source in a fork of this process, and return its spikes.

    The user's network, its monitors and its random numbers thus stay untouched.
    """
    advice = "give check=False, or import the script with `spikemoments import`"
    if "fork" not in multiprocessing.get_all_start_methods() or multiprocessing.current_process().daemon:
        raise InputError(f"the check runs the source in a fork, which this process cannot make; {advice}")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=DeprecationWarning),
            ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _inherited.append, (source,)) as pool,
        ):
            return pool.submit(_run_inherited, duration_ms).result()
    except BrokenExecutor:
        raise InputError(f"the copy of {source.draft.simulator} that ran for the check ended early; {advice}") from None


def _run_inherited(duration_ms: float) -> "SourceSpikes":
    """Run the source inside the forked process, on a new thread.

    A fork loses the worker threads that OpenMP keeps for the main thread, whereas a new thread gets its own.
    """
    from .translation import run_or_refuse

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(run_or_refuse, _inherited[0], duration_ms).result()

"""The steps of every import: read the source, run it briefly, make the model, and compare the rates."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import checks
from ..checks import Floats
from ..errors import InputError
from ..model import Model
from .agreement import RateCheck, compare_rates
from .assembly import Assembly
from .draft import Draft, SourceSpikes, Unsupported

_SHORTEST_CHECK_MS, _USUAL_CHECK_MS, _TIMED_CHECK_MS = 100.0, 1000.0, 5000.0
"""The lengths of the check. The longest is for an input that changes in time, and for a network of very few neurons."""
_FEWEST_NEURON_MS, _MOST_NEURON_MS = 1e5, 5e6
"""The range of neurons times ms in the check. A small network needs a long run, and a large one can afford no more."""
_FEWEST_SPIKES, _NOTABLE_SHARE = 50, 0.05


class Source(Protocol):
    """A network in another simulator."""

    @property
    def draft(self) -> Draft: ...
    @property
    def affordable_ms(self) -> float: ...
    def run(self, duration_ms: float) -> SourceSpikes: ...


class Options(NamedTuple):
    freeze_weights: bool = False
    as_rules: bool = False
    check: bool = True
    check_ms: float | None = None

    def checked(self) -> "Options":
        for name in ("freeze_weights", "as_rules", "check"):
            checks.flag(name, getattr(self, name))
        return self if self.check_ms is None else self._replace(check_ms=checks.positive("check_ms", self.check_ms))


class Translation(NamedTuple):
    """A model, with what is needed to compare it with its source."""

    model: Model
    notes: list[str]
    simulator: str
    spikes: SourceSpikes | None
    start_mv: Floats
    step_ms: float
    rates: tuple[RateCheck, ...] = ()

    def checked(self) -> "Translation":
        """Return the translation with its `rates`, if the source was run. Refuse the import if they disagree."""
        if self.spikes is None:
            return self
        found = compare_rates(self.model, self.spikes, self.start_mv, self.step_ms)
        if wrong := [one for one in found if not one.agrees]:
            theirs, ours = (", ".join(f"{one[k]:.3g}" for one in wrong) for k in (1, 2))
            raise InputError(
                f"the imported model does not fire as its source does: in {self.spikes.duration_ms:g} ms, "
                f"{', '.join(one.population for one in wrong)} fires at {theirs} Hz in {self.simulator}, but at {ours} "
                f"Hz here. The source's step of {self.step_ms:g} ms may be too long for it, or its initial state may "
                "matter. To take the model all the same, give --no-check, or check=False in Python"
            )
        return self._replace(rates=tuple(found), notes=[*self.notes, *_notes_on_check(self.spikes, found)])


def _notes_on_check(spikes: SourceSpikes, rates: Sequence[RateCheck]) -> Iterator[str]:
    if biased := [one for one in rates if abs(one.in_steps_hz - one.model_hz) > _NOTABLE_SHARE * one.model_hz > 0]:
        yield (
            f"The source's time step changes the rate of {', '.join(one.population for one in biased)} notably. The "
            "model is its limit for short steps, so shorten the step before you compare its spikes with a prediction."
        )
    if (n_spikes := len(spikes.time_ms)) < _FEWEST_SPIKES:
        yield f"The source fires only {n_spikes} spikes in {spikes.duration_ms:g} ms, so the check says little."
    elif wide := [one.population for one in rates if one.highest_hz - one.lowest_hz > 2 * max(one.model_hz, 1)]:
        yield (
            f"The rate of {', '.join(wide)} differs widely from trial to trial, so one run checks it only roughly. "
            "The network may have several states, and start_rate_hz chooses among stationary ones."
        )


def translate(source: Source, options: Options, run: Callable[[float], SourceSpikes]) -> Translation:
    """Make a model of the source. `run` runs the source for a time in ms, and is used only for the check."""
    draft, spikes = source.draft, None
    checks.require_sparse_size("the network", draft.n_neurons, sum(len(link.pre) for link in draft.links))
    assembly = Assembly(draft, options.as_rules)
    if options.check:
        duration_ms = _check_ms(source, assembly.duration_ms, options.check_ms)
        neuron, time_ms, _ = run(assembly.origin_ms + duration_ms)
        is_kept = time_ms >= assembly.origin_ms
        spikes = SourceSpikes(neuron[is_kept], time_ms[is_kept] - assembly.origin_ms, duration_ms)
    try:
        model = assembly.model(spikes)
    except Unsupported:
        raise
    except InputError as error:
        raise InputError(f"the network would make a model that is not valid: {error}") from None
    start_mv = np.concatenate([group.start_mv for group in draft.neurons.values()])
    return Translation(model, list(dict.fromkeys(draft.notes)), draft.simulator, spikes, start_mv, draft.step_ms)


def _check_ms(source: Source, longest_ms: float, wanted_ms: float | None) -> float:
    """Choose the length of the check. It is no longer than the source's run, beyond which the inputs are not known."""
    draft = source.draft
    is_timed = any(one.factors is not None for one in draft.feeds) or any(one.spikes for one in draft.trains.values())
    if wanted_ms is None:
        enough_ms = (
            _TIMED_CHECK_MS
            if is_timed
            else np.clip(_FEWEST_NEURON_MS / draft.n_neurons, _USUAL_CHECK_MS, _TIMED_CHECK_MS)
        )
        possible_ms = min(source.affordable_ms, _MOST_NEURON_MS * (1 + is_timed) / draft.n_neurons)
        wanted_ms = max(round(min(float(enough_ms), possible_ms), -2), _SHORTEST_CHECK_MS)
    return min(wanted_ms, longest_ms) if is_timed or draft.duration_ms else wanted_ms


def run_or_refuse(source: Source, duration_ms: float) -> SourceSpikes:
    try:
        return source.run(duration_ms)
    except Exception as error:  # whatever the other simulator raises
        first: BaseException = error
        while first.__cause__:
            first = first.__cause__
        cause = " ".join(str(first).split())[:600]
        raise InputError(f"{source.draft.simulator} itself cannot run this network: {cause}") from None


def variables_of_callers() -> dict[str, Any]:
    """The variables of the user's functions that led here, which give the populations their names."""
    found: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if not str(frame.f_globals.get("__name__")).startswith(("spikemoments.", "brian2.", "nest.")):
            found = {name: one for name, one in frame.f_locals.items() if not name.startswith("_")} | found
    return found

"""Splits an input that is known at each time step into a constant part, and cues for the rest."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..checks import Floats, Integers, PerNeuron
from ..model.courses import Course, Sine, Table
from ..model.protocol import CueNoise
from .draft import Feed, plain, rounded, unsupported

_MOST_PULSES = 8
"""An input with more rectangular pulses than this becomes one cue, whose time course is a sine or a table."""
SHORTEST_HOLD_MS = 0.5
"""A cue's noise is held for at least this long."""


class Piece(NamedTuple):
    """A cue, without the neurons that it reaches. `shared_as` is that of its `HeldNoise`."""

    start_ms: float
    stop_ms: float
    value: PerNeuron
    course: Course | None = None
    noise: CueNoise | None = None
    shared_as: str | None = None


class Run(NamedTuple):
    """The time steps of the source's run that the model covers, from `first` to before `stop`."""

    first: int
    stop: int
    step_ms: float

    def ms(self, steps: float) -> float:
        return float(rounded(steps * self.step_ms))


def constant_and_pieces(
    feeds: Sequence[Feed], members: slice, run: Run, owner: str, *, is_drive: bool = False
) -> tuple[PerNeuron, list[Piece]]:
    """Return the constant part of the sum of `feeds` in these members of a group, and the pieces that give the rest.

    `is_drive` says that the feeds are the rate of a Poisson drive. A model clips the rate of each cue of a drive at 0
    separately, so feeds that could be negative are first merged into one.
    """
    own = [Feed(one.value[members], _factors(one, run), one.noise) for one in feeds if one.value[members].any()]
    noisy, smooth = [one for one in own if one.noise], [one for one in own if not one.noise]
    if is_drive and (noisy or not all(map(is_never_negative, smooth))):
        smooth = [_as_one(smooth, owner)] if smooth else []
    pieces = [piece for one in noisy for piece in _noisy_pieces(one, smooth if is_drive else [], run, owner)]
    constant = np.zeros(members.stop - members.start)
    for value, factors, _ in smooth:
        assert factors is not None
        level = min(_lasting_level(factors), factors.min()) if is_drive else _lasting_level(factors)
        constant += level * value
        pieces += _pieces(value, factors - level, run)
    return plain(constant), pieces


def is_never_negative(feed: Feed) -> bool:
    return not feed.noise and feed.value.min() >= 0 and (feed.factors is None or feed.factors.min() >= 0)


def have_one_shape(feeds: Sequence[Feed]) -> bool:
    """Whether the values of the noiseless feeds, as vectors over the neurons, are all multiples of one vector."""
    values = [one.value for one in feeds if not one.noise]
    return len(values) < 2 or np.linalg.matrix_rank(np.array(values), rtol=1e-10) <= 1


def _factors(feed: Feed, run: Run) -> Floats:
    return np.ones(run.stop - run.first) if feed.factors is None else feed.factors[run.first : run.stop].copy()


def _as_one(feeds: Sequence[Feed], owner: str) -> Feed:
    """Return the sum of the feeds as a single feed, or refuse if its time course differs between the neurons."""
    if not have_one_shape(feeds):
        raise unsupported("a Poisson rate whose course in time differs from neuron to neuron", owner)
    shape = abs(feeds[0].value)
    return Feed(shape, np.sum([one.factors * (one.value @ shape) for one in feeds], axis=0) / (shape @ shape))


def _lasting_level(factors: Floats) -> float:
    """Return the input's baseline: the level at which it stays at the start or at the end, whichever is nearer 0.

    The baseline is 0 if the input is changing at both ends.
    """
    levels = [ends[0] for ends in (factors[:2], factors[-2:]) if ends[0] == ends[-1]]
    return float(min(levels, key=abs, default=0.0))


def _edges(factors: Floats) -> Integers:
    """Return the steps at which the intervals of constant input begin, followed by the end of the last interval."""
    return np.concatenate([[0], np.flatnonzero(np.diff(factors)) + 1, [len(factors)]])


def _pieces(value: Floats, factors: Floats, run: Run) -> Iterator[Piece]:
    """Yield a piece for each rectangular pulse in `factors`, or a single piece with a time course if there are many."""
    if np.count_nonzero(factors[(edges := _edges(factors))[:-1]]) <= _MOST_PULSES:
        for first, stop in (ends for ends in pairwise(edges) if factors[ends[0]]):
            yield Piece(run.ms(first), run.ms(stop), plain(value * factors[first]))
        return
    first, last = np.flatnonzero(factors)[[0, -1]]
    rises_from_zero = first > 0 and abs(factors[first]) < abs(factors).max() / 4
    yield _one_piece(value, factors, first - rises_from_zero, last + 1, run)


def _one_piece(value: Floats, factors: Floats, first: int, stop: int, run: Run) -> Piece:
    """Return one piece for the steps from `first` to before `stop`. If it is a sine, it may begin one step later."""
    own = factors[first:stop]
    if not np.ptp(own):
        return Piece(run.ms(first), run.ms(stop), plain(value * own[0]))
    for lead in (0, 1):
        if found := _sine(own[lead:], run.step_ms):
            return Piece(run.ms(first + lead), run.ms(stop), plain(value * found[0]), found[1])
    size = abs(own).max()
    return Piece(run.ms(first), run.ms(stop), plain(value * size), _table(own / size, run.step_ms))


def _sine(factors: Floats, step_ms: float) -> tuple[float, Sine] | None:
    """Return the amplitude and the course of the sine that the factors follow, or None if they follow none.

    The sine's phase must be 0 (or pi, for a negative amplitude) within half a step of the first factor.
    """
    if len(factors) < 8:
        return None
    (slope, _), *_ = np.linalg.lstsq(np.column_stack([factors[1:-1], factors[1:-1] ** 0]), np.diff(factors, 2))
    if not -1 < slope < -1e-12:
        return None
    turn = 2 * np.arcsin(np.sqrt(-slope) / 2)
    phases = turn * np.arange(len(factors))
    waves = np.column_stack([np.sin(phases), np.cos(phases), phases**0])
    (of_sine, of_cosine, offset), *_ = np.linalg.lstsq(waves, factors)
    fits = np.allclose(waves @ [of_sine, of_cosine, offset], factors, rtol=0, atol=1e-5 * abs(of_sine))
    if not fits or abs(of_cosine) > 0.5 * turn * abs(of_sine) or (frequency := turn / (2e-3 * np.pi * step_ms)) > 1000:
        return None
    amplitude = float(f"{np.sign(of_sine) * np.hypot(of_sine, of_cosine):.7g}")
    return amplitude, Sine(sine_hz=float(f"{frequency:.7g}"), offset=round(offset / amplitude, 6) + 0.0)


def _table(factors: Floats, step_ms: float) -> Table:
    """Return the factors as a table: piecewise constant if most repeat the one before, and else piecewise linear."""
    if hold := len(kept := _edges(factors)[:-1]) < len(factors) / 2:
        return Table(times_ms=rounded(kept * step_ms), factors=rounded(factors[kept]), hold=hold)
    kept = np.unique([0, *(np.flatnonzero(abs(np.diff(factors, 2)) > 1e-10) + 1), len(factors) - 1])
    return Table(times_ms=rounded(kept * step_ms), factors=rounded(factors[kept]))


def _noisy_pieces(feed: Feed, carriers: list[Feed], run: Run, owner: str) -> Iterator[Piece]:
    """Yield a piece for each interval in which the feed's held noise is on.

    `carriers` holds at most one noiseless feed, to which the noise is added. Each piece takes over that feed's value,
    and the feed's factors are set to 0 in place for the same interval.
    """
    (sd, gate, noise), (value, factors, _) = feed, (carriers or [Feed(0 * feed.value, np.zeros(run.stop))])[0]
    assert noise is not None
    assert gate is not None
    assert factors is not None
    if np.ndim(plain(sd)) or np.count_nonzero(gate[(edges := _edges(gate))[:-1]]) > _MOST_PULSES:
        raise unsupported("held noise whose size differs between neurons, or changes gradually", owner)
    for first, stop in (ends for ends in pairwise(edges) if gate[ends[0]]):
        late_ms = (run.ms(run.first + first) - noise.first_ms + 1.5 * run.step_ms) % noise.every_ms
        if late_ms > 3 * run.step_ms and first:
            raise unsupported("held noise that is switched on between two of its draws", owner)
        held = CueNoise(sd=float(plain(abs(sd * gate[first]))), every_ms=noise.every_ms, shared=bool(noise.shared_as))
        piece = _one_piece(value, factors, first, stop, run)
        yield piece._replace(start_ms=run.ms(first), stop_ms=run.ms(stop), noise=held, shared_as=noise.shared_as)
        factors[first:stop] = 0

"""Reads the terms of an equation that depend only on time and on random draws as external input."""

import numpy as np
import sympy

from ...checks import Floats
from ..courses import fewest_feeds
from ..cues import SHORTEST_HOLD_MS
from ..draft import Feed, HeldNoise, unsupported
from .scope import CLIP, TIME, Draw, Scope, Symbols

HIGHEST_CHANCE = 0.1
"""The highest probability of a spike in one step at which an input is still taken as a Poisson process.

Brian2 gives a Poisson unit at most one spike a step, which lowers the variance of its count by this fraction.
"""


def courses_of(symbols: Symbols, course: sympy.Expr, value: Floats, owner: str) -> list[Feed]:
    """Return `value` times `course` as feeds. `course` is an expression of time and of the members' constants."""
    if not course.has(TIME):
        return [Feed(value * symbols.value(course))]
    varying = [one for one in course.free_symbols - {TIME} if symbols.constants[one].ndim]
    table = np.column_stack([np.zeros(len(value)), *(symbols.constants[one] for one in varying)])
    kinds, kind_of = np.unique(table, axis=0, return_inverse=True)
    times_s, function = symbols.start_s + symbols.draft.times_ms / 1000, symbols.function_of(course)

    def factors_of(kind: int) -> Floats:
        return function({TIME: times_s, **dict(zip(varying, kinds[kind, 1:], strict=True))}) + 0 * times_s

    feeds = fewest_feeds(factors_of, len(kinds), symbols.draft, owner)
    return [one._replace(value=value * one.value[kind_of]) for one in feeds]


def held_noise(symbols: Symbols, draw: Draw, course: sympy.Expr, sd: Floats, owner: str) -> list[Feed]:
    """Return the feeds of Gaussian noise that is held for longer than a step. Its SD is `sd` times `course`."""
    used = draw.elements[sd != 0]
    is_shared = len(used) > 1 and not np.ptp(used)
    if draw.is_uniform:
        raise unsupported("an input that is drawn from a uniform distribution", owner)
    if 1000 * draw.every_s < SHORTEST_HOLD_MS:
        raise unsupported(f"noise that is held for less than {SHORTEST_HOLD_MS:g} ms, but is not white,", owner)
    if not is_shared and len(np.unique(used)) < len(used):
        raise unsupported("held noise that only some of the neurons share", owner)
    first_ms = 1000 * (draw.first_s - symbols.start_s)
    noise = HeldNoise(round(1000 * draw.every_s, 9), first_ms, draw.origin if is_shared else None)
    return [one._replace(noise=noise) for one in courses_of(symbols, course, sd, owner)]


def rate_feeds(scope: Scope, rate: sympy.Expr, code: str) -> list[Feed]:
    """Return the feeds whose sum is a Poisson rate in Hz. A rate is clipped at 0 whether or not the code says so."""
    symbols, owner, feeds = scope.symbols, scope.group.name, list[Feed]()
    if symbols.states_in(rate):
        raise unsupported("a Poisson rate that follows another variable", owner, code)
    for key, factor in symbols.terms(rate).items():
        value = factor * np.ones(scope.size)
        if isinstance(key, CLIP) and _only_keeps_positive(symbols, key):
            feeds += [one._replace(value=one.value * value) for one in rate_feeds(scope, key.args[0], code)]
        elif not (draws := list(key.free_symbols & symbols.draws.keys())):
            feeds += courses_of(symbols, key, value, owner)
        elif len(draws) > 1 or (key / draws[0]).has(draws[0]):
            raise unsupported("a Poisson rate that is not linear in a random number", owner, code)
        else:
            feeds += held_noise(symbols, symbols.draws[draws[0]], key / draws[0], value, owner)
    return feeds


def _only_keeps_positive(symbols: Symbols, clipped: sympy.Expr) -> bool:
    _, lowest, highest = clipped.args
    is_constant = not symbols.changing_in(lowest + highest)
    return is_constant and not symbols.value(lowest).any() and bool(np.isinf(symbols.value(highest)).all())


def peak_of(feeds: list[Feed]) -> float:
    """Return an upper bound on the sum of the noiseless feeds, over all members and times.

    It is the lower of two bounds. One takes each feed at its highest time, and the other in its highest member.
    """
    by_member, by_time = np.zeros(1), np.zeros(1)
    for feed in (one for one in feeds if not one.noise):
        value, factors = feed.value, np.ones(1) if feed.factors is None else feed.factors
        by_member = by_member + np.maximum(value * factors.min(), value * factors.max())
        by_time = by_time + np.maximum(value.min() * factors, value.max() * factors)
    return float(min(by_member.max(), by_time.max()))


def require_rare_spikes(rate_hz: float, step_ms: float, owner: str) -> None:
    if (chance := rate_hz * step_ms / 1000) > HIGHEST_CHANCE * (1 + 1e-9):
        raise unsupported(
            "an input that is more regular than a Poisson process",
            owner,
            advice=f"at {rate_hz:g} Hz each of its units fires in {min(chance, 1):.0%} of the steps, and never twice "
            f"in one. Share the rate among more units, or shorten the step, to make that {HIGHEST_CHANCE:.0%} or less",
        )

"""d', and meta-d' by maximum likelihood (the model of Maniscalco and Lau, 2012), for many tables at once.

Evidence is Gaussian with SD 1 and mean -m/2 for stimulus S1 or +m/2 for S2. The choice criterion lies at m c / d',
where c and d' come from the choices. Each response has its own confidence criteria, at distances t beyond it.
meta-d' is the m under which the ratings, given stimulus and response, are most likely.

The response S1 is mirrored, so that both are upper tails. With z = m slope + t, a rating is then reached with
probability S = Q(z) / Q(m slope). Newton's method runs on the exact derivatives of that. Arrays inside are
`[table, response, stimulus, rating]`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_ndtr, ndtri, ndtri_exp

from ...sim import checks
from ...sim.checks import Floats
from ...sim.errors import InputError

MOST_RATINGS = 20
LARGEST = 10.0
"""A fit is given up once the size of meta-d' exceeds this, since the likelihood is flat there."""

_MOST_STEPS, _MOST_HALVINGS, _TOLERANCE = 100, 40, 1e-5

FAULTS = (
    "",
    "only one of the two stimuli was shown",
    "there are no errors",
    "there are no correct trials",
    "there is only one confidence level",
    "d' is 0, so the model's criterion is undefined",
    f"the likelihood has no maximum for a meta-d' between -{LARGEST:g} and {LARGEST:g}",
)


class MetaD(NamedTuple):
    """The result of a fit: numbers for one table of counts, and arrays for several. An undefined value is NaN."""

    d_prime: Any
    criterion: Any
    meta_d: Any
    m_ratio: Any
    fault: Any
    """Why `meta_d` is undefined, as an index into FAULTS; 0 where it is defined."""


def rating_counts(stimulus: ArrayLike, response: ArrayLike, rating: ArrayLike, n_ratings: int) -> Floats:
    """Count the two rows that `fit_meta_d` takes. Stimuli and responses are 0 or 1, and ratings count from 0."""
    shown, said, level = (np.asarray(one, np.float64) for one in (stimulus, response, rating))
    for key, values, n in (("stimulus", shown, 2), ("response", said, 2), ("rating", level, n_ratings)):
        checks.require(key, values, np.isin(values, np.arange(n)), f"a whole number from 0 to {n - 1}")
    cell = shown * 2 * n_ratings + np.where(said == 1, n_ratings + level, n_ratings - 1 - level)
    return np.bincount(cell.astype(np.intp), minlength=4 * n_ratings).reshape(2, -1).astype(np.float64)


def fit_meta_d(counts_s1: ArrayLike, counts_s2: ArrayLike) -> MetaD:
    """Fit the counts `[..., 2 x ratings]` of each stimulus, ordered from "S1, sure" to "S2, sure".

    Give them unpadded: 1 / (2 x ratings) is added here to every cell.

    >>> fit = fit_meta_d([52, 32, 35, 37, 26, 12, 4, 2], [2, 5, 15, 22, 33, 38, 40, 45])
    >>> print(f"{fit.d_prime:.3f} {fit.meta_d:.3f}")
    1.535 1.634
    """
    table = _checked(counts_s1, counts_s2)
    n_ratings, batch = table.shape[-1] // 2, table.shape[:-2]
    flat = table.reshape(-1, 2, 2 * n_ratings)
    raw = np.stack([flat[..., :n_ratings][..., ::-1], flat[..., n_ratings:]], axis=1)
    counts = raw + 1 / (2 * n_ratings)
    z = ndtri(counts[:, 1].sum(axis=-1) / counts.sum(axis=(1, 3)))
    d_prime, criterion = z[:, 1] - z[:, 0], -z.mean(axis=1)
    fault = _faults(raw, d_prime)
    d_prime[fault == 1] = criterion[fault == 1] = np.nan
    meta_d = np.full(len(raw), np.nan)
    if (good := fault == 0).any():
        slope = (criterion / np.where(good, d_prime, 1))[good, None, None] + np.array([0.5, -0.5])
        meta_d[good] = _maximise(counts[good], slope * np.array([[-1.0], [1.0]]), d_prime[good])
    fault[good & np.isnan(meta_d)] = len(FAULTS) - 1
    return MetaD(*(one.reshape(batch)[()] for one in (d_prime, criterion, meta_d, meta_d / d_prime, fault)))


def _checked(counts_s1: ArrayLike, counts_s2: ArrayLike) -> Floats:
    first, second = checks.frozen_array("counts_s1", counts_s1), checks.frozen_array("counts_s2", counts_s2)
    if first.shape != second.shape or first.shape[-1:] not in [(2 * k + 2,) for k in range(MOST_RATINGS)]:
        raise InputError(
            f"the counts have shapes {first.shape} and {second.shape}, but both must end in twice the number of "
            f"ratings, of which there may be {MOST_RATINGS}"
        )
    checks.require("counts_s1", first, first >= 0, "0 or more")
    checks.require("counts_s2", second, second >= 0, "0 or more")
    return np.stack([first, second], axis=-2)


def _faults(raw: Floats, d_prime: Floats) -> NDArray[np.intp]:
    choices = raw.sum(axis=-1)
    unrelated = choices[:, 0, 0] * choices[:, 1, 1] == choices[:, 0, 1] * choices[:, 1, 0]
    conditions = [
        (choices.sum(axis=1) == 0).any(axis=1),
        choices[:, 0, 1] + choices[:, 1, 0] == 0,
        choices[:, 0, 0] + choices[:, 1, 1] == 0,
        np.count_nonzero(raw.sum(axis=(1, 2)), axis=1) < 2,
        unrelated | (np.abs(d_prime) < 1e-12),
    ]
    return np.select(conditions, range(1, len(conditions) + 1), 0)


def _maximise(counts: Floats, slope: Floats, start: Floats) -> Floats:
    """Return the most likely meta-d' of each table, or NaN. Tables leave the loop as they converge."""
    best, left, m = np.full(len(counts), np.nan), np.arange(len(counts)), start.copy()
    reached = counts.sum(axis=2)[..., ::-1].cumsum(axis=-1)[..., ::-1]
    edge = (m[:, None, None] * slope).mean(axis=-1, keepdims=True)
    t = -ndtri_exp(np.log(reached / reached[..., :1]) + log_ndtr(-edge)) - edge
    t[..., 0] = 0
    with np.errstate(all="ignore"):  # a trial step may leave the region where the likelihood exists
        height = _log_likelihood(counts, slope, m, t)
        for _ in range(_MOST_STEPS):
            m_step, t_step = _newton_step(counts, slope, m, t)
            done = np.maximum(np.abs(m_step), np.abs(t_step).max(axis=(1, 2))) < _TOLERANCE
            best[left[done]] = (m + m_step)[done]
            climbed = _climb(counts, slope, m, t, height, m_step, t_step, np.flatnonzero(~done))
            if not (going := climbed & (np.abs(m) < LARGEST)).any():
                break
            left = left[going]
            counts, slope, m, t, height = (one[going] for one in (counts, slope, m, t, height))
    return best


def _climb(
    counts: Floats,
    slope: Floats,
    m: Floats,
    t: Floats,
    height: Floats,
    m_step: Floats,
    t_step: Floats,
    todo: NDArray[np.intp],
) -> NDArray[np.bool_]:
    """Step `m`, `t` and `height` of the tables `todo` in place, and return a mask of the tables that moved.

    Each step is halved until it does not lower the log likelihood, `height`.
    """
    size = 1 / np.maximum(np.abs(m_step[todo]), 1)
    climbed = np.zeros(len(m), np.bool_)
    for _ in range(_MOST_HALVINGS):
        new_m, new_t = m[todo] + size * m_step[todo], t[todo] + size[:, None, None] * t_step[todo]
        new_height = _log_likelihood(counts[todo], slope[todo], new_m, new_t)
        better = new_height >= height[todo] - 1e-12 * np.abs(height[todo])
        moved = todo[better]
        m[moved], t[moved], height[moved], climbed[moved] = new_m[better], new_t[better], new_height[better], True
        todo, size = todo[~better], size[~better] / 2
        if not todo.size:
            break
    return climbed


def _probabilities(slope: Floats, m: Floats, t: Floats) -> tuple[Floats, Floats, Floats]:
    """Return z, ln Q(z) and the probability of each rating. Q is the upper tail of the standard normal distribution."""
    z = (m[:, None, None] * slope)[..., None] + t[:, :, None, :]
    log_tail = log_ndtr(-z)
    probability = np.exp(log_tail - log_tail[..., :1])
    probability[..., :-1] *= -np.expm1(log_tail[..., 1:] - log_tail[..., :-1])
    return z, log_tail, probability


def _log_likelihood(counts: Floats, slope: Floats, m: Floats, t: Floats) -> Floats:
    return (counts * np.log(_probabilities(slope, m, t)[2])).sum(axis=(1, 2, 3))


def _newton_step(counts: Floats, slope: Floats, m: Floats, t: Floats) -> tuple[Floats, Floats]:
    """Return Newton's steps in m and in t.

    The log likelihood is concave in t, but not always in m. So the step uses the absolute value of the curvature in m
    that remains once t is eliminated.
    """
    z, log_tail, p = _probabilities(slope, m, t)
    a, survival = slope[..., None], np.exp(log_tail - log_tail[..., :1])
    density = np.exp(-(z**2) / 2 - log_tail[..., :1]) / np.sqrt(2 * np.pi)  # -dS/dt
    hazard = density[..., :1]
    s_m = a * (survival * hazard - density)
    s_mt = a * density * (z - hazard)
    s_mm = a * (s_mt + hazard * (s_m + a * survival * (hazard - z[..., :1])))
    p_m = s_m.copy()
    p_m[..., :-1] -= s_m[..., 1:]
    ratio = counts / p
    bend = ratio / p
    pull = ratio[..., 1:] - ratio[..., :-1]  # d likelihood / dS
    g, bent = density[..., 1:], bend * p_m

    # The gradient, and minus the Hessian. Its block for each response's t is tridiagonal.
    gradient_m, gradient_t = (ratio * p_m).sum(axis=(1, 2, 3)), -(pull * g).sum(axis=2)
    mm = (bent * p_m).sum(axis=(1, 2, 3)) - (pull * s_mm[..., 1:]).sum(axis=(1, 2, 3))
    mt = (g * (bent[..., :-1] - bent[..., 1:]) - pull * s_mt[..., 1:]).sum(axis=2)
    diagonal = (g * (g * (bend[..., 1:] + bend[..., :-1]) - pull * z[..., 1:])).sum(axis=2)
    beside = -(bend[..., 1:-1] * g[..., :-1] * g[..., 1:]).sum(axis=2)

    free, coupled = _solve_tridiagonal(diagonal, beside, np.stack([gradient_t, mt]))
    m_step = (gradient_m - (mt * free).sum(axis=(1, 2))) / np.abs(mm - (mt * coupled).sum(axis=(1, 2)))
    t_step = np.zeros_like(t)
    t_step[..., 1:] = free - coupled * m_step[:, None, None]
    return m_step, t_step


def _solve_tridiagonal(diagonal: Floats, beside: Floats, x: Floats) -> Floats:
    """Solve symmetric tridiagonal systems along the last axis, in place.

    Unlike in a batched LAPACK call, a singular system spoils only its own solution.
    """
    for k in range(1, x.shape[-1]):
        factor = beside[..., k - 1] / diagonal[..., k - 1]
        diagonal[..., k] -= factor * beside[..., k - 1]
        x[..., k] -= factor * x[..., k - 1]
    x[..., -1] /= diagonal[..., -1]
    for k in reversed(range(x.shape[-1] - 1)):
        x[..., k] = (x[..., k] - beside[..., k] * x[..., k + 1]) / diagonal[..., k]
    return x

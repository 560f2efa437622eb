"""Finds the size, the colour and the correlations of the Gaussian noise that reaches the neurons."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .. import checks
from ..checks import Floats
from .draft import Neurons, plain, unsupported


class Background(NamedTuple):
    """The Gaussian noise of a network, with its correlation time in each group and its correlation between neurons."""

    std: dict[str, Floats]
    """The noise amplitude of each neuron in mV/sqrt(ms), by the name of its group."""
    tau_ms: dict[str, float]
    correlation: float | Floats


def background_of(groups: Sequence[Neurons]) -> Background:
    edges = np.cumsum([0, *(group.size for group in groups)])
    by_origin = defaultdict[str, list[sparse.sparray]](list)
    for first, group in zip(edges, groups, strict=False):
        if len({one.tau_ms for one in group.noises}) > 1:
            raise unsupported("noise with several correlation times, such as white and coloured noise,", group.name)
        for one in group.noises:
            by_origin[one.origin].append(sparse.eye_array(edges[-1], group.size, k=-first) @ one.loadings)
    columns = [sum(others, first) for first, *others in by_origin.values()]
    loadings = sparse.hstack([sparse.csr_array((edges[-1], 1)), *columns], format="csr")
    std = np.sqrt(loadings.power(2).sum(axis=1))
    return Background(
        dict(zip((group.name for group in groups), np.split(std, edges[1:-1]), strict=True)),
        {group.name: group.noises[0].tau_ms if group.noises else 0.0 for group in groups},
        _correlation(sparse.diags_array(1 / np.where(std > 0, std, 1)) @ loadings, std > 0),
    )


def _correlation(loadings: sparse.sparray, is_noisy: checks.Flags) -> float | Floats:
    """Return the correlation of the neurons' noise: one number if all pairs have the same, and else a matrix.

    `loadings` is `[neuron, draw]`, with rows of length 1. Neurons without noise are ignored when the pairs are
    compared, since their correlation has no effect.
    """
    shared = loadings[:, (loadings != 0).sum(axis=0) > 1]
    if not shared.nnz:
        return 0.0
    if shared.shape[1] == 1 and not np.ndim(each := plain(shared.toarray()[is_noisy])):
        return plain(each**2)
    if len(is_noisy) > checks.MAX_NEURONS:
        raise unsupported(f"noise that more than {checks.MAX_NEURONS:,} neurons share unequally", "the network")
    matrix = np.round((dense := shared.toarray()) @ dense.T, 11)
    if not np.ptp(of_pairs := matrix[np.outer(is_noisy, is_noisy) & ~np.eye(len(matrix), dtype=bool)]):
        return float(of_pairs[0])
    np.fill_diagonal(matrix, 1)
    return matrix

"""Linear Fisher information about the step from one stimulus to another, against the number of neurons.

Neurons are added in one fixed random order. Without `correlations`, each counts as if it were alone.
"""

import numpy as np
from scipy import linalg

from ....sim.checks import Floats
from ...statistics.estimators import Estimate, around, standard_error
from .likelihoods import regularised

_N_GROUPS = 32


def _whitened(differences: Floats, covariance: Floats, correlations: bool) -> Floats:
    """Put `differences[..., neuron]` into the order in which neurons are added, and whiten them with `covariance`."""
    order = np.random.default_rng(0).permutation(len(covariance))
    covariance = covariance[np.ix_(order, order)] if correlations else np.diag(covariance.diagonal()[order])
    root = linalg.cholesky(regularised(covariance), lower=True)
    return linalg.solve_triangular(root, differences[..., order].T, lower=True).T


def predicted_information(mean: Floats, covariance: Floats, correlations: bool = True) -> Floats:
    """Return d^T C^-1 d for the first 1, 2, ... neurons, from the moments under two stimuli.

    d is the difference of the mean counts, and C is the average of the two covariances.

    >>> predicted_information(np.array([[1.0, 1], [2, 2]]), np.array([[[1, 0.5], [0.5, 1]]] * 2)).round(2)
    array([1.  , 1.33])
    """
    return np.cumsum(_whitened(mean[1] - mean[0], covariance.mean(axis=0), correlations) ** 2)


def measured_information(first: Floats, second: Floats, correlations: bool = True) -> Estimate:
    """Estimate the information in the first 1, 2, ... neurons from `counts[trial, neuron]` under two stimuli.

    The bias of a finite sample is corrected as in Kanitscheider et al. (2015). The estimate is NaN where there are too
    few trials for the number of neurons. The noise of the mean counts is taken from the scatter between groups of
    trials, so that it is also right for successive windows, which are correlated.
    """
    n_groups = min(_N_GROUPS, len(first), len(second))
    n_trials = min(len(first), len(second)) // n_groups * n_groups
    first, second = (one[:n_trials].astype(np.float64) for one in (first, second))
    covariance = np.atleast_2d(np.cov(first, rowvar=False) + np.cov(second, rowvar=False)) / 2
    by_group = _whitened((second - first).reshape(n_groups, -1, first.shape[1]).mean(axis=1), covariance, correlations)
    varies = _whitened(1.0 * (covariance.diagonal() > 0), covariance, correlations=False) > 0
    freedom = 2 * n_trials - 3 - (np.cumsum(varies) if correlations else 1)
    shrinkage = np.where(freedom > 2, freedom, np.nan) / (2 * n_trials - 2)
    parts = by_group.mean(axis=0)
    value = shrinkage * np.cumsum(parts**2) - np.cumsum(standard_error(by_group) ** 2)
    of_means = 2 * shrinkage * standard_error(np.cumsum(by_group * parts, axis=1))
    se = np.sqrt(of_means**2 + 2 * value**2 / np.maximum(freedom - 2, 1))
    return Estimate(value, se, around(value, se, n_groups))

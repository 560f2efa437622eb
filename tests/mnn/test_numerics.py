"""The numerical tools against SciPy and plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.interpolate import CubicSpline

from spikemoments.mnn.numerics import dense_products, krylov, matrices
from spikemoments.mnn.numerics.by_class import ByClass
from spikemoments.mnn.numerics.repeated import Repeated
from spikemoments.mnn.numerics.sparse_products import entries_at
from spikemoments.mnn.numerics.splines import Spline
from spikemoments.mnn.single_neurons.stability import quick_radii

GENERATORS = st.integers(0, 2**31).map(np.random.default_rng)


@given(GENERATORS, st.integers(4, 30), st.booleans())
def test_splines(rng, n, starts_flat):
    knots, values = np.cumsum(rng.uniform(0.1, 1, n)), rng.normal(size=n)
    x, factors, spline = rng.uniform(knots[0], knots[-1], 20), rng.normal(size=20), Spline(knots, starts_flat)
    expected = CubicSpline(knots, values, bc_type=((1, 0.0) if starts_flat else "not-a-knot", "not-a-knot"))(x)
    np.testing.assert_allclose(spline.at(x) @ values, expected, atol=1e-9)
    assert spline.summed(x, factors) @ values == pytest.approx(factors @ expected, abs=1e-8)


@given(GENERATORS, st.integers(1, 40))
def test_systems_are_solved_to_their_tolerance(rng, n):
    matrix, targets = np.eye(n) - 0.3 * rng.normal(size=(n, n)) / np.sqrt(n), rng.normal(size=(3, n))
    solution, is_solved = krylov.solve(lambda rows: rows @ matrix.T, targets, 1e-4, 60)
    assert is_solved
    assert np.linalg.norm(solution @ matrix.T - targets, axis=1).max() <= 1.01e-4
    assert n < 10 or not krylov.solve(lambda rows: rows @ matrix.T, targets, 1e-4, 2)[1]


@given(GENERATORS, st.floats(-3, 3))
def test_the_spectral_radius_from_products(rng, outlier):
    weights, gains = rng.normal(size=(80, 80)) / np.sqrt(80) + outlier / 80, rng.uniform(0.5, 1, (2, 80))
    expected = [abs(np.linalg.eigvals(gain[:, None] * weights)).max() for gain in gains]
    np.testing.assert_allclose(quick_radii(gains, weights), expected, rtol=0.02)
    np.testing.assert_array_equal(quick_radii(gains, np.tril(weights, -1)), 0)


@given(GENERATORS, st.floats(0, 1))
def test_sparse_entries(rng, density):
    matrix, (rows, columns) = sparse.random_array((9, 12), density=density, rng=rng).tocsr(), np.indices((9, 12))
    np.testing.assert_array_equal(entries_at(matrix, rows.ravel(), columns.ravel()), matrix.toarray().ravel())


@given(GENERATORS, st.sampled_from([1, 2]))
def test_matrices_with_repeated_parts(rng, power):
    block, vector, classes = rng.normal(size=(4, 4)), rng.normal(size=12), rng.integers(4, size=7)
    expected = np.kron(np.eye(3), block**power) @ vector
    np.testing.assert_allclose(matrices.times(Repeated(block, 3), vector, power), expected, atol=1e-12)
    found = matrices.times(ByClass(sparse.csr_array(block), classes), vector[:4], power)
    np.testing.assert_allclose(found, block[classes] ** power @ vector[:4], atol=1e-12)


def test_the_jump_sums_of_a_small_matrix_are_those_of_the_kernel():
    rng = np.random.default_rng(0)
    weights, rates, bend = rng.normal(0, 2, (7, 9)), rng.uniform(0, 0.05, 9), rng.normal(0, 1, 9)
    np.testing.assert_allclose(matrices.jump_sums(weights, rates, bend), dense_products.jump_sums(weights, rates, bend))

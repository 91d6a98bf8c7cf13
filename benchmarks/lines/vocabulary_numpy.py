"""The data work and the large factorisations, for which NumPy alone is the peer."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def compress_rows(table: Array) -> object:
    return np.compress(table[:, 0] > 0, table, axis=0)


def median_of_columns(table: Array) -> object:
    return np.median(table, axis=0)


def median_of_all(x: Array) -> object:
    return np.median(x)


def count_in_bins(x: Array) -> object:
    return np.histogram(x, 100, (-1, 1))[0]


def distinct_values(x: Array) -> object:
    return np.unique(x)


def look_up(table: Array, x: Array) -> object:
    return np.searchsorted(table, x)


def solve_500(a: Array, b: Array) -> object:
    return np.linalg.solve(a, b)


def cholesky_500(a: Array) -> object:
    return np.linalg.cholesky(a)


def eigh_500(a: Array) -> object:
    return np.linalg.eigh(a).eigenvalues


def svd_500(a: Array) -> object:
    return np.linalg.svd(a).S


def lstsq_500(a: Array, b: Array) -> object:
    return np.linalg.lstsq(a, b)[0]

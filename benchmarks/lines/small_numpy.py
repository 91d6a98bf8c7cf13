"""The statements on a few doubles, in NumPy."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def add_product(y: Array, a: Array, x: Array) -> object:
    y += 0.01 * (a @ x)
    return y


def rotate(x: Array, a: Array) -> object:
    return a @ x


def two_products(_: Array, a: Array, b: Array) -> object:
    return a @ b @ a


def kalman(x: Array, p: Array, f: Array, q: Array, h: Array, r: Array, z: Array) -> object:
    x = f @ x
    p = f @ p @ f.T + q
    s = h @ p @ h.T + r
    k = p @ h.T @ np.linalg.inv(s)
    x += k @ (z - h @ x)
    p -= k @ h @ p
    return x, p

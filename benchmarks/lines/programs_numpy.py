"""More kernels in the style of NPBench, in NumPy."""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def adi(u: Array, v: Array, p: Array, q: Array) -> object:
    n = len(u)
    for _ in range(10):
        for j in range(1, n - 1):
            p[1:-1, j] = 0.4 / (2.8 - 0.4 * p[1:-1, j - 1])
            q[1:-1, j] = (
                0.3 * u[j, :-2] + 0.4 * u[j, 1:-1] + 0.3 * u[j, 2:] + 0.4 * q[1:-1, j - 1]
            ) / (2.8 - 0.4 * p[1:-1, j - 1])
        for j in range(n - 2, 0, -1):
            v[j, 1:-1] = p[1:-1, j] * v[j + 1, 1:-1] + q[1:-1, j]
    return v, p, q


def arc_distance(a: Array, b: Array, c: Array, d: Array, xp: ModuleType = np) -> object:
    t = xp.sin((c - a) / 2) ** 2 + xp.cos(a) * xp.cos(c) * xp.sin((d - b) / 2) ** 2
    return 2 * xp.arctan2(xp.sqrt(t), xp.sqrt(1 - t))


def ring_means(data: Array, radius: Array) -> object:
    means = np.zeros(100)
    for i in range(100):
        means[i] = data[(radius >= i / 100) & (radius < (i + 1) / 100)].mean()
    return means


def relaxed(p: Array, b: Array) -> Array:
    sides = (p[1:-1, 2:] + p[1:-1, :-2]) * 0.01 + (p[2:, 1:-1] + p[:-2, 1:-1]) * 0.02
    result: Array = sides / 0.06 - 0.003 * b[1:-1, 1:-1]
    return result


def cavity_pressure(p: Array, b: Array) -> object:
    for _ in range(100):
        p[1:-1, 1:-1] = relaxed(p.copy(), b)
        p[:, -1] = p[:, -2]
        p[0] = p[1]
        p[:, 0] = p[:, 1]
        p[-1] = 0
    return p


def clipped_sum(a: Array, b: Array, xp: ModuleType = np) -> object:
    return xp.clip(a, 2, 10) * 4 + b * 3 + 9


def windows(x: Array, w: Array) -> object:
    k = len(w)
    height, width = x.shape[1] - k + 1, x.shape[2] - k + 1
    y = np.zeros((len(x), height, width, w.shape[3]), np.float32)
    for i in range(height):
        for j in range(width):
            y[:, i, j] = (x[:, i : i + k, j : j + k, :, None] * w).sum((1, 2, 3))
    return y


def deriche(image: Array) -> object:
    y = image.copy()
    for j in range(2, y.shape[1]):
        y[:, j] = 0.2 * image[:, j] + 0.1 * image[:, j - 1] + 0.8 * y[:, j - 1] - 0.6 * y[:, j - 2]
    z = y.copy()
    for i in range(2, len(z)):
        z[i] = 0.2 * y[i] + 0.1 * y[i - 1] + 0.8 * z[i - 1] - 0.6 * z[i - 2]
    return z


def doitgen(a: Array, c: Array) -> object:
    r, q, p = a.shape
    return (a.reshape(r, q, 1, p) @ c).reshape(r, q, p)


def gesummv(a: Array, b: Array, x: Array) -> object:
    return 1.5 * a @ x + 1.2 * b @ x


def lu(a: Array) -> object:
    for i in range(len(a)):
        for j in range(i):
            a[i, j] -= a[i, :j] @ a[:j, j]
            a[i, j] /= a[j, j]
        for j in range(i, len(a)):
            a[i, j] -= a[i, :i] @ a[:i, j]
    return a


def mandelbrot(c: Array) -> object:
    steps = np.zeros(c.shape, np.int64)
    z = np.zeros_like(c)
    for step in range(60):
        inside = abs(z) < 2
        steps[inside] = step
        z[inside] = z[inside] ** 2 + c[inside]
    return steps


def spmv(columns: Array, values: Array, x: Array) -> object:
    y = np.zeros_like(x)
    each = len(values) // len(x)
    for i in range(len(y)):
        row = slice(i * each, (i + 1) * each)
        y[i] = values[row] @ x[columns[row]]
    return y


def symm(c: Array, a: Array, b: Array) -> object:
    t = np.zeros(c.shape[1])
    for i in range(len(c)):
        for j in range(c.shape[1]):
            c[:i, j] += 1.5 * b[i, j] * a[i, :i]
            t[j] = b[:i, j] @ a[i, :i]
        c[i] += 1.5 * b[i] * a[i, i] + 1.5 * t
    return c


def syr2k(c: Array, a: Array, b: Array) -> object:
    for i in range(len(a)):
        for k in range(a.shape[1]):
            c[i, : i + 1] += a[: i + 1, k] * 1.5 * b[i, k] + b[: i + 1, k] * 1.5 * a[i, k]
    return c


def eliminated(w: Array, u: Array, c: Array, d: Array, k: int) -> tuple[Array, Array]:
    below = -0.25 * (w[1:, :, k] + w[:-1, :, k])
    above = 0.25 * (w[1:, :, k + 1] + w[:-1, :, k + 1])
    correction = -below * (u[:, :, k - 1] - u[:, :, k]) - above * (u[:, :, k + 1] - u[:, :, k])
    divided = 1.0 / (3 - below - above - c[:, :, k - 1] * below)
    return above * divided, (0.15 * u[:, :, k] + correction - d[:, :, k - 1] * below) * divided


def vadv(w: Array, u: Array, c: Array, d: Array) -> object:
    for k in range(1, u.shape[2] - 1):
        c[:, :, k], d[:, :, k] = eliminated(w, u, c, d, k)
    return c, d

"""Fifteen kernels in the style of NPBench, in NumPy."""

from types import ModuleType

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def jacobi_1d(a: Array, b: Array) -> object:
    for _ in range(1, 800):
        b[1:-1] = 0.33333 * (a[:-2] + a[1:-1] + a[2:])
        a[1:-1] = 0.33333 * (b[:-2] + b[1:-1] + b[2:])
    return a, b


def averaged(u: Array) -> Array:
    return 0.2 * (u[1:-1, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] + u[2:, 1:-1] + u[:-2, 1:-1])


def jacobi_2d(a: Array, b: Array) -> object:
    for _ in range(1, 50):
        b[1:-1, 1:-1] = averaged(a)
        a[1:-1, 1:-1] = averaged(b)
    return a, b


def diffused(u: Array) -> Array:
    centre = u[1:-1, 1:-1, 1:-1]
    return (
        0.125 * (u[2:, 1:-1, 1:-1] - 2.0 * centre + u[:-2, 1:-1, 1:-1])
        + 0.125 * (u[1:-1, 2:, 1:-1] - 2.0 * centre + u[1:-1, :-2, 1:-1])
        + 0.125 * (u[1:-1, 1:-1, 2:] - 2.0 * centre + u[1:-1, 1:-1, :-2])
        + centre
    )


def heat_3d(a: Array, b: Array) -> object:
    for _ in range(1, 25):
        b[1:-1, 1:-1, 1:-1] = diffused(a)
        a[1:-1, 1:-1, 1:-1] = diffused(b)
    return a, b


def fdtd_2d(ex: Array, ey: Array, hz: Array, source: Array) -> object:
    for value in source:
        ey[0] = value
        ey[1:] -= 0.5 * (hz[1:] - hz[:-1])
        ex[:, 1:] -= 0.5 * (hz[:, 1:] - hz[:, :-1])
        hz[:-1, :-1] -= 0.7 * (ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1])
    return ex, ey, hz


def hdiff(u: Array, _: Array, coefficient: Array, xp: ModuleType = np) -> object:
    laplacian = 4.0 * u[1:-1, 1:-1] - (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    dx = laplacian[1:, 1:-1] - laplacian[:-1, 1:-1]
    flux_x = xp.where(dx * (u[2:-1, 2:-2] - u[1:-2, 2:-2]) > 0, 0, dx)
    dy = laplacian[1:-1, 1:] - laplacian[1:-1, :-1]
    flux_y = xp.where(dy * (u[2:-2, 2:-1] - u[2:-2, 1:-2]) > 0, 0, dy)
    return u[2:-2, 2:-2] - coefficient * (flux_x[1:] - flux_x[:-1] + flux_y[:, 1:] - flux_y[:, :-1])


def accelerations(position: Array, mass: Array) -> Array:
    d = position[None] - position[:, None]
    inverse_cube = ((d * d).sum(2) + 0.01) ** -1.5
    result: Array = (d * (inverse_cube * mass)[:, :, None]).sum(1)
    return result


def energy(position: Array, velocity: Array, mass: Array, xp: ModuleType = np) -> np.float64:
    kinetic = 0.5 * (mass[:, None] * velocity * velocity).sum()
    d = position[None] - position[:, None]
    distance = xp.sqrt((d * d).sum(2) + 0.01)
    total: np.float64 = kinetic - xp.triu(xp.outer(mass, mass) / distance, 1).sum()
    return total


def nbody(position: Array, velocity: Array, mass: Array) -> object:
    dt = 0.05
    energies = np.zeros(40)
    acceleration = accelerations(position, mass)
    for step in range(len(energies)):
        velocity += acceleration * dt / 2
        position += velocity * dt
        acceleration = accelerations(position, mass)
        velocity += acceleration * dt / 2
        energies[step] = energy(position, velocity, mass)
    return position, velocity, energies


def floyd_warshall(d: Array) -> object:
    for k in range(len(d)):
        d = np.minimum(d, d[:, k, None] + d[k])
    return d


def gramschmidt(a: Array, q: Array, r: Array) -> object:
    n = a.shape[1]
    for k in range(n):
        r[k, k] = np.sqrt(np.dot(a[:, k], a[:, k]))
        q[:, k] = a[:, k] / r[k, k]
        for j in range(k + 1, n):
            r[k, j] = np.dot(q[:, k], a[:, j])
            a[:, j] -= q[:, k] * r[k, j]
    return a, q, r


def atax(a: Array, x: Array) -> object:
    return (a @ x) @ a


def gemver(
    a: Array, x: Array, w: Array, u: Array, v: Array, y: Array, z: Array, xp: ModuleType = np
) -> object:
    a += xp.outer(u[0], v[0]) + xp.outer(u[1], v[1])
    x += (1.2 * y) @ a + z
    w += 1.5 * (a @ x)
    return a, x, w


def trisolv(lower: Array, x: Array, b: Array) -> object:
    for i in range(len(x)):
        x[i] = (b[i] - np.dot(lower[i, :i], x[:i])) / lower[i, i]
    return x


def cholesky(a: Array) -> object:
    for i in range(len(a)):
        for j in range(i):
            a[i, j] -= np.dot(a[i, :j], a[j, :j])
            a[i, j] /= a[j, j]
        a[i, i] -= np.dot(a[i, :i], a[i, :i])
        a[i, i] = np.sqrt(a[i, i])
    return a


def durbin(r: Array) -> object:
    y = np.zeros_like(r)
    alpha, beta = -r[0], 1.0
    y[0] = alpha
    for k in range(1, len(r)):
        beta *= 1 - alpha * alpha
        alpha = -(r[k] + np.dot(r[:k][::-1], y[:k])) / beta
        y[:k] += alpha * y[:k][::-1]
        y[k] = alpha
    return y


def covariance(data: Array) -> object:
    n, m = data.shape
    data -= data.mean(0)
    c = np.zeros((m, m))
    for i in range(m):
        c[i, i:] = data[:, i] @ data[:, i:] / (n - 1)
        c[i:, i] = c[i, i:]
    return data, c


def syrk(c: Array, a: Array) -> object:
    for i in range(a.shape[0]):
        c[i, : i + 1] *= 1.2
        for k in range(a.shape[1]):
            c[i, : i + 1] += 1.5 * a[i, k] * a[: i + 1, k]
    return c

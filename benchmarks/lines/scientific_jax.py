"""The scientific kernels whose slices keep their shapes from step to step, as `jit` needs."""

import jax.numpy as jnp
from jax import Array, lax

import scientific_numpy
from scientific_numpy import accelerations, averaged, diffused, energy

Pair = tuple[Array, Array]
Triple = tuple[Array, Array, Array]

hdiff = scientific_numpy.hdiff
atax = scientific_numpy.atax
gemver = scientific_numpy.gemver


def jacobi_1d(a: Array, b: Array) -> object:
    def step(_: Array, state: Pair) -> Pair:
        a, b = state
        b = b.at[1:-1].set(0.33333 * (a[:-2] + a[1:-1] + a[2:]))
        return a.at[1:-1].set(0.33333 * (b[:-2] + b[1:-1] + b[2:])), b

    return lax.fori_loop(1, 800, step, (a, b))


def jacobi_2d(a: Array, b: Array) -> object:
    def step(_: Array, state: Pair) -> Pair:
        a, b = state
        b = b.at[1:-1, 1:-1].set(averaged(a))
        return a.at[1:-1, 1:-1].set(averaged(b)), b

    return lax.fori_loop(1, 50, step, (a, b))


def heat_3d(a: Array, b: Array) -> object:
    def step(_: Array, state: Pair) -> Pair:
        a, b = state
        b = b.at[1:-1, 1:-1, 1:-1].set(diffused(a))
        return a.at[1:-1, 1:-1, 1:-1].set(diffused(b)), b

    return lax.fori_loop(1, 25, step, (a, b))


def fdtd_2d(ex: Array, ey: Array, hz: Array, source: Array) -> object:
    def step(t: Array, state: Triple) -> Triple:
        ex, ey, hz = state
        ey = ey.at[0].set(source[t])
        ey = ey.at[1:].set(ey[1:] - 0.5 * (hz[1:] - hz[:-1]))
        ex = ex.at[:, 1:].set(ex[:, 1:] - 0.5 * (hz[:, 1:] - hz[:, :-1]))
        curl = ex[:-1, 1:] - ex[:-1, :-1] + ey[1:, :-1] - ey[:-1, :-1]
        return ex, ey, hz.at[:-1, :-1].set(hz[:-1, :-1] - 0.7 * curl)

    return lax.fori_loop(0, len(source), step, (ex, ey, hz))


def nbody(position: Array, velocity: Array, mass: Array) -> object:
    dt = 0.05

    def step(state: Triple, _: None) -> tuple[Triple, object]:
        position, velocity, acceleration = state
        velocity += acceleration * dt / 2
        position += velocity * dt
        acceleration = accelerations(position, mass)
        velocity += acceleration * dt / 2
        return (position, velocity, acceleration), energy(position, velocity, mass, jnp)

    first = position, velocity, accelerations(position, mass)
    (position, velocity, _), energies = lax.scan(step, first, length=40)
    return position, velocity, energies


def floyd_warshall(d: Array) -> object:
    return lax.fori_loop(0, len(d), lambda k, d: jnp.minimum(d, d[:, k, None] + d[k]), d)

"""The further kernels whose slices keep their shapes from step to step, as `jit` needs."""

import jax.numpy as jnp
from jax import Array, lax

import programs_numpy
from programs_numpy import eliminated, relaxed

Pair = tuple[Array, Array]
Triple = tuple[Array, Array, Array]

arc_distance = programs_numpy.arc_distance
clipped_sum = programs_numpy.clipped_sum
doitgen = programs_numpy.doitgen
gesummv = programs_numpy.gesummv


def adi(u: Array, v: Array, p: Array, q: Array) -> object:
    n = len(u)

    def eliminate(j: Array, state: Pair) -> Pair:
        p, q = state
        p = p.at[1:-1, j].set(0.4 / (2.8 - 0.4 * p[1:-1, j - 1]))
        known = 0.3 * u[j, :-2] + 0.4 * u[j, 1:-1] + 0.3 * u[j, 2:] + 0.4 * q[1:-1, j - 1]
        return p, q.at[1:-1, j].set(known / (2.8 - 0.4 * p[1:-1, j - 1]))

    def step(_: Array, state: Triple) -> Triple:
        p, q = lax.fori_loop(1, n - 1, eliminate, state[1:])

        def substitute(back: Array, v: Array) -> Array:
            j = n - 1 - back
            return v.at[j, 1:-1].set(p[1:-1, j] * v[j + 1, 1:-1] + q[1:-1, j])

        return lax.fori_loop(1, n - 1, substitute, state[0]), p, q

    return lax.fori_loop(0, 10, step, (v, p, q))


def ring_means(data: Array, radius: Array) -> object:
    def ring(i: Array) -> Array:
        return data.mean(where=(radius >= i / 100) & (radius < (i + 1) / 100))

    return lax.map(ring, jnp.arange(100))


def cavity_pressure(p: Array, b: Array) -> object:
    def step(_: Array, p: Array) -> Array:
        p = p.at[1:-1, 1:-1].set(relaxed(p, b))
        p = p.at[:, -1].set(p[:, -2])
        p = p.at[0].set(p[1])
        return p.at[:, 0].set(p[:, 1]).at[-1].set(0)

    return lax.fori_loop(0, 100, step, p)


def deriche(image: Array) -> object:
    def across(j: Array, y: Array) -> Array:
        return y.at[:, j].set(
            0.2 * image[:, j] + 0.1 * image[:, j - 1] + 0.8 * y[:, j - 1] - 0.6 * y[:, j - 2]
        )

    y = lax.fori_loop(2, image.shape[1], across, image)

    def down(i: Array, z: Array) -> Array:
        return z.at[i].set(0.2 * y[i] + 0.1 * y[i - 1] + 0.8 * z[i - 1] - 0.6 * z[i - 2])

    return lax.fori_loop(2, len(y), down, y)


def mandelbrot(c: Array) -> object:
    def step(number: Array, state: Pair) -> Pair:
        steps, z = state
        inside = abs(z) < 2
        return jnp.where(inside, number, steps), jnp.where(inside, z**2 + c, z)

    return lax.fori_loop(0, 60, step, (jnp.zeros(c.shape, jnp.int64), jnp.zeros_like(c)))[0]


def vadv(w: Array, u: Array, c: Array, d: Array) -> object:
    def step(k: int, state: Pair) -> Pair:
        c, d = state
        next_c, next_d = eliminated(w, u, c, d, k)
        return c.at[:, :, k].set(next_c), d.at[:, :, k].set(next_d)

    return lax.fori_loop(1, u.shape[2] - 1, step, (c, d))

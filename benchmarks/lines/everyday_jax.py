"""The everyday lines that JAX spells differently from NumPy."""

import jax
import jax.numpy as jnp
from jax import Array


def gather(a: Array, i: Array) -> Array:
    return a[i] * 2


def gather_rows(table: Array, i: Array, bias: Array) -> Array:
    return table[i] + bias


def normal_draws(seed: Array) -> Array:
    return jax.random.normal(jax.random.key(seed[0]), (1 << 20,), jnp.float32)


def count_labels(labels: Array) -> Array:
    return jnp.bincount(labels, length=256)


def column_update(a: Array) -> Array:
    return a.at[:, 1].add(0.01 * a[:, 0])

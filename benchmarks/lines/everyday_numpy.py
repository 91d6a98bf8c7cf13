"""The everyday lines in NumPy. Most take the module as `xp`, so that JAX can run them too."""

from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def outer_map(x: Array, xp: ModuleType = np) -> object:
    return xp.exp(x[:, None]) * xp.sin(x[None])


def double_image(image: Array, xp: ModuleType = np) -> object:
    a, b, c, d = image[:-1, :-1], image[:-1, 1:], image[1:, :-1], image[1:, 1:]
    upper_left = 0.5625 * a + 0.1875 * b + 0.1875 * c + 0.0625 * d
    upper_right = 0.1875 * a + 0.5625 * b + 0.0625 * c + 0.1875 * d
    lower_left = 0.1875 * a + 0.0625 * b + 0.5625 * c + 0.1875 * d
    lower_right = 0.0625 * a + 0.1875 * b + 0.1875 * c + 0.5625 * d
    upper, lower = xp.stack([upper_left, upper_right], 2), xp.stack([lower_left, lower_right], 2)
    return xp.stack([upper, lower], 1).reshape(2 * len(a), -1)


def channels_first(image: Array, m: Array, s: Array, xp: ModuleType = np) -> object:
    return ((image.astype(xp.float32) / 255 - m) * s).transpose(2, 0, 1).copy()


def gather(a: Array, i: Array) -> object:
    return a.take(i) * 2


def gather_rows(table: Array, i: Array, bias: Array) -> object:
    return table.take(i, 0) + bias


def cumsum_rows(a: Array) -> object:
    return a.cumsum(1)


def sort_values(a: Array, xp: ModuleType = np) -> object:
    return xp.sort(a)


def sort_indices(a: Array) -> object:
    return a.argsort()


def normal_draws(seed: Array) -> object:
    return np.random.default_rng(seed).standard_normal(1 << 20, np.float32)


def power(a: Array) -> object:
    return abs(a) ** 1.5


def gram(a: Array) -> object:
    return a.T @ a


def count_between(a: Array, xp: ModuleType = np) -> object:
    return xp.count_nonzero((a > 0.25) & (a < 0.75))


def count_labels(labels: Array) -> object:
    return np.bincount(labels, minlength=256)


def join_of_maps(a: Array, xp: ModuleType = np) -> object:
    return xp.concatenate([xp.sin(a), xp.cos(a)], 1)


def map_of_join(a: Array, xp: ModuleType = np) -> object:
    return (xp.concatenate([a[:, 1:], a[:, :1]], 1) - a) * 0.5


def pad_of_map(a: Array, xp: ModuleType = np) -> object:
    return xp.pad(xp.sqrt(abs(a)) * 2, 2)


def map_of_pad(a: Array, xp: ModuleType = np) -> object:
    p = xp.pad(a, 1)
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * a


def unit_rows(p: Array, xp: ModuleType = np) -> object:
    return p / xp.linalg.norm(p, axis=1, keepdims=True)


def cross_rows(p: Array, q: Array, xp: ModuleType = np) -> object:
    return xp.cross(p, q)


def nearest_centre(p: Array, centres: Array) -> object:
    return ((p[:, None] - centres) ** 2).sum(2).argmin(1)


def column_update(a: Array) -> object:
    a[:, 1] += 0.01 * a[:, 0]
    return a


def named_twice(a: Array, xp: ModuleType = np) -> object:
    e = xp.exp(-a * a)
    return e / (1 + e)


def standardize(a: Array, xp: ModuleType = np) -> object:
    d = a - a.mean(0)
    return d / xp.sqrt((d * d).mean(0))


def grey_levels(image: Array) -> object:
    r, g, b = (image[:, :, k].astype(np.float32) for k in range(3))
    return 0.299 * r + 0.587 * g + 0.114 * b


def label_levels(a: Array, xp: ModuleType = np) -> object:
    return xp.where(a > 0.5, 1, xp.where(a > 0.25, 2, 0))


def turn_each(r: Array, v: Array) -> object:
    return (r * v[:, None]).sum(2)


def symmetric_parts(r: Array) -> object:
    return 0.5 * (r + r.swapaxes(1, 2))


def causal_attention(q: Array, k: Array, v: Array, xp: ModuleType = np) -> object:
    is_past = xp.tril(xp.ones((q.shape[2], k.shape[2]), bool))
    scores = xp.where(is_past, q @ k.swapaxes(2, 3) / 8, -np.inf)
    powers = xp.exp(scores - scores.max(3, keepdims=True))
    return powers / powers.sum(3, keepdims=True) @ v


def box_areas(b: Array) -> object:
    return (b[:, 2] - b[:, 0]) * (b[:, 3] - b[:, 1])


def predictions(scores: Array) -> object:
    return scores.argmax(1)


def whole_powers(r: Array) -> object:
    return 4 * ((1 / r) ** 12 - (1 / r) ** 6)


def mixed_types(a: Array, counts: Array) -> object:
    return a / (counts + 1)


def heap_bias_relu(a: Array, bias: Array, xp: ModuleType = np) -> object:
    return xp.maximum(a + bias, 0)


def heap_stencil(a: Array) -> object:
    return 0.2 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])


def heap_layer_norm(a: Array, gain: Array, bias: Array, xp: ModuleType = np) -> object:
    d = a - a.mean(1, keepdims=True)
    return d / xp.sqrt((d * d).mean(1, keepdims=True) + 1e-5) * gain + bias

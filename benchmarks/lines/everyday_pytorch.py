"""The everyday lines that PyTorch spells differently from NumPy, or has a function for."""

import torch
from torch import Tensor
from torch.nn import functional


def channels_first(image: Tensor, m: Tensor, s: Tensor) -> Tensor:
    return ((image.float() / 255 - m) * s).permute(2, 0, 1).contiguous()


def gather_rows(table: Tensor, i: Tensor, bias: Tensor) -> Tensor:
    return table.index_select(0, i) + bias


def sort_values(a: Tensor) -> Tensor:
    return a.sort().values


def normal_draws(seed: Tensor) -> Tensor:
    return torch.randn(1 << 20, generator=torch.Generator().manual_seed(int(seed)))


def count_labels(labels: Tensor) -> Tensor:
    return torch.bincount(labels, minlength=256)


def pad_of_map(a: Tensor) -> Tensor:
    return functional.pad(a.abs().sqrt() * 2, (2, 2, 2, 2))


def map_of_pad(a: Tensor) -> Tensor:
    p = functional.pad(a, (1, 1, 1, 1))
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * a


def unit_rows(p: Tensor) -> Tensor:
    return p / torch.linalg.vector_norm(p, dim=1, keepdim=True)


def cross_rows(p: Tensor, q: Tensor) -> Tensor:
    return torch.linalg.cross(p, q)


def grey_levels(image: Tensor) -> Tensor:
    r, g, b = (image[:, :, k].float() for k in range(3))
    return 0.299 * r + 0.587 * g + 0.114 * b


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def heap_bias_relu(a: Tensor, bias: Tensor) -> Tensor:
    return (a + bias).relu_()


def heap_layer_norm(a: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(a, gain.shape, gain, bias)

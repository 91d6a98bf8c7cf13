"""The maps, small systems and transforms, which NumPy, JAX and PyTorch spell alike."""

from types import ModuleType
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]


def angles(y: Array, x: Array, xp: ModuleType) -> object:
    return xp.arctan2(y, x)


def tangents(x: Array, xp: ModuleType) -> object:
    return xp.tan(x)


def lengths(x: Array, y: Array, xp: ModuleType) -> object:
    return xp.hypot(x, y)


def complex_multiply_add(a: Array, b: Array, c: Array) -> object:
    return a * b + c


def solve_many(a: Array, b: Array, xp: ModuleType) -> object:
    return xp.linalg.solve(a, b)


def invert_many(a: Array, xp: ModuleType) -> object:
    return xp.linalg.inv(a)


def rfft_4096(x: Array, xp: ModuleType) -> object:
    return xp.fft.rfft(x)


def rfft_million(x: Array, xp: ModuleType) -> object:
    return xp.fft.rfft(x)


def rfft_rows(x: Array, xp: ModuleType) -> object:
    return xp.fft.rfft(x)


def fft_prime(z: Array, xp: ModuleType) -> object:
    return xp.fft.fft(z)


def fft_square(z: Array, xp: ModuleType) -> object:
    return xp.fft.fft2(z)

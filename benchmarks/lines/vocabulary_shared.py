"""The maps, small systems and transforms, which NumPy, JAX and PyTorch spell alike."""

from typing import Any


def angles(y: Any, x: Any, xp: Any) -> object:
    return xp.arctan2(y, x)


def tangents(x: Any, xp: Any) -> object:
    return xp.tan(x)


def lengths(x: Any, y: Any, xp: Any) -> object:
    return xp.hypot(x, y)


def complex_multiply_add(a: Any, b: Any, c: Any) -> object:
    return a * b + c


def solve_many(a: Any, b: Any, xp: Any) -> object:
    return xp.linalg.solve(a, b)


def invert_many(a: Any, xp: Any) -> object:
    return xp.linalg.inv(a)


def rfft_4096(x: Any, xp: Any) -> object:
    return xp.fft.rfft(x)


def rfft_million(x: Any, xp: Any) -> object:
    return xp.fft.rfft(x)


def rfft_rows(x: Any, xp: Any) -> object:
    return xp.fft.rfft(x)


def fft_prime(z: Any, xp: Any) -> object:
    return xp.fft.fft(z)


def fft_square(z: Any, xp: Any) -> object:
    return xp.fft.fft2(z)

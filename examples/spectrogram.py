"""Usage: spectrogram.py PROGRAM

The NumPy version of spectrogram.cpp, which checks that program's picture.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy import pi, sin

rate, samples, length, hop = 8000, 32000, 400, 80

t = np.arange(samples) / rate
signal = sin(2 * pi * (200 * t + 400 * t**2))
signal += 0.3 * sin(2 * pi * 2500 * t + 150 * sin(2 * pi * 1.5 * t))

frames = np.lib.stride_tricks.sliding_window_view(signal, length)[::hop]
window = sin(pi * np.arange(length) / length) ** 2
magnitude = abs(np.fft.rfft(frames * window))
decibels = 20 * np.log10(magnitude / magnitude.max())
picture = np.round(255 * np.clip(1 + decibels.T[::-1] / 80, 0, 1)).astype(np.uint8)

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "picture.pgm"
    subprocess.run([sys.argv[1], path], check=True)
    header, pixels = path.read_bytes().split(b"\n", 1)
np.testing.assert_equal(header.decode(), f"P5 {picture.shape[1]} {picture.shape[0]} 255")
np.testing.assert_array_equal(np.frombuffer(pixels, np.uint8).reshape(picture.shape), picture)

"""Usage: tracking.py PROGRAM

Checks the estimates of tracking.cpp against the same filter in its information form, with a
Jacobian from complex steps, and checks that they are nearer to the target than the radar is.
"""

import subprocess
import sys

import numpy as np

output = subprocess.run([sys.argv[1]], check=True, capture_output=True, text=True).stdout
targets, measurements, estimates = np.hsplit(np.loadtxt(output.splitlines()), [4, 6])

dt = 0.5
motion = np.kron([[1, dt], [0, 1]], np.eye(2))
push = 0.2 * np.kron([[dt**2 / 2], [dt]], np.eye(2))
trust = np.diag([1 / 5**2, 1 / 0.01**2])

x, p = np.array([-850.0, 350, 0, 0]), np.diag([1e4, 1e4, 400, 400])
for z, estimate in zip(measurements, estimates, strict=True):
    x, p = motion @ x, motion @ p @ motion.T + push @ push.T
    east, north = x[:2, None] + 1e-30j * np.eye(2, 4)
    h = np.imag([np.sqrt(east**2 + north**2), np.arctan(north / east)]) / 1e-30
    position = complex(x[0], x[1])
    surprise = [z[0] - abs(position), np.angle(np.exp(1j * z[1]) / position)]
    p = np.linalg.inv(np.linalg.inv(p) + h.T @ trust @ h)
    x = x + p @ h.T @ trust @ surprise
    np.testing.assert_allclose(estimate, x, rtol=1e-8, atol=1e-8)

truth = targets[:, 0] + 1j * targets[:, 1]
radar_miss = abs(measurements[:, 0] * np.exp(1j * measurements[:, 1]) - truth)[20:].mean()
filter_miss = abs(estimates[:, 0] + 1j * estimates[:, 1] - truth)[20:].mean()
print(f"mean miss: {radar_miss:.1f} m for the radar, {filter_miss:.1f} m for the filter")
np.testing.assert_array_less(filter_miss, radar_miss / 2)

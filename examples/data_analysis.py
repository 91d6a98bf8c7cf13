"""Usage: data_analysis.py PROGRAM

The NumPy version of data_analysis.cpp, which checks that program's results.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.argv[1], folder], check=True)
    theirs = {path.stem: np.load(path) for path in Path(folder).iterdir()}
table = theirs["table"]

complete = table[~np.isnan(table).any(1)]
harvest = complete[:, -1]
quartiles = np.quantile(harvest, [0.25, 0.5, 0.75])
spread = quartiles[2] - quartiles[0]
clean = complete[abs(harvest - quartiles[1]) < 4 * spread]

x = clean[:, :-1]
y = clean[:, -1]
coefficients = np.linalg.lstsq(np.pad(x, ((0, 0), (1, 0)), constant_values=1), y)[0]

variances, directions = np.linalg.eigh(np.cov(x, rowvar=False))
explained = variances[::-1] / variances.sum()
scores = (x - x.mean(0)) @ directions[:, -2:]

np.testing.assert_allclose(theirs["quartiles"], quartiles, rtol=1e-12)
np.testing.assert_allclose(theirs["coefficients"], coefficients, rtol=1e-9)
np.testing.assert_allclose(theirs["explained"], explained, rtol=1e-9)
# A direction is known only up to its sign.
np.testing.assert_allclose(abs(theirs["scores"]), abs(scores), atol=1e-9)

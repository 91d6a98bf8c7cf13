"""Usage: check_runs.py PROGRAM [MPIRUN...]

Checks that a small model learns, that a resumed run ends with the same bits, and that two ranks
train as one does on the doubled batch.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

program, *mpirun = sys.argv[1:]
SMALL = [__file__, "--layers=2", "--width=32", "--context=16", "--rate=0.01", "--sample=20"]


def losses(*options: str, ranks: int = 1) -> list[float]:
    launch = [*mpirun, "-n", str(ranks), program, "--mpi"] if ranks > 1 else [program]
    output = subprocess.check_output([*launch, *SMALL, "--report-every=1", *options])
    return [float(loss) for loss in re.findall(rb"(?m)^step .* loss ([\d.]+)", output)]


with tempfile.TemporaryDirectory() as folder:
    for ranks in [1, 2] if mpirun else [1]:
        whole, resumed = Path(folder, f"whole{ranks}"), Path(folder, f"resumed{ranks}")
        in_one_go = losses("--steps=40", f"--checkpoint={whole}", ranks=ranks)
        np.testing.assert_allclose(in_one_go[0], np.log(256), rtol=0.02)
        np.testing.assert_array_less(in_one_go[-1], 4.5)
        parts = [losses(f"--steps={n}", f"--checkpoint={resumed}", ranks=ranks) for n in (17, 40)]
        np.testing.assert_equal(parts[0] + parts[1], in_one_go)
        np.testing.assert_equal(resumed.read_bytes(), whole.read_bytes())

if mpirun:
    alone = losses("--steps=30", "--dropout=0", "--batch=8")
    shared = losses("--steps=30", "--dropout=0", "--batch=4", ranks=2)
    np.testing.assert_allclose(shared, alone, rtol=1e-5)

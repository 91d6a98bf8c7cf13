"""Usage: compare.py PROGRAM [FILTER]

Checks the rows of the program that main.cpp makes against the Python peers, times the sides in
turns, and prints a Markdown table.
"""

import math
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from python_peers import Kernel, Peer, start_peers

Array = NDArray[Any]

SIDES = ["weft", "NumPy", "JAX", "PyTorch", "Eigen"]
TURNS = 3
# Each library has its own generator.
CHECKED_BY_MOMENTS = {"everyday/normal_draws"}

# As in main.cpp.
SECONDS_PER_BATCH = 0.002
SECONDS_PER_SIDE = 0.15
FEWEST_BATCHES = 2


@dataclass(frozen=True)
class Example:
    """One call of weft's kernel. `variables` are the positions of the inputs that it changes."""

    inputs: list[Array]
    variables: list[int]
    outputs: list[Array]


class Trial:
    """A peer's kernel, with its own copy of the inputs."""

    def __init__(self, peer: Peer, kernel: Kernel, example: Example) -> None:
        self.peer, self.example = peer, example
        self.kernel = peer.prepare(kernel, example.variables)
        self.inputs = [peer.copy(array) for array in example.inputs]

    def restore_inputs(self) -> None:
        for position in self.example.variables:
            self.inputs[position] = self.peer.copy(self.example.inputs[position])

    def outputs(self) -> list[Array]:
        self.restore_inputs()
        result = self.kernel(*self.inputs)
        return [np.asarray(x) for x in (result if isinstance(result, tuple) else [result])]

    def batch_seconds(self) -> float:
        total, calls = 0.0, 0
        while total < SECONDS_PER_BATCH:
            self.restore_inputs()
            start = time.perf_counter()
            self.kernel(*self.inputs)
            total += time.perf_counter() - start
            calls += 1
        return total / calls

    def best_microseconds(self) -> float:
        deadline = time.perf_counter() + SECONDS_PER_SIDE
        batches: list[float] = []
        while len(batches) < FEWEST_BATCHES or time.perf_counter() < deadline:
            batches.append(self.batch_seconds())
        return 1e6 * min(batches)


def run(*command: str) -> list[str]:
    finished = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return finished.stdout.splitlines()


def load_example(program: str, row: str) -> Example:
    def position(path: Path) -> int:
        return int("".join(filter(str.isdigit, path.stem)))

    with tempfile.TemporaryDirectory() as folder:
        run(program, "--save", folder, f"^{row}$")
        paths = sorted(Path(folder).iterdir(), key=position)
        return Example(
            inputs=[np.load(path) for path in paths if not path.match("output*")],
            variables=[position(path) for path in paths if path.match("variable*")],
            outputs=[np.load(path) for path in paths if path.match("output*")],
        )


def moments(x: Array) -> list[float]:
    return [float(np.mean(x.astype(np.float64) ** order)) for order in (1, 2, 3, 4)]


def agree(row: str, ours: Array, theirs: Array) -> bool:
    if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        return False
    if row in CHECKED_BY_MOMENTS:
        return np.allclose(moments(ours), moments(theirs), rtol=0.02, atol=0.02)
    if ours.dtype.kind not in "fc":
        return np.array_equal(ours, theirs)
    tolerance = 1e-4 if ours.real.dtype == np.float32 else 1e-9
    return np.allclose(ours, theirs, rtol=tolerance, atol=tolerance * np.abs(theirs).mean())


def checked_trial(row: str, peer: Peer, kernel: Kernel, example: Example) -> Trial:
    trial = Trial(peer, kernel, example)
    pairs = zip(example.outputs, trial.outputs(), strict=True)
    if not all(agree(row, ours, theirs) for ours, theirs in pairs):
        sys.exit(f"{row}: {peer.name}'s values differ from weft's")
    return trial


def time_program(program: str, row: str) -> dict[str, float]:
    cells = run(program, f"^{row}$")[-1].split("|")[2:4]
    sides = zip(["weft", "Eigen"], cells, strict=True)
    return {side: float(cell) for side, cell in sides if cell.strip()}


def time_row(program: str, row: str, peers: Sequence[Peer]) -> dict[str, float]:
    example = load_example(program, row)
    kernels = [(peer, peer.find_kernel(row)) for peer in peers]
    trials = [checked_trial(row, peer, kernel, example) for peer, kernel in kernels if kernel]
    best: dict[str, float] = {}
    for _ in range(TURNS):
        times = time_program(program, row) | {t.peer.name: t.best_microseconds() for t in trials}
        best = {side: min(value, best.get(side, math.inf)) for side, value in times.items()}
    if len(best) < 2:
        sys.exit(f"{row}: no peer has this row")
    return best


def format_time(microseconds: float) -> str:
    return f"{microseconds:.0f}" if microseconds >= 100 else f"{microseconds:.3g}"


def print_cells(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    program, *row_filter = sys.argv[1:]
    groups = defaultdict(list)
    for row in run(program, "--list", *row_filter):
        groups[row.split("/")[0]].append(row)
    peers = start_peers()

    print_cells("microseconds", *SIDES, "fastest peer / weft")
    print("|--|" + "--:|" * (len(SIDES) + 1))
    for group, rows in sorted(groups.items()):
        ratios = []
        for row in rows:
            times = time_row(program, row, peers)
            ratios.append(min(t for side, t in times.items() if side != "weft") / times["weft"])
            cells = [format_time(times[side]) if side in times else "" for side in SIDES]
            print_cells(row, *cells, f"{ratios[-1]:.2f}")
        mean = f"**{geometric_mean(ratios):.2f}**"
        print_cells(f"**{group}: geometric mean**", *[""] * len(SIDES), mean)


if __name__ == "__main__":
    main()

"""What the Python sides share: the exchange with script.cpp, and the timing.

With FOLDER alone, a side writes its description there. With FOLDER WORKLOAD THREADS REPETITIONS
SHAPE..., it reads the inputs from there as raw float32 and writes back its results and best time.
"""

import math
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

Inputs = Sequence[NDArray[np.float32]]

# As in main.cpp and workloads.hpp.
SECONDS_PER_BATCH = 0.04
CHECKED_STEPS = 3
ADAM_RATE, ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON = 1e-3, 0.9, 0.999, 1e-8

# A workload whose calls take seconds gets no further repetitions after this long.
PATIENCE_SECONDS = 5.0


@dataclass(frozen=True)
class Case:
    """A workload, ready to run. `call` returns only when its work is done.

    `results` makes the first calls, so it also pays for compiling and warming up.
    """

    call: Callable[[], object]
    results: Callable[[], Sequence[ArrayLike]]


@dataclass(frozen=True)
class Side:
    name: str
    remarks: str
    use_threads: Callable[[int], None]
    workloads: Mapping[str, Callable[[Inputs], Case]]


def training_case(step: Callable[[], float]) -> Case:
    """The later losses are right only if the gradients and the updates before them were."""
    return Case(step, lambda: [[step() for _ in range(CHECKED_STEPS)]])


def best_seconds(call: Callable[[], object], repetitions: int) -> float:
    best = math.inf
    deadline = time.perf_counter() + PATIENCE_SECONDS
    for _ in range(repetitions):
        start = now = time.perf_counter()
        calls = 0
        while now - start < SECONDS_PER_BATCH:
            call()
            calls += 1
            now = time.perf_counter()
        best = min(best, (now - start) / calls)
        if now > deadline:
            break
    return best


def read_input(path: Path, shape: str) -> NDArray[np.float32]:
    return np.fromfile(path, np.float32).reshape([int(extent) for extent in shape.split()])


def serve(side: Side) -> None:
    folder, request = Path(sys.argv[1]), sys.argv[2:]
    if not request:
        (folder / "description").write_text("\n".join([side.name, side.remarks, *side.workloads]))
        return

    workload, threads, repetitions, *shapes = request
    side.use_threads(int(threads))
    inputs = [read_input(folder / f"input{i}", shape) for i, shape in enumerate(shapes)]
    case = side.workloads[workload](inputs)
    for i, result in enumerate(case.results()):
        np.asarray(result, np.float32).tofile(folder / f"result{i}")
    (folder / "microseconds").write_text(str(1e6 * best_seconds(case.call, int(repetitions))))

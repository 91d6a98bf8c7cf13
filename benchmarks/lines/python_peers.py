"""How NumPy, JAX and PyTorch each find a row's kernel and run it, on one thread."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import jax
import numpy as np
import torch

import everyday_jax
import everyday_numpy
import everyday_pytorch
import programs_jax
import programs_numpy
import scientific_jax
import scientific_numpy
import small_numpy
import vocabulary_numpy
import vocabulary_shared

# Returns the inputs that weft's kernel changes, and then its result.
Kernel = Callable[..., object]


@dataclass(frozen=True)
class Peer:
    name: str
    namespace: ModuleType
    # For each group of rows, where to look for a kernel, in order.
    modules: Mapping[str, Sequence[ModuleType]]
    # Gives a NumPy array's values in memory of the peer's own.
    copy: Callable[[Any], object]
    # Also takes the positions of the inputs that the kernel may overwrite.
    prepare: Callable[[Kernel, Sequence[int]], Kernel] = lambda kernel, _: kernel

    def find_kernel(self, row: str) -> Kernel | None:
        group, name = row.split("/")
        for module in self.modules.get(group, []):
            kernel: Kernel | None = getattr(module, name, None)
            if kernel is not None:
                takes_namespace = "xp" in inspect.signature(kernel).parameters
                return partial(kernel, xp=self.namespace) if takes_namespace else kernel
        return None


def jit(kernel: Kernel, variables: Sequence[int]) -> Kernel:
    # Donating an input is how JAX writes into existing memory.
    compiled = jax.jit(kernel, donate_argnums=variables, keep_unused=True)
    return lambda *inputs: jax.block_until_ready(compiled(*inputs))


def start_peers() -> list[Peer]:
    # XLA has no setting for its threads. It sizes its pool by the cores that the process may use.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    jax.config.update("jax_enable_x64", True)
    torch.set_num_threads(1)
    return [
        Peer(
            "NumPy",
            np,
            {
                "everyday": [everyday_numpy],
                "programs": [programs_numpy],
                "scientific": [scientific_numpy],
                "small": [small_numpy],
                "vocabulary": [vocabulary_numpy, vocabulary_shared],
            },
            np.copy,
        ),
        Peer(
            "JAX",
            jax.numpy,
            {
                "everyday": [everyday_jax, everyday_numpy],
                "programs": [programs_jax],
                "scientific": [scientific_jax],
                "vocabulary": [vocabulary_shared],
            },
            lambda array: jax.numpy.array(array).block_until_ready(),
            jit,
        ),
        Peer(
            "PyTorch",
            torch,
            {"everyday": [everyday_pytorch, everyday_numpy], "vocabulary": [vocabulary_shared]},
            torch.tensor,
        ),
    ]

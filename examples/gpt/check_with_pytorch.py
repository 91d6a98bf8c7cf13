"""Usage: check_with_pytorch.py PROGRAM

Trains the same model in PyTorch from the same start, without dropout. Checks that the losses agree,
and prints the time of a step on each side, on one thread.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch.nn import functional

TEXT = Path("/usr/share/common-licenses/GPL-3")
STEPS, BATCH, CONTEXT, HEADS = 30, 8, 128, 4


def split_mix(state: int) -> Iterator[int]:
    """The draws of weft's Random."""
    while True:
        state = bits = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield bits ^ bits >> 31


def normalized(x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, gain.shape, gain, 1e-5)


def logits(parameters: list[torch.Tensor], tokens: torch.Tensor) -> torch.Tensor:
    embedding, places, *layers, last_gain = parameters
    x = functional.embedding(tokens, embedding) + places
    for first in range(0, len(layers), 6):
        gain, mix, merge, second_gain, up, down = layers[first : first + 6]
        q, k, v = (normalized(x, gain) @ mix).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + attended.transpose(1, 2).flatten(2) @ merge
        x = x + functional.gelu(normalized(x, second_gain) @ up) @ down
    return normalized(x, last_gain) @ embedding.T


def train(parameters: list[torch.Tensor]) -> Iterator[tuple[float, float]]:
    """Each step's loss and milliseconds."""
    text = torch.tensor(list(TEXT.read_bytes()))
    groups = [
        {"params": [p for p in parameters if p.ndim == rank], "weight_decay": decay}
        for rank, decay in [(1, 0), (2, 0.1)]
    ]
    adam = torch.optim.AdamW(groups, fused=True)
    for step in range(STEPS):
        draws = split_mix(step)
        starts = [next(draws) % (len(text) - CONTEXT) for _ in range(BATCH)]
        start_time = time.perf_counter()
        batch = torch.stack([text[start : start + CONTEXT + 1] for start in starts])
        scores = logits(parameters, batch[:, :-1])
        loss = functional.cross_entropy(scores.flatten(0, 1), batch[:, 1:].flatten())
        adam.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        for group in adam.param_groups:
            group["lr"] = 1e-3 * min(1, (step + 1) / 100)
        adam.step()
        yield loss.item(), 1e3 * (time.perf_counter() - start_time)


def run_weft(*options: str) -> str:
    command = [sys.argv[1], str(TEXT), "--dropout=0", "--sample=0", "--report-every=1", *options]
    return subprocess.check_output(command, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        run_weft("--steps=0", f"--checkpoint={folder}/start")
        saved = load_file(f"{folder}/start")
    count = sum(name.startswith("parameters.") for name in saved)
    theirs = torch.tensor(
        list(train([saved[f"parameters.0.{k}"].requires_grad_() for k in range(count)]))
    )
    reports = re.findall(r"loss ([\d.]+), ([\d.]+) ms", run_weft(f"--steps={STEPS}"))
    ours = torch.tensor([[float(cell) for cell in report] for report in reports])
    print(f"largest difference of {STEPS} losses: {(ours - theirs)[:, 0].abs().max():.1e}")
    print(f"a step: weft {ours[:, 1].min():.0f} ms, PyTorch {theirs[:, 1].min():.0f} ms")
    torch.testing.assert_close(ours[:, 0], theirs[:, 0], rtol=1e-4, atol=0)


if __name__ == "__main__":
    main()

"""Compares weft with ONNX Runtime on whole models and one thread: values, time and peak memory.

A ratio is ONNX Runtime's time over weft's. The exit status tells only whether the values agree.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import InferenceSession

import pretrained
from model_files import made
from pretrained import Feeds

Logits = NDArray[np.float32]

# A process starts with its parent's peak memory, so a small one of its own measures the program.
WITH_PEAK_BYTES = """import resource, subprocess, sys
if status := subprocess.run(sys.argv[1:]).returncode:
    sys.exit(f"{sys.argv[1]} ended with status {status}")
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"""

# Of an error, as a share of the largest output. Where activations are quantized, one that rounds
# the other way changes all later ones: ONNX Runtime's own settings differ by up to 6e-2.
FLOAT_TOLERANCE = 1e-4
QUANTIZED_TOLERANCE = 1e-1


def normal(name: str, *shape: int) -> Callable[[np.random.Generator], Feeds]:
    return lambda random: {name: random.standard_normal(shape, np.float32)}


ENCODERS: Mapping[str, Callable[[np.random.Generator], Feeds]] = {
    "minilm": pretrained.tokens,
    "minilm_quantized": pretrained.tokens,
    "mobilenetv2": pretrained.images,
    "mobilenetv2_qdq": pretrained.images,
    "whisper_tiny_encoder": normal("input_features", 1, 80, 3000),
    "dinov2_small": normal("pixel_values", 1, 3, 224, 224),
}
PROMPT_LENGTHS = {"distilgpt2_quantized": 128, "smollm2": 512, "smollm2_q4": 512}
SMALLEST_VOCABULARY = 49152
HAVE_QUANTIZED_ACTIVATIONS = {"minilm_quantized", "mobilenetv2_qdq", "distilgpt2_quantized"}


@dataclass
class Comparison:
    error: float
    milliseconds: float
    peer_milliseconds: float
    peak_bytes: int
    remark: str = ""


def session_of(model: Path, is_exact: bool = False) -> InferenceSession:
    """Without VNNI, its fastest products of bytes saturate. Those are timed, but not believed."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", str(int(is_exact)))
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    return InferenceSession(model, options, providers=["CPUExecutionProvider"])


def timed(session: InferenceSession, feeds: Feeds) -> tuple[Feeds, float]:
    start = time.perf_counter()
    results = session.run(None, feeds)
    milliseconds = (time.perf_counter() - start) * 1e3
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, results, strict=True)), milliseconds


def run_program(*command: object) -> tuple[list[str], int]:
    """The lines that it prints, and its peak memory."""
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    measured = [sys.executable, "-c", WITH_PEAK_BYTES, *map(str, command)]
    *lines, peak = subprocess.check_output(measured, env=one_thread, text=True).splitlines()
    return lines, int(peak)


def error_of(found: NDArray[Any], expected: NDArray[Any]) -> float:
    if found.shape != expected.shape or not np.isfinite(found).all():
        return np.inf
    return float(np.abs(found - expected).max() / np.abs(expected).max())


def compare_encoder(model: Path, weft_run: Path, runs: int, scratch: Path) -> Comparison:
    """The times are medians, after a first run."""
    feeds = ENCODERS[model.stem](np.random.default_rng(1))
    expected, _ = timed(session_of(model, is_exact=True), feeds)
    session = session_of(model)
    peer = statistics.median([timed(session, feeds)[1] for _ in range(runs + 1)][1:])
    inputs = scratch / "inputs.npz"
    np.savez(inputs, allow_pickle=False, **feeds)
    lines, peak = run_program(
        weft_run, model, "--inputs", inputs, "--output", scratch, "--repeat", runs
    )
    error = max(error_of(np.load(scratch / f"{name}.npy"), y) for name, y in expected.items())
    return Comparison(error, float(lines[-1].partition("median")[2].split()[0]), peer, peak)


def decode(
    session: InferenceSession, tokens: NDArray[np.int64], prompt: int
) -> tuple[Logits, list[float]]:
    """What the program `decoding` does, in ONNX Runtime."""
    ports = {port.name: port.shape for port in session.get_inputs()}
    cache: Feeds = {
        name: np.zeros((1, shape[1], 0, shape[3]), np.float32)
        for name, shape in ports.items()
        if name.startswith("past_key_values.")
    }
    logits, times, start = [], [], 0
    for end in range(prompt, len(tokens) + 1):
        feeds = {
            "input_ids": tokens[np.newaxis, start:end],
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[np.newaxis],
            **cache,
        }
        outputs, milliseconds = timed(session, {name: feeds[name] for name in ports})
        cache = {name: outputs[name.replace("past_key_values", "present")] for name in cache}
        logits.append(outputs["logits"][0, -1].copy())
        times.append(milliseconds)
        start = end
    return np.stack(logits), times


def compare_decoder(model: Path, decoding: Path, steps: int, scratch: Path) -> Comparison:
    """The times are means over the steps, so that planning for a new length counts."""
    prompt = PROMPT_LENGTHS[model.stem]
    tokens = np.random.default_rng(1).integers(0, SMALLEST_VOCABULARY, prompt + steps, np.int64)
    expected, peer = decode(session_of(model), tokens, prompt)
    if model.stem in HAVE_QUANTIZED_ACTIVATIONS:
        expected, _ = decode(session_of(model, is_exact=True), tokens, prompt)
    given, found = scratch / "tokens.npy", scratch / "logits.npy"
    np.save(given, tokens)
    lines, peak = run_program(decoding, model, given, prompt, found)
    own = [float(line) for line in lines]
    return Comparison(
        error_of(np.load(found), expected),
        statistics.mean(own[1:]),
        statistics.mean(peer[1:]),
        peak,
        f"per token; a prompt of {prompt} takes {own[0]:.0f} ms against {peer[0]:.0f}",
    )


def report(model: Path, found: Comparison) -> bool:
    is_quantized = model.stem in HAVE_QUANTIZED_ACTIVATIONS
    agrees = found.error <= (QUANTIZED_TOLERANCE if is_quantized else FLOAT_TOLERANCE)
    size = model.stat().st_size
    print(
        f"{model.stem:22}{found.error:9.1e}{found.milliseconds:10.2f}"
        f"{found.peer_milliseconds:10.2f}{found.peer_milliseconds / found.milliseconds:7.2f}"
        f"{size / 1e6:9.0f}{found.peak_bytes / 1e6:9.0f}{found.peak_bytes / size:11.2f}"
        f"  {found.remark if agrees else 'THE VALUES DIFFER'}".rstrip(),
        flush=True,
    )
    return agrees


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="has the models, or gets those that it lacks")
    parser.add_argument("weft_run", type=Path, help="the program weft-run")
    parser.add_argument("decoding", type=Path, help="the program of benchmarks/decoding.cpp")
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the names")
    parser.add_argument("--runs", type=int, default=15, help="timed runs of an encoder")
    parser.add_argument("--steps", type=int, default=64, help="tokens after a decoder's prompt")
    arguments = parser.parse_args()
    if min(arguments.runs, arguments.steps) < 1:
        parser.error("--runs and --steps must be positive")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    names = [*ENCODERS, *PROMPT_LENGTHS]
    models = [made(name, arguments.folder) for name in names if re.search(arguments.filter, name)]
    if not models:
        sys.exit(f"the filter matches none of: {', '.join(names)}")
    print(f"Against ONNX Runtime {onnxruntime.__version__}, with all graph optimisations")
    print(f"{'model':26}error   weft ms   peer ms  ratio  file MB  peak MB  peak/file", flush=True)
    failures = 0
    for model in models:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            try:
                if model.stem in ENCODERS:
                    found = compare_encoder(model, arguments.weft_run, arguments.runs, scratch)
                else:
                    found = compare_decoder(model, arguments.decoding, arguments.steps, scratch)
                failures += not report(model, found)
            except subprocess.CalledProcessError:
                print(f"{model.stem:22}  FAILED", flush=True)
                failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main())

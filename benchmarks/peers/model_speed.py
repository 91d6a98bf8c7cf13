"""Compares weft with ONNX Runtime on whole models and one thread: values, time and peak memory.

A ratio is ONNX Runtime's time over weft's. The exit status tells whether the values agree and the
peaks are within their bounds; times do not change it.
"""

import argparse
import json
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
import onnx.parser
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

# A peak may hold this many times the file, besides the idle program and the activations.
MOST_FILES = 1.5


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
    activation_bytes: int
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


def activation_bytes(model: Path, feeds: Feeds, scratch: Path) -> int:
    """At least so much is alive at once: a call's outputs, or the operands of one node."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 3
    options.enable_profiling = True
    options.profile_file_prefix = str(scratch / "profile")
    session = InferenceSession(model, options, providers=["CPUExecutionProvider"])
    outputs, _ = timed(session, feeds)
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if "output_size" in event.get("args", {})]
    largest = max(int(node["activation_size"]) + int(node["output_size"]) for node in nodes)
    return max(largest, sum(output.nbytes for output in outputs.values()))


def run_program(*command: object) -> tuple[list[str], int]:
    """The lines that it prints, and its peak memory."""
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    measured = [sys.executable, "-c", WITH_PEAK_BYTES, *map(str, command)]
    *lines, peak = subprocess.check_output(measured, env=one_thread, text=True).splitlines()
    return lines, int(peak)


def idle_peak(weft_run: Path) -> int:
    """What the program and its libraries take, measured on a model of one node."""
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) {y = Neg(x)}'
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(onnx.parser.parse_model(text), file.name)
        return run_program(weft_run, file.name, "--random")[1]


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
    own = float(lines[-1].partition("median")[2].split()[0])
    return Comparison(error, own, peer, peak, activation_bytes(model, feeds, scratch))


def empty_cache(session: InferenceSession) -> Feeds:
    return {
        port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
        for port in session.get_inputs()
        if port.name.startswith("past_key_values.")
    }


def step_feeds(
    session: InferenceSession, tokens: NDArray[np.int64], start: int, cache: Feeds
) -> Feeds:
    """For the tokens from `start` on. The cache holds those before."""
    feeds = {
        "input_ids": tokens[np.newaxis, start:],
        "attention_mask": np.ones((1, len(tokens)), np.int64),
        "position_ids": np.arange(start, len(tokens))[np.newaxis],
        **cache,
    }
    return {port.name: feeds[port.name] for port in session.get_inputs()}


def decode(
    session: InferenceSession, tokens: NDArray[np.int64], prompt: int
) -> tuple[Logits, list[float]]:
    """What the program `decoding` does, in ONNX Runtime."""
    cache = empty_cache(session)
    logits, times, start = [], [], 0
    for end in range(prompt, len(tokens) + 1):
        outputs, milliseconds = timed(session, step_feeds(session, tokens[:end], start, cache))
        cache = {name: outputs[name.replace("past_key_values", "present")] for name in cache}
        logits.append(outputs["logits"][0, -1].copy())
        times.append(milliseconds)
        start = end
    return np.stack(logits), times


def compare_decoder(model: Path, decoding: Path, steps: int, scratch: Path) -> Comparison:
    """The times are means over the steps, so that planning for a new length counts."""
    prompt = PROMPT_LENGTHS[model.stem]
    tokens = np.random.default_rng(1).integers(0, SMALLEST_VOCABULARY, prompt + steps, np.int64)
    session = session_of(model)
    expected, peer = decode(session, tokens, prompt)
    prompt_feeds = step_feeds(session, tokens[:prompt], 0, empty_cache(session))
    del session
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
        activation_bytes(model, prompt_feeds, scratch),
        f"per token; a prompt of {prompt} takes {own[0]:.0f} ms against {peer[0]:.0f}",
    )


def report(model: Path, found: Comparison, idle_bytes: int) -> bool:
    is_quantized = model.stem in HAVE_QUANTIZED_ACTIVATIONS
    agrees = found.error <= (QUANTIZED_TOLERANCE if is_quantized else FLOAT_TOLERANCE)
    size = model.stat().st_size
    bound = idle_bytes + MOST_FILES * size + found.activation_bytes
    fits = found.peak_bytes <= bound
    remark = found.remark if fits else "THE PEAK EXCEEDS ITS BOUND"
    print(
        f"{model.stem:22}{found.error:9.1e}{found.milliseconds:10.2f}"
        f"{found.peer_milliseconds:10.2f}{found.peer_milliseconds / found.milliseconds:7.2f}"
        f"{size / 1e6:9.0f}{found.activation_bytes / 1e6:13.0f}"
        f"{found.peak_bytes / 1e6:6.0f}{bound / 1e6:7.0f}"
        f"  {remark if agrees else 'THE VALUES DIFFER'}".rstrip(),
        flush=True,
    )
    return agrees and fits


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
    idle_bytes = idle_peak(arguments.weft_run)
    print(f"Sizes are in MB; the idle program takes {idle_bytes / 1e6:.0f}")
    columns = "error   weft ms   peer ms  ratio     file  activations  peak  bound"
    print(f"{'model':26}{columns}", flush=True)
    failures = 0
    for model in models:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            try:
                if model.stem in ENCODERS:
                    found = compare_encoder(model, arguments.weft_run, arguments.runs, scratch)
                else:
                    found = compare_decoder(model, arguments.decoding, arguments.steps, scratch)
                failures += not report(model, found, idle_bytes)
            except subprocess.CalledProcessError:
                print(f"{model.stem:22}  FAILED", flush=True)
                failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main())

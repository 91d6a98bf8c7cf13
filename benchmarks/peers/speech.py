"""Usage: speech.py WEFT_RUN

Fetches two speech synthesizers as they are published, and checks weft-run against ONNX Runtime.
"""

import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray

Wave = NDArray[np.float32]


def run_weft(model: str | Path, feeds: Mapping[str, Any]) -> Wave:
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "inputs.npz"), Path(folder, "outputs")
        np.savez(inputs, **feeds)
        subprocess.run([sys.argv[1], model, "--inputs", inputs, "--output", outputs], check=True)
        wave: Wave = np.load(next(outputs.iterdir()))
    return wave


def is_close(what: str, found: Wave, expected: Wave, tolerance: float) -> bool:
    error = np.inf
    if found.shape == expected.shape:
        error = np.abs(found - expected).max() / np.abs(expected).max()
    print(f"{what} differs by {error:.1e} of its largest value")
    return bool(error <= tolerance)


def piper_agrees() -> bool:
    """With its two noise scales at zero, since the runtimes draw different values."""
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model = hf_hub_download("rhasspy/piper-voices", file)
    feeds = {
        "input": np.array([[1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 3, 0, 35, 0, 2]]),
        "input_lengths": np.array([19]),
        "scales": np.array([0, 1, 0], np.float32),
    }
    (expected,) = onnxruntime.InferenceSession(model).run(None, feeds)
    return is_close("piper's wave", run_weft(model, feeds), expected, 1e-4)


def kokoro_agrees() -> bool:
    """It uses the phases of bins that hold only rounding errors, so both get one spectrum."""
    published = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    feeds = {
        "input_ids": np.array([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 158, 54, 46, 0]]),
        "style": np.random.default_rng(0).standard_normal((1, 256), np.float32) / 10,
        "speed": np.ones(1, np.float32),
    }
    model = onnx.load(published)
    stft = next(node for node in model.graph.node if node.op_type == "STFT")
    port = onnx.helper.make_tensor_value_info(stft.output[0], onnx.TensorProto.FLOAT, None)
    model.graph.output.append(port)
    expected, spectrum = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    model.graph.output.pop()
    model.graph.input.append(port)
    model.graph.node.remove(stft)
    with tempfile.NamedTemporaryFile(suffix=".onnx") as cut:
        onnx.save(model, cut.name)
        found = run_weft(cut.name, feeds | {port.name: spectrum})
    whole = run_weft(published, feeds)
    is_sound = whole.shape == expected.shape and bool(np.isfinite(whole).all())
    print(f"Kokoro as published gives a finite wave of the right length: {is_sound}")
    return is_close("Kokoro's wave from the same spectrum", found, expected, 1e-4) and is_sound


if __name__ == "__main__":
    sys.exit(not all([piper_agrees(), kokoro_agrees()]))

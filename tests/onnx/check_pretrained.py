"""Fetches two pretrained models and compares weft-run with ONNX Runtime on them.

Usage: check_pretrained.py WEFT_RUN FOLDER. FOLDER keeps MODEL.onnx and MODEL.inputs/NAME.npy.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime

# A process starts with its parent's peak, so a small one of its own measures weft-run.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"""


def fetch_minilm(path):
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def fetch_resnet18(path):
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    names = {"input_names": ["images"], "output_names": ["logits"]}
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(model, example, path, opset_version=17, dynamo=False, **names)


def check(name, fetch, inputs):
    program, folder = sys.argv[1], Path(sys.argv[2])
    path = folder / f"{name}.onnx"
    (folder / f"{name}.inputs").mkdir(parents=True, exist_ok=True)
    if not path.exists():
        fetch(path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    command = [program, path, "--output", folder / f"{name}.outputs"]
    for key, values in inputs.items():
        np.save(folder / f"{name}.inputs/{key}.npy", values)
        command += ["--input", f"{key}={folder}/{name}.inputs/{key}.npy"]
    peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, *command]))

    session = onnxruntime.InferenceSession(path)
    (expected,) = session.run(None, inputs)
    actual = np.load(folder / f"{name}.outputs/{session.get_outputs()[0].name}.npy")
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    size = path.stat().st_size
    print(f"{name}: error {error:.1e}, file {size / 1e6:.1f} MB, peak memory {peak / 1e6:.1f} MB")
    return actual.shape == expected.shape and error <= 1e-4 and peak < 2 * size


def main():
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    random = np.random.default_rng(0)
    images = {"images": random.standard_normal((1, 3, 224, 224), np.float32)}
    tokens = {
        "input_ids": random.integers(1000, 30000, (1, 128)),
        "attention_mask": (np.arange(128) < 120).astype(np.int64)[None],
        "token_type_ids": np.zeros((1, 128), np.int64),
    }
    passed = [check("resnet18", fetch_resnet18, images), check("minilm", fetch_minilm, tokens)]
    sys.exit(0 if all(passed) else "a model is wrong, or needs more than twice its size in memory")


if __name__ == "__main__":
    main()

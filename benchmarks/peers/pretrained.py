"""Fetches two pretrained models as ONNX files, and checks weft-run against ONNX Runtime on them.

Usage: pretrained.py FOLDER [WEFT_RUN]

FOLDER gets MODEL.onnx, and for each model MODEL.inputs/NAME.npy and MODEL.expected/NAME.npy.
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Feeds = Mapping[str, NDArray[Any]]

# The largest difference allowed, as a share of the largest output.
TOLERANCE = 1e-4
TOKENS = 128
VOCABULARY = 30522

# A process starts with its parent's peak memory, so a small one of its own measures weft-run.
PEAK_BYTES = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"""


def export_resnet18(path: Path) -> None:
    import timm
    import torch

    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(
        network, example, path, input_names=["images"], output_names=["logits"], dynamo=False
    )


def download_minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)


def images(random: np.random.Generator) -> Feeds:
    return {"images": random.standard_normal((1, 3, 224, 224), np.float32)}


def tokens(random: np.random.Generator) -> Feeds:
    """The last eighth is padding, so that the mask matters."""
    position = np.arange(TOKENS, dtype=np.int64)[np.newaxis]
    return {
        "input_ids": random.integers(0, VOCABULARY, (1, TOKENS), np.int64),
        "attention_mask": (position < TOKENS * 7 // 8).astype(np.int64),
        "token_type_ids": (position >= TOKENS // 2).astype(np.int64),
    }


MODELS: Mapping[str, tuple[Callable[[Path], None], Callable[[np.random.Generator], Feeds]]] = {
    "resnet18": (export_resnet18, images),
    "minilm": (download_minilm, tokens),
}


def save_all(folder: Path, arrays: Feeds) -> None:
    folder.mkdir(exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)


def prepare(model: Path) -> None:
    fetch, make_inputs = MODELS[model.stem]
    if not model.exists():
        partial = model.with_suffix(".partial")
        fetch(partial)
        partial.replace(model)
    feeds = make_inputs(np.random.default_rng(1))
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    save_all(model.with_suffix(".inputs"), feeds)
    save_all(
        model.with_suffix(".expected"), dict(zip(names, session.run(names, feeds), strict=True))
    )


def agrees(model: Path, weft_run: str) -> bool:
    command = [sys.executable, "-c", PEAK_BYTES, weft_run, str(model)]
    for file in model.with_suffix(".inputs").iterdir():
        command += ["--input", f"{file.stem}={file}"]
    with tempfile.TemporaryDirectory() as outputs:
        peak = int(subprocess.check_output([*command, "--output", outputs]))
        size = model.stat().st_size
        print(f"{model.stem}: the file has {size / 1e6:.1f} MB, the peak is {peak / 1e6:.1f} MB")
        all_agree = peak < 2 * size
        for file in model.with_suffix(".expected").iterdir():
            expected, found = np.load(file), np.load(Path(outputs) / file.name)
            error = np.inf
            if found.shape == expected.shape:
                error = np.abs(found - expected).max() / np.abs(expected).max()
            print(f"{model.stem}: {file.stem} differs by {error:.1e} of its largest value")
            all_agree = all_agree and error <= TOLERANCE
    return all_agree


def main(folder: str, weft_run: str | None = None) -> int:
    Path(folder).mkdir(parents=True, exist_ok=True)
    models = [Path(folder) / f"{name}.onnx" for name in MODELS]
    for model in models:
        prepare(model)
    if weft_run is None:
        return 0
    return sum(not agrees(model, weft_run) for model in models)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Makes the ONNX files of the models that model_speed.py times, as their users would.

Usage: model_files.py FOLDER [FILTER]

FOLDER gets NAME.onnx for each model that it lacks, if the regular expression FILTER matches NAME.
"""

from __future__ import annotations

import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from pretrained import download_minilm

# Timing models that have been made needs none of their makers' packages.
if TYPE_CHECKING:
    from torch import Tensor
    from torch.nn import Module

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

Axes = Mapping[str, Mapping[int, str]]


def export(
    network: Module,
    forward: Callable[..., object],
    inputs: Mapping[str, Tensor],
    axes: Axes,
    path: Path,
) -> None:
    """`axes` names every input and then every output, with its symbolic extents."""
    import torch

    wrapper = torch.nn.ModuleDict({"model": network}).eval()
    wrapper.forward = forward
    names = list(axes)
    with torch.no_grad():
        torch.onnx.export(
            wrapper,
            tuple(inputs.values()),
            path,
            input_names=names[: len(inputs)],
            output_names=names[len(inputs) :],
            dynamic_axes=axes,
            opset_version=17,
            dynamo=False,
        )


def export_decoder(repository: str, path: Path) -> None:
    """With the inputs and outputs that Hugging Face's Optimum gives a decoder with a cache."""
    import torch
    from transformers import AutoModelForCausalLM, DynamicCache

    network = AutoModelForCausalLM.from_pretrained(
        repository, dtype=torch.float32, attn_implementation="eager"
    )
    config = network.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    features = config.hidden_size // config.num_attention_heads
    parts = [f"{k}.{part}" for k in range(config.num_hidden_layers) for part in ("key", "value")]

    def forward(tokens: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> list[Tensor]:
        keys = torch.arange(mask.shape[1])
        is_seen = (keys <= keys[past[0].shape[2] :, None]) & mask[:, None, None].bool()
        bias = torch.where(is_seen, 0.0, torch.finfo(torch.float32).min)
        cache = DynamicCache(config=config)
        for layer, key, value in zip(cache.layers, past[::2], past[1::2], strict=True):
            layer.lazy_initialization(key, value)
            layer.keys, layer.values = key, value
        result = network(tokens, attention_mask=bias, position_ids=positions, past_key_values=cache)
        return [result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))]

    inputs = {
        "input_ids": torch.ones(2, 3, dtype=torch.int64),
        "attention_mask": torch.ones(2, 7, dtype=torch.int64),
        "position_ids": torch.arange(4, 7).repeat(2, 1),
    } | {f"past_key_values.{part}": torch.zeros(2, heads, 4, features) for part in parts}
    new = {0: "batch_size", 1: "sequence_length"}
    axes = {
        "input_ids": new,
        "attention_mask": {0: "batch_size", 1: "total_sequence_length"},
        "position_ids": new,
        **{f"past_key_values.{p}": {0: "batch_size", 2: "past_sequence_length"} for p in parts},
        "logits": new,
        **{f"present.{p}": {0: "batch_size", 2: "total_sequence_length"} for p in parts},
    }
    export(network, forward, inputs, axes, path)


def export_encoder(network: Module, name: str, shape: tuple[int, ...], path: Path) -> None:
    import torch

    axes = {name: {0: "batch_size"}, "last_hidden_state": {0: "batch_size"}}
    export(network, lambda x: network(x).last_hidden_state, {name: torch.zeros(shape)}, axes, path)


def export_whisper_encoder(path: Path) -> None:
    from transformers import WhisperModel

    encoder = WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    export_encoder(encoder, "input_features", (1, 80, 3000), path)


def export_dinov2(path: Path) -> None:
    from transformers import AutoModel

    network = AutoModel.from_pretrained("facebook/dinov2-small")
    export_encoder(network, "pixel_values", (1, 3, 224, 224), path)


def export_mobilenet(path: Path) -> None:
    import timm
    import torch

    network = timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True)
    axes = {"images": {0: "batch_size"}, "logits": {0: "batch_size"}}
    export(network, network.forward, {"images": torch.zeros(1, 3, 224, 224)}, axes, path)


def download_quantized_minilm(path: Path) -> None:
    from huggingface_hub import hf_hub_download

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), path)


def quantize_mobilenet(path: Path) -> None:
    from onnxruntime.quantization import QuantFormat, quant_pre_process, quantize_static

    images = np.random.default_rng(0).standard_normal((8, 1, 3, 224, 224), np.float32)
    samples = ({"images": image} for image in images)
    reader = SimpleNamespace(get_next=lambda: next(samples, None))
    with tempfile.NamedTemporaryFile(suffix=".onnx") as prepared:
        quant_pre_process(made("mobilenetv2", path.parent), prepared.name, skip_symbolic_shape=True)
        quantize_static(prepared.name, path, reader, QuantFormat.QDQ, per_channel=True)


def quantize_distilgpt2(path: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    with tempfile.NamedTemporaryFile(suffix=".onnx") as floats:
        export_decoder("distilbert/distilgpt2", Path(floats.name))
        quantize_dynamic(floats.name, path)


def quantize_smollm2(path: Path) -> None:
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    floats = onnx.load(made("smollm2", path.parent))
    quantizer = MatMulNBitsQuantizer(floats, block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


MAKERS: Mapping[str, Callable[[Path], None]] = {
    "smollm2": partial(export_decoder, SMOLLM2),
    "smollm2_q4": quantize_smollm2,
    "distilgpt2_quantized": quantize_distilgpt2,
    "minilm": download_minilm,
    "minilm_quantized": download_quantized_minilm,
    "mobilenetv2": export_mobilenet,
    "mobilenetv2_qdq": quantize_mobilenet,
    "whisper_tiny_encoder": export_whisper_encoder,
    "dinov2_small": export_dinov2,
}


def made(name: str, folder: Path) -> Path:
    model = folder / f"{name}.onnx"
    if not model.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = model.with_suffix(".partial")
        MAKERS[name](unfinished)
        unfinished.replace(model)
    return model


def main(folder: str, pattern: str = "") -> None:
    for name in filter(re.compile(pattern).search, MAKERS):
        made(name, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])

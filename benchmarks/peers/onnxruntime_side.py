"""The pretrained models in ONNX Runtime, with all its graph optimisations."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

import harness
from harness import Case, Inputs

MODELS = Path(__file__).parents[2] / ".cache" / "models"
OPTIONS = onnxruntime.SessionOptions()


def use_threads(count: int) -> None:
    OPTIONS.intra_op_num_threads = count


def infer(name: str, inputs: Inputs) -> Case:
    session = onnxruntime.InferenceSession(
        MODELS / f"{name}.onnx", OPTIONS, providers=["CPUExecutionProvider"]
    )
    feeds = {
        port.name: values.astype(np.int64) if port.type == "tensor(int64)" else values
        for port, values in zip(session.get_inputs(), inputs, strict=True)
    }

    def call() -> list[Any]:
        return list(session.run(None, feeds))

    return Case(call, call)


if __name__ == "__main__":
    harness.serve(
        harness.Side(
            "ONNX Runtime",
            f"{onnxruntime.__version__}, with all graph optimisations",
            use_threads,
            {name: partial(infer, name) for name in ("resnet18", "minilm")},
        )
    )

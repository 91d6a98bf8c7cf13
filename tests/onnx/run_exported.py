"""Checks each NAME.onnx in a folder, runs it in ONNX Runtime and compares it with NAME.values.

That file holds the raw values of the inputs and then of the outputs, in the model's order.
"""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
import onnxruntime

TOLERANCES = {"float32": 1e-4, "float64": 1e-11}


def read_values(file: BinaryIO, port: onnx.ValueInfoProto) -> np.ndarray:
    tensor = port.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    shape = [extent.dim_value for extent in tensor.shape.dim]
    return np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def difference(got: np.ndarray, want: np.ndarray) -> str:
    if got.dtype != want.dtype or got.shape != want.shape:
        return f"{got.dtype} {got.shape} instead of {want.dtype} {want.shape}"
    if tolerance := TOLERANCES.get(want.dtype.name):
        wrong = ~np.isclose(got, want, tolerance, tolerance, equal_nan=True)
    else:
        wrong = got != want
    return f"{got[wrong][:4]} instead of {want[wrong][:4]}" if wrong.any() else ""


def faults(path: Path) -> Iterator[str]:
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    with path.with_suffix(".values").open("rb") as file:
        inputs = {port.name: read_values(file, port) for port in model.graph.input}
        for port, got in zip(model.graph.output, session.run(None, inputs), strict=True):
            if found := difference(got, read_values(file, port)):
                yield f"{port.name}: {found}"


def main() -> int:
    paths = sorted(Path(sys.argv[1]).glob("*.onnx"))
    failed = not paths
    for path in paths:
        try:
            found = list(faults(path))
        except Exception as error:
            found = [str(error)]
        for fault in found:
            print(f"{path.stem}: {fault}")
        failed = failed or bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

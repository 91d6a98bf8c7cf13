"""Writes cases in the layout of the ONNX project, into the folder that the script was given."""

import itertools
import json
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

numbers = itertools.count()


def model_of(body, inputs, constants, outputs, opset):
    """`body` is in ONNX's text syntax, and `outputs` maps names to element types."""
    graph = parser.parse_graph(f"g () => () {{ {body} }}")
    for name, value in inputs.items():
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.input.append(helper.make_tensor_value_info(name, element, value.shape))
    for name, value in constants.items():
        graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    for name, element in outputs.items():
        graph.output.append(helper.make_tensor_value_info(name, element, None))
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", opset)])


def write_case(name, model, inputs, outputs, rtol, atol):
    """`model` is the bytes of a file. Inputs and outputs are lists of arrays, in its order."""
    folder = Path(sys.argv[1]) / f"{next(numbers):03}_{name}"
    (folder / "test_data_set_0").mkdir(parents=True)
    (folder / "model.onnx").write_bytes(model)
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": atol}))
    for role, values in (("input", inputs), ("output", outputs)):
        for k, value in enumerate(values):
            path = folder / "test_data_set_0" / f"{role}_{k}.pb"
            onnx.save_tensor(numpy_helper.from_array(np.asarray(value)), path)

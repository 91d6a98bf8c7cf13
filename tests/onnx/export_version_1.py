"""Writes saved graphs of format version 1 into a folder, from docs/saved-graphs.md alone.

Every release must read these, so add to this file but change nothing that it writes. In
version_1.onnx each output NAME has a twin, "NAME expected", which NumPy worked out.
"""

import math
import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

random = np.random.default_rng(1)
OPERANDS = {
    "x": random.uniform(-0.9, 3, (3, 4)),
    "rows": random.uniform(-1, 1, (3, 3)),
    "pair": np.array([10.0, 20.0]),
    "single": np.array([1.5, -2], np.float32),
    "whole": np.array([7, -7, 3, 0]),
    "divisors": np.array([2, 2, -2, 5]),
    "exponents": np.array([21, 3, 0, 2]),
    "indices": np.array([2, -1, 2]),
    "images": random.integers(-3, 4, (2, 5, 6, 4)),
    "filters": random.integers(-3, 4, (2, 3, 2, 6)),
}
SLIDE = {"strides": [2, 1], "padding": [1, 0, 2, 1], "dilations": [1, 2]}
PART = {"shape": [2, 2], "strides": [4, -2], "offset": 7}


def node(op, inputs, outputs=("y",), domain="weft", **attributes):
    return helper.make_node(op, inputs, outputs, domain=domain, **attributes)


def custom(op, inputs, outputs=("y",), **attributes):
    return node(op, inputs, outputs, "weft.custom", **attributes)


def port(name, values):
    dtype = helper.np_dtype_to_tensor_dtype(values.dtype)
    return helper.make_tensor_value_info(name, dtype, values.shape)


def save(name, nodes, outputs, stored, version=1):
    tensors = [numpy_helper.from_array(values, key) for key, values in stored.items()]
    graph = helper.make_graph(nodes, "main", [], outputs, tensors)
    domains = [("", 20), ("weft", version), ("weft.custom", version)]
    opsets = [helper.make_opsetid(*domain) for domain in domains]
    model = helper.make_model(graph, ir_version=9, opset_imports=opsets)
    onnx.save(model, Path(sys.argv[1]) / f"{name}.onnx")


def cases(x, rows, pair, single, whole, divisors, exponents, indices, images, filters):
    """Yields each node with the value that it must have."""
    yield node("expm1", ["x"]), np.expm1(x)
    yield node("log1p", ["x"]), np.log1p(x)
    yield node("log1p__2", ["pair"]), np.log1p(pair)
    yield node("erf", ["x"]), np.vectorize(math.erf)(x)
    yield node("floor_divide", ["whole", "divisors"]), whole // divisors
    yield node("mod", ["whole", "divisors"]), whole % divisors
    yield node("pow", ["whole", "exponents"]), whole**exponents
    yield node("stop_gradient", ["x"]), x

    written, added = x.copy(), x.copy()
    for k, column in enumerate(indices):
        written[:, column] = rows[:, k]
        added[:, column] += rows[:, k]
    yield node("put", ["x", "indices", "rows"], axis=1), written
    yield node("scatter_add", ["x", "indices", "rows"], axis=-1), added

    written, added = x.copy(), x.copy()
    written[1:, ::-2] = pair
    added[1:, ::-2] += pair
    yield node("as_strided", ["x"], **PART), x[1:, ::-2]
    yield node("set_slice", ["x", "pair"], **PART), written
    yield node("add_to_slice", ["x", "pair"], **PART), added

    padded = np.pad(images, [(0, 0), (1, 0), (2, 1), (0, 0)])
    windows = sliding_window_view(padded, (2, 5), axis=(1, 2))[:, ::2, :, :, :, ::2]
    patches = windows.transpose(0, 1, 2, 4, 5, 3)
    halves = zip(np.split(patches, 2, -1), np.split(filters, 2, -1), strict=True)
    convolved = np.concatenate([np.tensordot(*half, 3) for half in halves], -1)
    yield node("im2col", ["images"], window=[2, 3], **SLIDE), patches
    yield node("conv2d", ["images", "filters"], groups=2, **SLIDE), convolved

    yield custom("test.scale", ["single", "x"], parameters=b"\x03", after=1), 3 * single


def save_valid():
    nodes, outputs, stored = [], [], dict(OPERANDS)
    for each, expected in cases(**OPERANDS):
        name = each.output[0] = each.op_type
        stored[f"{name} expected"] = expected
        nodes.append(each)
        outputs += [port(name, expected), port(f"{name} expected", expected)]
    save("version_1", nodes, outputs, stored)


def save_faulty():
    faulty = {
        "unknown_operator": node("sinc", ["x"]),
        "unknown_attribute": node("expm1", ["x"], base=2),
        "missing_attribute": node("put", ["x", "indices", "rows"]),
        "attribute_of_another_kind": node("put", ["x", "indices", "rows"], axis="one"),
        "short_list": node("im2col", ["images"], window=[2], **SLIDE),
        "few_inputs": node("mod", ["x"]),
        "omitted_input": node("mod", ["x", ""]),
        "two_outputs": node("expm1", ["x"], ["y", "z"]),
        "float_indices": node("put", ["x", "pair", "pair"], axis=1),
        "no_groups": node("conv2d", ["images", "filters"], groups=0, **SLIDE),
        "negative_extent": node("as_strided", ["x"], shape=[-1], strides=[1], offset=0),
        "huge_stride": node("as_strided", ["x"], shape=[5], strides=[2**62], offset=0),
        "few_strides": node("set_slice", ["x", "pair"], shape=[2, 2], strides=[1], offset=0),
        "part_outside": node("add_to_slice", ["x", "pair"], shape=[2], strides=[1], offset=11),
        "part_overlaps": node("set_slice", ["x", "pair"], shape=[2], strides=[0], offset=0),
        "no_parameters": custom("test.scale", ["single"], after=0),
        "bad_parameters": custom("test.scale", ["single"], parameters=b"ab", after=0),
        "bad_after": custom("test.scale", ["single"], parameters=b"a", after=2),
        "many_operands": custom("test.scale", ["single", "x"], parameters=b"a", after=0),
    }
    result = [port("y", OPERANDS["x"])]
    for name, each in faulty.items():
        save(name, [each], result, OPERANDS)
    save("later_version", [node("expm1", ["x"])], result, OPERANDS, 1000)
    save("later_custom_version", [custom("test.scale", ["single"])], result, OPERANDS, 1000)


if __name__ == "__main__":
    save_valid()
    save_faulty()

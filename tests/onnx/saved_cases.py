"""Writes a case for each graph in saved_by_0_1/, with values from NumPy: saved_cases.py FOLDER.

weft 0.1 (commit 040fb93) saved those files. Every release must read them, so never write them anew.
"""

import math
from pathlib import Path

import numpy as np
import onnx
from case_files import write_case
from export_version_1 import OPERANDS, cases
from numpy.lib.stride_tricks import sliding_window_view

random = np.random.default_rng(2)


def floats(*shape):
    return random.standard_normal(shape).astype(np.float32)


def case(name, inputs, outputs):
    saved = (Path(__file__).parent / "saved_by_0_1" / f"{name}.onnx").read_bytes()
    graph = onnx.load_from_string(saved).graph
    given = [inputs[port.name] for port in graph.input]
    write_case(name, saved, given, [outputs[port.name] for port in graph.output], 1e-5, 1e-6)


def own_operators():
    """Each operator of the domain weft. The divisors and exponents are stored in the file."""
    outputs = {node.op_type: expected for node, expected in cases(**OPERANDS)}
    case("own_operators", OPERANDS, outputs | {"log1p_pair": outputs["log1p__2"]})


def custom():
    """test.scale has a parameter. test.pair has two outputs, and waits for the other."""
    x, y = floats(3), floats(3)
    case("custom", {"x": x, "y": y}, {"scaled": 3 * x, "sum": x + y, "difference": x - y})


def scan():
    h, xs, w = floats(2, 2), floats(4, 2, 2), np.float32([[0.5, -1], [0.25, 0.75]])
    outputs = {}
    for prefix, steps in ("", range(4)), ("reversed_", reversed(range(4))):
        state, sums = h, np.zeros((4, 2), np.float32)
        for t in steps:
            state = np.tanh(state @ w + xs[t])
            sums[t] = state.sum(1)
        outputs |= {f"{prefix}last": state, f"{prefix}sums": sums}
    case("scan", {"h": h, "xs": xs}, outputs)


def network():
    """Standard operators, a gradient, and the nodes that keep weft's meaning of NaN."""
    images, filters, w = floats(2, 4, 4, 1), floats(3, 3, 1, 2), floats(8, 3)
    gaps = np.float32([[2.5, math.nan, math.inf, -1.5], [3e10, -4, 0.5, 7]])
    padded = np.pad(images, [(0, 0), (1, 1), (1, 1), (0, 0)])
    convolved = np.einsum("nyxcij,ijcf->nyxf", sliding_window_view(padded, (3, 3), (1, 2)), filters)
    features = np.maximum(convolved, 0).reshape(2, 2, 2, 2, 2, 2).max((2, 4)).reshape(2, 8)
    logits = features @ w
    outputs = {
        "scores": np.exp(logits) / np.exp(logits).sum(1, keepdims=True),
        "best": logits.argmax(1),
        "slope": 2 * features.T @ logits,
        "largest": gaps.max(1),
        "sorted": np.sort(gaps),
        "order": np.argsort(gaps),
        "top": np.argsort(gaps)[:, :1:-1],
        "whole": np.int32([[2, 0, 2**31 - 1, -1], [2**31 - 1, -4, 0, 7]]),
    }
    case("network", {"images": images, "filters": filters, "w": w, "gaps": gaps}, outputs)


for family in (own_operators, custom, scan, network):
    family()

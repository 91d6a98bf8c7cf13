"""Writes cases of NaN, large integers, odd padding and empty batches: edge_cases.py FOLDER.

The expected values follow from ONNX's specification, in Python's exact integers where they are
large, or from ONNX's reference evaluator. They must be met exactly.
"""

import itertools
from math import inf, nan

import numpy as np
from case_files import model_of, write_case
from numpy import complex64, float32, float64, int8, int32, int64, uint8, uint64
from onnx import helper
from onnx.reference import ReferenceEvaluator

BEYOND_FLOAT32 = 2**24 + 1
BEYOND_FLOAT64 = 2**53 + 1


def case(node, inputs, *expected, opset=22):
    """`node` is an operator with its attributes. Its inputs are given at run time; None skips."""
    named = {f"x{k}": np.asarray(x) for k, x in enumerate(inputs) if x is not None}
    listed = ", ".join("" if x is None else f"x{k}" for k, x in enumerate(inputs))
    types = {f"y{k}": helper.np_dtype_to_tensor_dtype(y.dtype) for k, y in enumerate(expected)}
    model = model_of(f"{', '.join(types)} = {node}({listed})", named, {}, types, opset)
    write_case(node.split("<")[0], model.SerializeToString(), named.values(), expected, 0, 0)


def not_a_number():
    smallest = "TopK<largest = 0>"
    case(smallest, [float32([2, nan, 1]), [1]], float32([1]), int64([2]))
    for real in float32, float64:
        x = real([[nan, inf, 2, nan, -inf, inf, 2], [7, 6, 5, 4, 3, 2, 1]])
        order = np.argsort(x, kind="stable")[:, :6]
        case(smallest, [x, [6]], np.take_along_axis(x, order, 1), order)
    case("TopK", [float32([2, nan, inf]), [2]], float32([nan, inf]), int64([1, 2]))
    case("QuantizeLinear", [float32([nan, 1, -inf]), float32(1), int8(5)], int8([-128, 6, -128]))
    grid = float32([[[[nan, 0], [0, 0]]]])
    case('GridSample<mode = "nearest">', [float32([[[[7]]]]), grid], float32([[[[0, 7]]]]))
    case("CumProd", [float32([0, 1e30, 1e30]), 0], float32([0, 0, 0]), opset=26)
    case("OneHot", [float32([nan, 0]), 2, float32([0, 1])], float32([[0, 0], [1, 0]]))
    boxes, scores = float32([[[0, 0, 1, 1], [2, 2, 3, 3]]]), float32([[[-inf, 1]]])
    case("NonMaxSuppression", [boxes, scores, [2]], int64([[0, 0, 1], [0, 0, 0]]))


def masks():
    heads = [float32([[[[0]]]]), float32([[[[0], [0]]]]), float32([[[[1], [3]]]])]
    for mask in float32([[0]]), np.array([[True]]):
        case("Attention", [*heads, mask], float32([[[[2]]]]), opset=23)
        case("Attention", [*heads, mask], float32([[[[1]]]]), opset=24)


def transposed_padding():
    x, same = float32([[[1, 2]]]), 'ConvTranspose<strides = [3], auto_pad = "SAME_UPPER">'
    case(same, [x, float32([[[1]]])], float32([[[0, 1, 0, 0, 2, 0]]]))
    for side, stride, taps, more in itertools.product(
        ("UPPER", "LOWER"), (2, 4), (1, 3), ("", ", output_padding = [1]", ", output_shape = [8]")
    ):
        node = f'ConvTranspose<strides = [{stride}], auto_pad = "SAME_{side}"{more}>'
        inputs = {"x": x, "w": float32([[[1, 10, 100][:taps]]])}
        model = model_of(f"y = {node}(x, w)", inputs, {}, {"y": 1}, 22)
        case(node, inputs.values(), *ReferenceEvaluator(model).run(None, inputs))
    node = "ConvTranspose<strides = [3], output_shape = [6]>"
    case(node, [x, float32([[[1]]])], float32([[[1, 0, 0, 2, 0, 0]]]))


def large_integers():
    exponents = int64([BEYOND_FLOAT32, BEYOND_FLOAT64, -BEYOND_FLOAT64, BEYOND_FLOAT64 + 1])
    for real in float32, float64:
        case("Pow", [real([-1] * 4), exponents], real([-1, -1, -1, 1]))
    case("Pow", [float32([-1]), int32(BEYOND_FLOAT32)], float32([-1]))
    bases, powers = int64([3, BEYOND_FLOAT64, 5, 10, 2]), [3**39, BEYOND_FLOAT64, 125, 3, 0]
    case("Pow", [bases, float32([39, 1, 3, 0.5, -1])], int64(powers))

    centre = float32([[[[0, 0], [9, 9]]]])
    for whole, large in (int32, BEYOND_FLOAT32), (int64, BEYOND_FLOAT64):
        image = whole([[[[large]]]])
        case('GridSample<mode = "nearest">', [image, centre], whole([[[[large, 0]]]]))
        case("Resize", [image, None, None, [1, 1, 1, 2]], whole([[[[large, large]]]]))
        case('Resize<mode = "linear">', [image, None, None, [1, 1, 1, 1]], image)
        case("Gemm<alpha = 2.0, beta = 3.0>", whole([[[large]], [[1]], [[1]]]), image[0, 0] * 2 + 3)
        case("Shrink<bias = 2.0>", [whole([large, -large, 0])], whole([large - 2, 2 - large, 0]))
        top = np.iinfo(whole).max
        rows = whole([[large, large], [top, top - 1], [-3, 0], [-top - 1, -top - 1]])
        case("ReduceMean<keepdims = 0>", [rows, [1]], whole([large, top - 1, -1, -top - 1]))
    image = int32([[[[BEYOND_FLOAT32]]]])
    case("GridSample", [image, centre], int32([[[[BEYOND_FLOAT32, 0]]]]))
    case("ReduceL2", [image], image)
    case("ReduceLogSumExp", [image], image)

    huge = 3 * 2**62
    case("ReduceMean", [uint64([huge, 2])], uint64([huge // 2 + 1]))
    case("Unique", [uint64([huge, 1, huge])], uint64([1, huge]))
    case('Resize<mode = "linear">', [uint64([huge]), None, None, [2]], uint64([huge, huge]))
    case("Shrink<bias = 2.0, lambd = 1.0>", [uint64([huge + 3, 1])], uint64([huge + 1, 0]))
    case("Gemm<beta = 3.0>", uint64([[[huge]], [[1]], [[1]]]), uint64([[huge + 3]]))


def complex_numbers():
    x = complex64([0.5 + 2j, 0.5 - 1j, 0.25, 0.5 + 2j])
    case("Unique", [x], *np.unique(x, return_index=True))
    line = complex64([4j, 4])
    stretched = complex64([4j, 1 + 3j, 3 + 1j, 4])
    case('Resize<mode = "linear">', [line, None, None, [4]], stretched)
    case("GridSample", [line.reshape(1, 1, 1, 2), float32([[[[0, 0]]]])], complex64([[[[2 + 2j]]]]))


def empty_batches():
    def none(*shape, dtype=float32):
        return np.zeros((0, *shape), dtype)

    images = none(2, 4, 6)
    case("ConvTranspose<strides = [2, 1]>", [images, np.ones((2, 3, 2, 2), float32)], none(3, 8, 7))
    case("SpaceToDepth<blocksize = 2>", [images], none(8, 2, 3))
    case("DynamicQuantizeLinear", [images], none(2, 4, 6, dtype=uint8), float32(1), uint8(0))
    case("RoiAlign", [images, none(4), none(dtype=int64)], none(2, 1, 1))
    case("Reshape", [images, [0, -1]], none(48))
    case("Reshape", [images, [0, 0, -1, 3]], none(2, 8, 3))
    case("Reshape", [images, [-1, 48]], none(48))
    case("Resize", [images, None, None, [0, 2, 3, 3]], none(2, 3, 3))
    case('Pad<mode = "reflect">', [images, [0, 0, 1, 1] * 2], none(2, 6, 8))
    case("Col2Im", [none(4, 4), [3, 3], [2, 2]], none(1, 3, 3))
    case("AffineGrid", [none(2, 3), [0, 1, 4, 5]], none(4, 5, 2))
    case("Gemm", [none(2), float32([[1], [2]]), float32([3])], none(1))
    case("TopK<largest = 0>", [none(3), [2]], none(2), none(2, dtype=int64))
    case("ArgMin<axis = 1>", [none(3)], none(1, dtype=int64))
    case("ReduceMean", [none(3, dtype=int32), [1]], none(1, dtype=int32))
    case("GatherElements<axis = 1>", [none(3), none(2, dtype=int64)], none(2))
    case("GatherND<batch_dims = 1>", [images, none(1, dtype=int64)], none(4, 6))
    case("ScatterElements", [none(3), none(3, dtype=int64), none(3)], none(3))
    case("ScatterND", [none(3), none(1, dtype=int64), none(3)], none(3))
    case("ReverseSequence<batch_axis = 0, time_axis = 1>", [images, none(dtype=int64)], images)
    case('SoftmaxCrossEntropyLoss<reduction = "none">', [none(3), none(dtype=int64)], none())
    case("NonMaxSuppression", [none(5, 4), none(2, 5), [2]], none(3, dtype=int64))
    gates = np.ones((1, 4, 1), float32)
    lengths = none(dtype=int32)
    case("LSTM<layout = 1>", [none(5, 1), gates, gates, None, lengths], none(5, 1, 1), none(1, 1))
    body = "b (float[] s, float[] e) => (float[] t, float[] u) { t = Add(s, e) u = Neg(t) }"
    scan = f"Scan<num_scan_inputs = 1, body = {body}>"
    case(scan, [None, none(2), none(3, 2)], none(2), none(3, 2), opset=8)
    case("ReduceMax", [none(2, dtype=int8), [1]], none(1, dtype=int8))
    case("ReduceMax", [none(2, dtype=int8), [0]], int8([[-128, -128]]))
    case("ReduceMin", [none(2, dtype=int8), [0]], int8([[127, 127]]))


for family in (
    not_a_number,
    masks,
    transposed_padding,
    large_integers,
    complex_numbers,
    empty_batches,
):
    family()

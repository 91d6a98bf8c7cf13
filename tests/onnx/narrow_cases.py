"""Writes quantized and 16-bit models, with the values of ONNX's reference: narrow_cases.py FOLDER.

Each case is named after the kernel that its plan must hold. ONNX Runtime is no judge here, since
its sums of bytes saturate on AVX2.
"""

import itertools

import ml_dtypes
import numpy as np
import onnx
from case_files import model_of, write_case
from onnx.reference import ReferenceEvaluator

random = np.random.default_rng(18)


def levels(dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)


def scales(*shape):
    """Powers of two keep the reference's floats exact, so that ties fall alike."""
    return np.float32(2.0 ** -random.integers(5, 8, shape))


def eighths(*shape):
    return np.float32(random.integers(-24, 24, shape) / 8)


def case(kernel, body, x, **constants):
    model = model_of(body, {"x": x}, constants, {"y": onnx.TensorProto.FLOAT}, 21)
    model.ir_version = 10
    results = ReferenceEvaluator(model).run(None, {"x": x})
    write_case(kernel, model.SerializeToString(), [x], results, 1e-6, 1e-6)


def between_quantizers(kernel, call, x, shape, axis, dtype, requantized):
    """`call` makes `r` from the real values `a` and `w`, and perhaps the bias `b`."""
    body = f"""q = QuantizeLinear(x, xs, xz) a = DequantizeLinear(q, xs, xz)
        w = DequantizeLinear<axis = {axis}>(wq, ws, wz) b = DequantizeLinear<axis = 0>(bq, bs)
        r = {call} """
    body += "p = QuantizeLinear(r, ys, yz) y = DequantizeLinear(p, ys, yz)" * requantized
    body += "y = Relu(r)" * (not requantized)
    count = shape[axis]
    xs, ws = scales(), scales(count)
    weights = {"wq": levels(dtype, *shape), "ws": ws, "wz": levels(dtype, count)}
    bias = {"bq": np.int32(levels(np.int16, count)), "bs": xs * ws}
    ends = {"xs": xs, "xz": levels(dtype), "ys": np.float32(0.5), "yz": levels(dtype)}
    case(kernel, body, x, **weights, **bias, **ends)


def quantize_and_dequantize():
    layers = (
        ("Conv<pads = [1, 0, 1, 2], strides = [2, 1]>(a, w, b)", (2, 5, 6, 7), (19, 5, 3, 3), 0),
        ("Conv<group = 2, dilations = [2]>(a, w)", (1, 12, 9), (10, 6, 3), 0),
        ("Conv<group = 36, pads = [1, 1, 1, 1]>(a, w, b)", (1, 36, 5, 5), (36, 1, 3, 3), 0),
        ("MatMul(a, w)", (2, 7, 33), (33, 21), 1),
        ("Gemm<transB = 1>(a, w, b)", (3, 40), (17, 40), 0),
    )
    for (call, x, shape, axis), requantized in itertools.product(layers, (False, True)):
        kernel = "integer_conv2d" if call.startswith("Conv") else "integer_gemm"
        dtype = np.int8 if requantized == (axis == 0) else np.uint8
        between_quantizers(kernel, call, eighths(*x), shape, axis, dtype, requantized)


def integer_operators():
    start = "q = QuantizeLinear(x, s, z)"
    ends = {"s": np.float32(1 / 64), "z": np.uint8(131)}
    weights = {"w": levels(np.int8, 24, 24), "v": levels(np.int8)}
    twice = (
        "i = MatMulInteger(q, w, z, v) j = MatMulInteger(q, w) k = Add(i, j) y = Cast<to = 1>(k)"
    )
    case("integer_gemm", f"{start} {twice}", eighths(24), **ends, **weights)
    own = "t = Transpose<perm = [0, 2, 1]>(q) i = MatMulInteger(q, t, z, z) y = Cast<to = 1>(i)"
    case("integer_gemm", f"{start} {own}", eighths(3, 5, 20), **ends)
    by_rows = "i = MatMulInteger(q, w, r, v) y = Cast<to = 1>(i)"
    case("gemm", f"{start} {by_rows}", eighths(3, 24), **ends, **weights, r=levels(np.uint8, 3, 1))
    rows = "i = Cast<to = 7>(x) g = Gather(w, i) y = DequantizeLinear(g, s, v)"
    case("dequantize", rows, np.float32([3, 0, -1]), s=scales(), **weights)
    rows = "i = Cast<to = 7>(x) t = DequantizeLinear(w, s, v) y = Gather(t, i)"
    case("dequantize", rows, np.float32([3, 0, -1]), s=scales(), **weights)
    for shape in ((20, 14), (20, 15)):
        table = {"w": levels(ml_dtypes.int4, *shape), "v": levels(ml_dtypes.int4)}
        case("subtract", rows, np.float32([[3, 0], [-1, 7]]), s=scales(), **table)


def narrow_weights():
    x, product = eighths(2, 3, 70), "y = MatMul(x, w)"
    for dtype in (np.int8, ml_dtypes.int4, ml_dtypes.uint4):
        q = levels(dtype, 70, 9)
        blocks = "w = DequantizeLinear<axis = 0, block_size = 32>(q, s, z)"
        case("narrow_gemm", f"{blocks} {product}", x, q=q, s=scales(3, 9), z=levels(dtype, 3, 9))
        case("narrow_gemm", f"w = DequantizeLinear(q, s) {product}", x[0], q=q, s=scales(9))
        by_rows = "w = DequantizeLinear(q, s, z) y = Gemm<transB = 1>(x, w, b)"
        constants = {"q": q.T[:, 1:], "s": scales(), "z": levels(dtype), "b": eighths(9)}
        case("narrow_gemm", by_rows, x[0, :, 1:], **constants)
    for dtype in (np.float16, ml_dtypes.bfloat16):
        h = eighths(70, 9).astype(dtype)
        case("narrow_gemm", f"w = Cast<to = 1>(h) {product}", x, h=h)
        residual = "w = Cast<to = 1>(h) p = Gemm<transB = 1, alpha = 2.0>(x, w) y = Add(x, p)"
        case("narrow_gemm", residual, x[0], h=eighths(70, 70).astype(dtype))
    halves = "a = Cast<to = 10>(x) r = Conv(a, h) y = Cast<to = 1>(r)"
    case("narrow_conv2d", halves, np.sign(eighths(1, 4, 5, 5)), h=np.float16(eighths(8, 4, 3, 3)))


def narrow_filters():
    """A layer for each kernel, with filters that fill no whole number of vectors."""
    layers = (
        ("pads = [1, 0, 1, 2], strides = [2, 1]", (2, 5, 6, 7), (19, 5, 3, 3)),
        ("pads = [1, 1, 1, 1]", (1, 17, 12, 12), (70, 17, 3, 3)),
        ("group = 2, dilations = [2]", (1, 30, 9), (10, 15, 3)),
        ("group = 77, pads = [1, 1, 1, 1]", (1, 77, 8, 7), (77, 1, 3, 3)),
        ("pads = [1, 0, 0, 1, 0, 0]", (1, 5, 3, 4, 4), (9, 5, 3, 1, 3)),
    )
    types = itertools.cycle((np.int8, ml_dtypes.int4, ml_dtypes.uint4, np.uint8))
    for k, (settings, images, shape) in enumerate(layers):
        x, count, conv = eighths(*images), shape[0], f"y = Conv<{settings}>(x, w, b)"
        b = eighths(count)
        # A few zeros are the exceptions of Winograd's form, and many would rule it out.
        h = eighths(*shape) + 1 / 16
        h.flat[::4001] = 0
        half = (np.float16, ml_dtypes.bfloat16)[k % 2]
        case("narrow_conv2d", f"w = Cast<to = 1>(h) {conv}", x, h=h.astype(half), b=b)
        blocks = (count, (shape[1] + 3) // 4, *shape[2:])
        ways = [("axis = 0", (count,)), ("axis = 1", ())]
        ways += [("axis = 1, block_size = 4", blocks)] * (shape[1] > 4)
        for way, each in ways:
            dtype = next(types)
            weights = {"q": levels(dtype, *shape), "s": scales(*each), "z": levels(dtype, *each)}
            case("narrow_conv2d", f"w = DequantizeLinear<{way}>(q, s, z) {conv}", x, **weights, b=b)
    spread = "w = Cast<to = 1>(h) y = ConvTranspose<strides = [2, 2]>(x, w)"
    case("conv2d_input_gradient", spread, eighths(1, 8, 3, 3), h=np.float16(eighths(8, 5, 3, 3)))


for family in (quantize_and_dequantize, integer_operators, narrow_weights, narrow_filters):
    family()

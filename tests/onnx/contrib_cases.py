"""Writes cases of ONNX Runtime's own operators, with its values: contrib_cases.py FOLDER."""

import itertools

import ml_dtypes
import numpy as np
from runtime import case, floats, integers


def own(op, *operands, outputs="y", steps=False, inputs=1, **attributes):
    """The first operands are `inputs`, the others are constants, and None is left out.

    A result in `steps` is quantized, and may round to the neighbouring one.
    """
    names = ["" if value is None else f"v{k}" for k, value in enumerate(operands)]
    constants = {n: value for n, value in zip(names, operands, strict=True) if n}
    given = {n: constants.pop(n) for n in names[:inputs] if n}
    settings = ", ".join(f"{key} = {value!r}" for key, value in attributes.items())
    call = f"com.microsoft.{op}<{settings}>({', '.join(names)})".replace("<>", "").replace("'", '"')
    body = f"q = {call} y = Cast<to = 1>(q)" if steps else f"{outputs} = {call}"
    tolerance = 1 if steps else 1e-4
    case(body, given, constants, outputs.replace(",", " "), atol=tolerance)


def fused():
    x, row = floats(2, 3, 8), floats(8)
    own("Gelu", x)
    own("BiasGelu", x, row)
    own("FastGelu", x)
    own("FastGelu", x, row)
    own("QuickGelu", x)
    own("QuickGelu", x, alpha=1.0)
    conv = (floats(2, 3, 6, 6), floats(4, 3, 3, 3), floats(4))
    own("FusedConv", *conv, activation="Relu", pads=[1, 1, 1, 1])
    own("FusedConv", *conv, floats(2, 4, 4, 4), activation="Clip", activation_params=[0.0, 2.0])
    own("FusedConv", *conv, activation="HardSigmoid", activation_params=[0.3, 0.4])
    gemm = (floats(3, 8), floats(5, 8), floats(5))
    own("FusedGemm", *gemm, transB=1, activation="LeakyRelu", activation_alpha=0.3)
    own("FusedMatMul", x, floats(2, 5, 8), transB=1, alpha=0.5)
    own("FusedMatMul", floats(8, 2, 3), floats(8, 2, 5), transA=1, transBatchA=1, transBatchB=1)
    own("SkipLayerNormalization", x, floats(2, 3, 8), row)
    own("SkipLayerNormalization", x, floats(3, 8), row, floats(8), floats(8), outputs="y, , , z")
    own("SkipSimplifiedLayerNormalization", x, x, row, floats(8), outputs="y, , , z", epsilon=0.1)
    case("y = SimplifiedLayerNormalization<epsilon = 0.1>(x, g)", {"x": x}, {"g": row})
    tokens, kinds = np.int32([[1, 4, 2], [0, 3, 3]]), np.int32([[0, 0, 1], [0, 1, 1]])
    words, places, mask = floats(5, 8), floats(4, 8), np.int32([[1, 1, 1], [1, 1, 0]])
    op, gains = "EmbedLayerNormalization", (row, floats(8))
    own(op, tokens, kinds, words, places, floats(2, 8), *gains, mask, outputs="y, int32, z")
    own(op, tokens, None, words, places, None, *gains, None, kinds, outputs="y, int32")


def attention():
    x, weights, bias = floats(2, 3, 8), floats(8, 24) / 3, floats(24)
    flags = np.int32([[1, 1, 1], [1, 0, 1]])
    masks = (None, np.int32([3, 2]), np.int32([3, 2, 1, 0]), flags, np.int32([np.tri(3)] * 2))
    for mask in masks:
        own("Attention", x, weights, bias, mask, num_heads=2)
    own("Attention", x, weights, bias, flags, None, floats(1, 2, 3, 3), num_heads=2, scale=0.3)
    own("Attention", x, weights, bias, num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    past, longer = floats(2, 2, 2, 2, 4), np.int32([[1, 1, 1, 1, 1], [0, 1, 1, 1, 1]])
    own("Attention", x, weights, bias, longer, past, outputs="y, z", num_heads=2, unidirectional=1)
    a, b, scale = integers(np.uint8, 2, 3, 8), integers(np.uint8, 8, 24), np.float32(0.005)
    zero = np.uint8(128)
    own("QAttention", a, b, bias, scale, scale, flags, zero, zero, num_heads=2)
    op, k, v = "MultiHeadAttention", floats(2, 5, 8), floats(2, 5, 12)
    own(op, x, k, v, floats(28), longer, num_heads=2)
    own(op, x, k, v, None, np.int32([5, 3]), floats(2, 1, 3, 5), num_heads=4)
    own(op, x, floats(2, 2, 5, 4), floats(2, 2, 5, 4), num_heads=2)
    own(op, x, -x, 2 * x, bias, None, None, *past, outputs="y, k, v", num_heads=2, unidirectional=1)


def rotary():
    op, places = "RotaryEmbedding", np.int64([[0, 1, 2], [5, 3, 1]])
    whole, part = floats(2, 6, 4), floats(2, 6, 2)
    for interleaved in (0, 1):
        own(op, floats(2, 3, 16), places, *whole, interleaved=interleaved, inputs=2)
        own(op, floats(2, 2, 3, 8), np.int64([2]), *whole, interleaved=interleaved, inputs=2)
        some = {"interleaved": interleaved, "num_heads": 2, "rotary_embedding_dim": 4}
        own(op, floats(2, 3, 16), places, *part, **some)
        own(op, floats(2, 2, 3, 8), places, *part, **some)


def grouped_attention():
    def step(tokens, past, lengths, *rest, packed=False, total=None, **attributes):
        """`lengths` count each example's earlier and new tokens. `past` is that of the buffers."""
        batch = len(lengths)
        qkv = [floats(batch, tokens, heads * 32) for heads in (4, 2, 2)]
        if packed:
            qkv = [np.concatenate(qkv, -1), None, None]
        cache = [None, None] if past is None else floats(2, batch, 2, past, 32)
        counts = (np.int32(lengths) - 1, np.int32(total or max(lengths)))
        attributes |= {"num_heads": 4, "kv_num_heads": 2, "outputs": "y, k, v", "inputs": 6}
        own("GroupQueryAttention", *qkv, *cache, *counts, *rest, **attributes)

    whole, part = floats(2, 9, 16), floats(2, 9, 8)
    prompts = [(3, None, [3, 3]), (3, 0, [3]), (3, 8, [3, 3])]
    later = [(1, 4, [5]), (3, 4, [7]), (1, 4, [5, 2]), (1, 8, [3, 6]), (2, 8, [5])]
    for k, sizes in enumerate(prompts + later):
        step(*sizes, *whole, do_rotary=1, packed=k % 2 == 0, local_window_size=-1, softcap=0.0)
        step(*sizes, local_window_size=2, scale=0.3, softcap=1.5)
    step(1, 8, [3], total=8)
    step(1, 4, [3], *whole, do_rotary=1, total=5)
    step(2, 4, [4], total=6)
    step(1, 4, [5, 5])
    step(2, 3, [5], *part, do_rotary=1)
    step(2, 3, [5], *part, do_rotary=1, rotary_interleaved=1)
    step(2, 3, [5], *whole, np.int64([[7, 1]]), do_rotary=1)
    step(2, 0, [2, 2], *whole, np.int64([[4, 1], [0, 2]]), do_rotary=1)
    step(2, 3, [5], None, None, None, floats(1, 4, 2, 5))
    step(1, 8, [5, 3], None, None, None, floats(2, 1, 1, 5))


def blockwise_gather():
    op, tokens = "GatherBlockQuantized", np.int64([[4, 0, -1], [2, 2, 1]])
    for bits in (2, 4, 8):
        given = (integers(np.uint8, 5, 6 * bits), tokens, floats(5, 3))
        own(op, *given, bits=bits, block_size=16)
        own(op, *given, integers(np.uint8, 5, -(-3 * bits // 8)), bits=bits, block_size=16)
    for dtype in (ml_dtypes.int4, ml_dtypes.uint4):
        data, zeros = (integers(np.uint8, 5, width).astype(dtype) for width in (40, 3))
        own(op, data, tokens, floats(5, 3), block_size=16, inputs=0)
        own(op, data, tokens, floats(5, 3), zeros, block_size=16, inputs=0)


def quantized():
    def levels(dtype, *shape):
        return integers(dtype, *shape), np.float32(0.02), dtype(101)

    for dtype in (np.uint8, np.int8):
        x, other = levels(dtype, 2, 3, 4, 4), levels(dtype, 2, 3, 4, 4)
        wide, narrow = (np.float32(0.05), dtype(90)), (np.float32(1 / 256), dtype(0))
        own("QLinearAdd", *x, *levels(dtype, 3, 1, 1), *wide, steps=True)
        own("QLinearMul", *x, *other, wide[0], steps=True)
        own("QLinearSigmoid", *x, *narrow, steps=True)
        own("QLinearLeakyRelu", *x, *wide, steps=True, alpha=0.2)
        own("QLinearSoftmax", *x, *narrow, steps=True, axis=1, opset=13)
        own("QLinearAveragePool", *x, *wide, steps=True, kernel_shape=[2, 2], pads=[1, 0, 0, 1])
        own("QLinearGlobalAveragePool", *x, *wide, steps=True, channels_last=0)
        own("QLinearConcat", np.array(wide[0]), wide[1], *x, *other, steps=True, axis=1)
        own("QLinearWhere", x[0] % 2 == 0, *x, *other, *wide, steps=True)
        own("QuantizeLinear", floats(3, 4), *wide, steps=True)
        own("DequantizeLinear", *x)
    tokens = np.int32([[1, 0, 2], [0, 2, 2]])
    tables = [integers(np.uint8, *shape) for shape in ((3, 8), (4, 8), (2, 8), (8,), (8,))]
    factors = (*abs(floats(5)) / 99, *integers(np.uint8, 5))
    given = (tokens, tokens % 2, *tables, np.ones_like(tokens), *factors)
    own("QEmbedLayerNormalization", *given, outputs="y, int32", epsilon=0.01)
    a, b, zeros = levels(np.uint8, 3, 8), integers(np.uint8, 8, 5), integers(np.uint8, 5)
    scales, sums = abs(floats(5)) / 99, np.int32([900, -900, 0, 5, 7000])
    own("QGemm", *a, b, scales, zeros, sums, alpha=0.5)
    own("QGemm", *a, b.T, scales, zeros, sums, np.float32(0.1), np.uint8(99), steps=True, transB=1)
    own("MatMulIntegerToFloat", a[0], b, a[1], scales, a[2], zeros, floats(5))
    own("DynamicQuantizeMatMul", floats(2, 3, 8), b, scales, zeros, floats(5))
    # ONNX Runtime rounds each step's inputs to bytes too, which one step of whole numbers survives.
    step, gates = np.float32([[[0, 255, 3], [7, 1, 90]]]), integers(np.uint8, 2, 3, 8)
    factors = (abs(floats(2, 8)) / 2e4, np.full((2, 8), 120, np.uint8))
    given = (step, gates, gates[:, :2], floats(2, 16), None, None, None, None, *factors, *factors)
    own("DynamicQuantizeLSTM", *given, outputs="y, z", hidden_size=2, direction="bidirectional")
    for bits, depth in itertools.product((2, 4, 8), (32, 40)):
        blocks, size = -(-depth // 16), {"K": depth, "N": 5, "bits": bits, "block_size": 16}
        given = (
            floats(2, 3, depth),
            integers(np.uint8, 5, blocks, 2 * bits),
            floats(5, blocks) / 99,
        )
        own("MatMulNBits", *given, **size)
        packed = integers(np.uint8, 5, -(-blocks * bits // 8))
        own("MatMulNBits", *given, packed, None, floats(5), **size)
        if bits == 4:
            own("MatMulNBits", *given, floats(5, blocks), **size)


for family in (fused, attention, rotary, grouped_attention, blockwise_gather, quantized):
    family()

"""Writes cases whose expected values come from ONNX Runtime: runtime_cases.py FOLDER.

They combine what ONNX's own cases try only one at a time, and run operators on images that an
earlier node has left with their channels last.
"""

import itertools

import numpy as np
from runtime import case, floats, integers


def on_images(body, outputs="y", opset=19, **constants):
    """`body` reads h, of shape (2, 4, 6, 7), which a convolution gave."""
    constants["first"] = floats(4, 3, 1, 1) / 2
    case(f"h = Conv(x, first) {body}", {"x": floats(2, 3, 6, 7)}, constants, outputs, opset)


def images():
    for attributes in (
        "strides = [2, 3], pads = [0, 1, 2, 1]",
        "dilations = [2, 1], pads = [1, 1, 1, 1]",
        'auto_pad = "SAME_LOWER", strides = [2, 2]',
    ):
        for group in (1, 2, 4):
            settings = f"<{attributes}, group = {group}>"
            on_images(f"y = Conv{settings}(h, w, b)", w=floats(8, 4 // group, 3, 2), b=floats(8))
            on_images(f"y = ConvTranspose{settings}(h, w)", w=floats(4, 2, 3, 2))
    for op, ceil in itertools.product(("MaxPool", "AveragePool", "LpPool"), (0, 1)):
        window = f"kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 0], ceil_mode = {ceil}"
        on_images(f"y = {op}<{window}>(h)")
        if op == "AveragePool":
            on_images(f"y = {op}<{window}, count_include_pad = 1>(h)")
    on_images("y, int64 = MaxPool<kernel_shape = [2, 3], strides = [2, 2]>(h)", "y int64")

    for axis in (0, 1, 2, -1):
        for op in ("Softmax", "LogSoftmax", "Hardmax", "Flatten", "LpNormalization"):
            on_images(f"y = {op}<axis = {axis}>(h)")
        on_images(f"y = Softmax<axis = {axis}>(h)", opset=11)
        on_images(f"y = ReduceMean<axes = [{axis}], keepdims = 0>(h)", opset=13)
        on_images(f"int64 = ArgMax<axis = {axis}, keepdims = 0>(h)", "int64")
        on_images(f"y = Concat<axis = {axis}>(c, h)", c=floats(2, 4, 6, 7))
        on_images(f"y, z = Split<axis = {axis}, num_outputs = 2>(h)", "y z")
        on_images(f"y = Gather<axis = {axis}>(h, i)", i=[[1, -1], [0, 0]])
        on_images("y = CumSum<exclusive = 1, reverse = 1>(h, a)", a=axis)
    for shape in ((7,), (4, 1, 1), (2, 1, 6, 1), (3, 1, 1, 1, 1)):
        on_images("y = Sub(c, h)", c=floats(*shape))
    for mode in ("constant", "reflect", "edge"):
        on_images(f'y = Pad<mode = "{mode}">(h, p)', p=[0, 0, 1, 2, 0, 1, 3, 0])
    on_images("y = Slice(h, s, e, a, t)", s=[-1, 1], e=[-9, 4], a=[3, 1], t=[-2, 2])
    on_images("t = Transpose<perm = [2, 0, 3, 1]>(h) y = Reshape(t, s)", s=[0, -1, 2])
    for shape in ([2, 4, 42], [8, 6, 7], [1, 2, 2, 2, 1, 6, 7, 1], [2, 24, 7], [4, 2, 3, 14], [-1]):
        on_images("r = Reshape(h, s) y = Softmax<axis = 0>(r)", s=shape)
    on_images("u = Unsqueeze(h, a) y = Squeeze(u, b)", a=[0, 3, -1], b=[0])
    on_images("m = GlobalMaxPool(h) s = ReduceSum(m) y = Squeeze(s)")
    on_images("y = InstanceNormalization(h, g, b)", g=floats(4), b=floats(4))
    on_images("y = LayerNormalization<axis = 2>(h, g, b)", g=floats(6, 7), b=floats(6, 7))
    statistics = {"g": floats(4), "b": floats(4), "m": floats(4), "v": abs(floats(4)) + 1}
    on_images("y = BatchNormalization(h, g, b, m, v)", **statistics)
    on_images("r = Relu(h) y = BatchNormalization(r, g, b, m, v)", **statistics)
    on_images("y = DepthToSpace<blocksize = 2>(h)")
    on_images("y = LRN<size = 3>(h)")
    on_images("y = GlobalMaxPool(h)")


def sampling():
    for mode, coordinates in itertools.product(
        ("nearest", "linear", "cubic"),
        ("half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"),
    ):
        resize = f'y = Resize<mode = "{mode}", coordinate_transformation_mode = "{coordinates}">'
        on_images(f"{resize}(h, , s)", s=np.float32([1, 1, 0.7, 2.5]))
        on_images(f"{resize}(h, , , s)", s=[2, 4, 13, 3])
    on_images('y = Resize<mode = "linear", antialias = 1>(h, , , s)', s=[2, 4, 2, 3])
    case('y = Resize<mode = "cubic">(x, , , s)', {"x": floats(1, 9, 3, 4)}, {"s": [1, 9, 5, 6]})
    for mode, scale in itertools.product(("nearest", "linear"), (0.6, 3)):
        on_images(
            f'y = Resize<mode = "{mode}">(h, s)', opset=10, s=np.float32([1, 1, scale, scale])
        )
    for mode, padding, aligns in itertools.product(
        ("linear", "nearest"), ("zeros", "border", "reflection"), (0, 1)
    ):
        settings = f'mode = "{mode}", padding_mode = "{padding}", align_corners = {aligns}'
        on_images(f"y = GridSample<{settings}>(h, g)", opset=20, g=2 * floats(2, 3, 5, 2))
    regions = np.float32([[0, 0, 13, 11], [3.5, 2, 4, 9], [-4, 5, 20, 20]])
    for ratio in (0, 2):
        settings = f"output_height = 2, output_width = 3, sampling_ratio = {ratio}"
        on_images(f"y = RoiAlign<{settings}, spatial_scale = 0.5>(h, r, i)", r=regions, i=[1, 0, 1])


def recurrent():
    for (op, gates, extra), direction in itertools.product(
        (
            ("RNN", 1, ""),
            ("GRU", 3, ""),
            ("GRU", 3, ", linear_before_reset = 1"),
            ("LSTM", 4, ""),
            ("LSTM", 4, ", input_forget = 1, clip = 0.7"),
        ),
        ("forward", "reverse", "bidirectional"),
    ):
        count = 2 if direction == "bidirectional" else 1
        inputs = {"x": floats(5, 3, 2), "w": floats(count, gates * 4, 2)}
        inputs |= {"r": floats(count, gates * 4, 4) / 2, "b": floats(count, gates * 8)}
        inputs |= {"n": np.int32([5, 2, 3]), "h": floats(count, 3, 4)}
        outputs = "y last"
        if op == "LSTM":
            inputs |= {"c": floats(count, 3, 4), "p": floats(count, 12)}
            outputs += " cell"
        node = f'{op}<hidden_size = 4, direction = "{direction}"{extra}>({", ".join(inputs)})'
        case(f"{outputs.replace(' ', ', ')} = {node}", inputs, outputs=outputs)
    settings = """hidden_size = 4, activations = ["HardSigmoid", "Tanh", "LeakyRelu"],
        activation_alpha = [0.3, 0.1], activation_beta = [0.4]"""
    weights = {"w": floats(1, 16, 2), "r": floats(1, 16, 4)}
    case(f"y = LSTM<{settings}>(x, w, r)", {"x": floats(5, 3, 2)}, weights)


def control_flow():
    step = "b (int64 i, bool go, float[] s) => (bool on, float[] t, float[] each)"
    for count in (1, 6):
        inputs = {"x": floats(6, 30), "n": np.array(count)}
        body = "on = Identity(go) r = Gather(x, i) t = Add(s, r) each = Mul(t, r)"
        case(f"y, z = Loop<body = {step} {{{body}}}>(n, yes, x)", inputs, {"yes": True}, "y z")
        body = "on = Identity(go) t = Concat<axis = 0>(s, x) each = ReduceSum(t)"
        case(f"y, z = Loop<body = {step} {{{body}}}>(n, yes, x)", inputs, {"yes": True}, "y z")
    body = "t = Add(s, s) each = ReduceMax<keepdims = 0>(t) on = Less(each, limit)"
    constants = {"yes": True, "limit": np.float32(100)}
    case(f"y, z = Loop<body = {step} {{{body}}}>(, yes, x)", {"x": floats(99)}, constants, "y z")

    step = "b (float[] s, float[] e) => (float[] t, float[] each)"
    settings = """num_scan_inputs = 1, scan_input_axes = [2], scan_input_directions = [1],
        scan_output_axes = [-1], scan_output_directions = [1]"""
    choice = """m = ReduceSum<keepdims = 0>(e) c = Less(m, zero) t = If<
        then_branch = p () => (float[] u) { u = Add(s, e) },
        else_branch = q () => (float[] v) { v = Mul(s, e) }>(c)"""
    for body in ("t = Add(s, e)", choice):
        scan = f"Scan<{settings}, body = {step} {{{body} each = Tanh(t)}}>"
        on_images(f"y, z = {scan}(s0, h)", "y z", s0=floats(2, 4, 7), zero=np.float32(0))
    on_images("p = Greater(h, c) i = NonZero(p) t = Transpose(i) y = GatherND(h, t)", c=floats(7))


def quantized():
    inputs = {"a": integers(np.uint8, 2, 3, 600), "az": integers(np.uint8)}
    weights = {"b": integers(np.uint8, 600, 5), "bz": integers(np.uint8, 5)}
    case("int32 = MatMulInteger(a, b, az, bz)", inputs, weights, "int32")
    weights = {"q": integers(np.int8, 5, 4, 2, 2), "s": abs(floats(5)) / 99, "z": np.int8([0] * 5)}
    on_images("w = DequantizeLinear<axis = 0>(q, s, z) y = Conv(h, w)", **weights)
    on_images("int8 = QuantizeLinear(h, s, z)", "int8", s=floats(4) / 9, z=integers(np.int8, 4))


def signals():
    for parts, inverse, length in itertools.product((1, 2), (0, 1), (5, 16)):
        given = {"x": floats(2, 7, 3, parts)}
        case(f"y = DFT<inverse = {inverse}>(x, n)", given, {"n": length})
        case(f"y = DFT<inverse = {inverse}>(x, n, a)", given, {"n": length, "a": -2}, opset=20)
    case("y = DFT<onesided = 1>(x)", {"x": floats(2, 9, 1)})
    for shape, half in (((2, 50, 1), 1), ((2, 50), 1), ((2, 50, 1), 0), ((1, 50, 2), 0)):
        case(f"y = STFT<onesided = {half}>(x, s, , n)", {"x": floats(*shape)}, {"s": 7, "n": 16})
    # Where the length is no power of two, ONNX Runtime leaves 2e-5 in the place of exact zeros.
    case("y = STFT(x, s, w)", {"x": floats(2, 50)}, {"s": 5, "w": floats(20)}, atol=1e-4)
    for bins, length in ((80, 400), (10, 511)):
        edges = {"b": bins, "r": 16000, "low": np.float32(20), "high": np.float32(7600)}
        case("y = MelWeightMatrix(b, n, r, low, high)", {"n": np.array(length)}, edges)
    case("y = Det(x)", {"x": floats(2, 3, 5, 5)})


def spelled_out():
    constants = {name: np.float32(value) for name, value in {"one": 1, "two": 2}.items()}
    constants |= {"half": np.float32(0.5), "root": np.float32(2**0.5), "e": np.float32(1e-3)}
    gate = "d = Div(h, root) f = Erf(d) a = Add(f, one)"
    on_images(f"{gate} m = Mul(h, a) y = Mul(m, half)", **constants)
    on_images(f"{gate} m = Mul(h, a) y = Mul(m, two)", **constants)
    branches = """then_branch = p () => (float[] u) { u = Mul(m, half) },
        else_branch = q () => (float[] v) { v = Neg(m) }"""
    on_images(f"{gate} m = Mul(h, a) y = If<{branches}>(yes)", yes=True, **constants)
    for axis, gain in ((-1, (7,)), (1, (4, 1, 1)), (-1, (6, 1))):
        mean = f"ReduceMean<axes = [{axis}]>"
        body = f"""m = {mean}(h) c = Sub(h, m) p = Pow(c, two) v = {mean}(p) s = Add(v, e)
            r = Sqrt(s) n = Div(c, r) t = Mul(n, g) y = Add(t, b)"""
        on_images(body, opset=13, g=floats(*gain), b=floats(*gain), **constants)
    on_images("p = Exp(h) s = ReduceSum<axes = [1]>(p) l = Log(s) y = Sub(h, l)", opset=11)


def attention():
    """Long enough to run in tiles, or by rows."""
    for tokens, shared in itertools.product((1, 40), (1, 2, 4)):
        heads = {"q": floats(2, 4, tokens, 8), "k": floats(2, shared, 70, 8)}
        heads["v"] = floats(2, shared, 70, 6)
        for settings in ("is_causal = 1", "softcap = 1.5"):
            case(f"y = Attention<{settings}>(q, k, v)", heads, {}, "y", 23)
        for mask in (floats(2, 4, tokens, 70), floats(2, 1, tokens, 70) > 0, floats(tokens, 70)):
            case("y = Attention(q, k, v, m)", {**heads, "m": mask}, {}, "y", 23)


for family in (
    images,
    sampling,
    recurrent,
    control_flow,
    quantized,
    signals,
    spelled_out,
    attention,
):
    family()

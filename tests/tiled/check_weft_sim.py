"""Runs the program WEFT_SIM in the working directory, and under WEFT_MPIRUN if that is set."""

import csv
import json
import os
import pathlib
import shlex
import subprocess
import unittest

import numpy as np
import onnx
import onnx.parser
import onnx.reference

SIM = os.environ["WEFT_SIM"]
MPIRUN = shlex.split(os.environ.get("WEFT_MPIRUN", ""))
RANDOM = np.random.default_rng(1)


def save_model(path, graph, output_name=None, opset=17, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> main {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in weights.items())
    if output_name:
        model.graph.output[0].name = model.graph.node[-1].output[0] = output_name
    onnx.save(model, path)


def noise(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def run(arguments, launcher=()):
    command = [*launcher, SIM, *shlex.split(arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


X, W, B = noise(5, 70), noise(70, 33), noise(33)
np.save("x.npy", X)
save_model(
    "dense.onnx",
    "(float[batch, 70] x) => (float[batch, 33] y) { p = MatMul(x, w) s = Add(p, b) y = Relu(s) }",
    w=W,
    b=B,
)
save_model(
    "product.onnx",
    "(float[1024, 1024] a, float[1024, 1024] b) => (float[1024, 1024] c) { c = MatMul(a, b) }",
)


class WeftSim(unittest.TestCase):
    def results(self, arguments, launcher=()):
        done = run(arguments + " --json results.json", launcher)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        self.printed = done.stdout
        return json.loads(pathlib.Path("results.json").read_text())

    def refuses(self, arguments, *pieces):
        done = run(arguments)
        self.assertEqual((done.returncode, done.stdout), (1, ""), arguments)
        self.assertRegex(done.stderr, r"\Aweft-sim: [^\n]+\n\Z")
        for piece in pieces:
            self.assertIn(piece, done.stderr)

    def test_values_on_every_preset(self):
        for chip in ("quad", "wormhole", "gc200-like", "epiphany-like"):
            results = self.results(f"dense.onnx --chip {chip} --input x=x.npy --output {chip}")
            np.testing.assert_allclose(
                np.load(f"{chip}/y.npy"), np.maximum(X @ W + B, 0), atol=1e-4
            )
            self.assertIn(str(results["cycles"]), self.printed)
            self.assertGreaterEqual(results["cycles"], results["lower_bound_cycles"])
            self.assertAlmostEqual(
                results["seconds"] * results["chip"]["clock_hz"], results["cycles"], places=3
            )
            timed = self.results(f"dense.onnx --chip {chip} --timing-only --extent batch=5")
            self.assertEqual(timed["cycles"], results["cycles"])

    def test_built_in_model_and_reports(self):
        self.results("--output built_in --report r.html --trace t.json --graph g.dot")
        self.assertIn("as on the CPU", self.printed)
        np.testing.assert_allclose(np.load("built_in/probabilities.npy").sum(1), 1, atol=1e-5)
        self.assertTrue(pathlib.Path("r.html").read_text().startswith("<!DOCTYPE html>"))
        self.assertTrue(json.loads(pathlib.Path("t.json").read_text())["traceEvents"])
        self.assertTrue(pathlib.Path("g.dot").read_text().startswith("digraph"))
        self.assertIn("--element-bytes", run("--help").stdout)

    def test_reports_to_standard_output_are_appended(self):
        log = pathlib.Path("log")
        log.write_text("earlier\n")
        with log.open("a") as output:
            reports = ["--json", "/dev/stdout", "--graph", "/dev/fd/1"]
            subprocess.run([SIM, *reports], stdout=output, timeout=120, check=True)
        self.assertRegex(log.read_text(), r'(?s)\Aearlier\n\{.*"cycles".*digraph.*lower bound')

    def test_timing_needs_no_inputs(self):
        self.assertEqual(self.results("product.onnx --timing-only")["lower_bound_cycles"], 8388608)
        narrow = self.results("product.onnx --chip wormhole --element-bytes 2")
        self.assertEqual(narrow["lower_bound"]["compute"], 2 * 1024**3 // (64 * 1024))
        self.assertEqual(narrow["dram_write_bytes"], 2 * 1024**2)
        half = "bfloat16[1024, 1024]"
        save_model("half.onnx", f"({half} a, {half} b) => ({half} c) {{ c = MatMul(a, b) }}")
        self.assertEqual(self.results("half.onnx --chip wormhole --element-bytes 2"), narrow)

    def values_and_results(self, path, x, arguments=""):
        """Checks the output y against ONNX's reference."""
        np.save("given.npy", x)
        results = self.results(f"{path} --input x=given.npy --output got {arguments}")
        expected = onnx.reference.ReferenceEvaluator(path).run(None, {"x": x})[0]
        tolerance = (4e-3 if x.dtype == np.float16 else 1e-5) * np.abs(expected).max()
        np.testing.assert_allclose(np.load("got/y.npy"), expected, atol=tolerance)
        return results

    def test_half_floats_need_no_flag(self):
        half = "float16[1024, 1024]"
        save_model("half.onnx", f"({half} a, {half} b) => ({half} c) {{ c = MatMul(a, b) }}")
        self.assertEqual(
            self.results("half.onnx --chip wormhole --timing-only")["cycles"],
            self.results("product.onnx --chip wormhole --element-bytes 2")["cycles"],
        )
        save_model(
            "halves.onnx",
            "(float16[5, 70] x) => (float16[5, 33] y) "
            "{ p = MatMul(x, w) s = Add(p, b) y = Softmax(s) }",
            w=(W / 8).astype(np.float16),
            b=B.astype(np.float16),
        )
        results = self.values_and_results("halves.onnx", X.astype(np.float16))
        tensors = [t for layer in results["layers"] for t in (*layer["operands"], layer["result"])]
        self.assertEqual({tensor["element_bytes"] for tensor in tensors}, {2})

    def test_outputs_have_their_declared_width(self):
        for half in ("float16", "bfloat16"):
            inputs = f"({half}[32, 32] x)"
            widened = "(float[32, 32] y) { p = MatMul(x, x) y = Cast<to = 1>(p) }"
            for rest, width in ((widened, 4), (f"({half}[32, 32] y) {{ y = MatMul(x, x) }}", 2)):
                save_model("out.onnx", f"{inputs} => {rest}")
                results = self.results("out.onnx --timing-only")
                self.assertEqual(results["dram_write_bytes"], 32 * 32 * width)

    def test_quantized_weights_move_at_their_own_width(self):
        levels = RANDOM.integers(-8, 8, (256, 512), np.int8)
        nibbles = (levels.ravel()[::2] & 15) | (levels.ravel()[1::2] << 4)
        int4 = onnx.helper.make_tensor(
            "w", onnx.TensorProto.INT4, levels.shape, nibbles.tobytes(), True
        )
        unit, zero = np.array(0.05, np.float32), np.array(3, np.int8)
        # The nodes, the weights, and the bytes of one weight.
        cases = {
            "dynamic": (
                "q, s, z = DynamicQuantizeLinear(x) p = MatMulInteger(q, w, z, zero) "
                "f = Cast<to = 1>(p) k = Mul(s, unit) y = Mul(f, k)",
                {"w": levels},
                1,
            ),
            "qdq": (
                "q = QuantizeLinear(x, unit, zero) a = DequantizeLinear(q, unit, zero) "
                "b = DequantizeLinear(w, unit, zero) y = MatMul(a, b)",
                {"w": levels},
                1,
            ),
            "blocks": (
                "b = DequantizeLinear<axis = 0, block_size = 128>(w, scales) y = MatMul(x, b)",
                {"w": onnx.numpy_helper.to_array(int4), "scales": np.abs(noise(2, 512))},
                0.5 + 4 / 128,
            ),
        }
        for name, (nodes, weights, width) in cases.items():
            with self.subTest(name):
                graph = f"(float[1, 256] x) => (float[1, 512] y) {{ {nodes} }}"
                save_model("narrow.onnx", graph, opset=21, unit=unit, zero=zero, **weights)
                results = self.values_and_results("narrow.onnx", noise(1, 256), "--chip wormhole")
                self.assertAlmostEqual(results["dram_read_bytes"] / levels.size, width, delta=0.03)

    def test_a_token_is_scattered_into_the_cache_in_place(self):
        for name, dtype in (("float", np.float32), ("float16", np.float16)):
            cache = f"{name}[1, 8, 2048, 64]"
            save_model(
                "cache.onnx",
                f"({cache} x, {name}[1, 8, 1, 64] u, int64[1] i) => ({cache} y) "
                "{ y = TensorScatter(x, u, i) }",
                opset=24,
            )
            old, token = noise(1, 8, 2048, 64).astype(dtype), noise(1, 8, 1, 64).astype(dtype)
            for key, value in {"x": old, "u": token, "i": np.array([77])}.items():
                np.save(f"cache_{key}.npy", value)
            given = " ".join(f"--input {key}=cache_{key}.npy" for key in "xui")
            launcher = [*MPIRUN, "-n", "2"] if MPIRUN and name == "float" else []
            results = self.results(f"cache.onnx --chip wormhole {given} --output new", launcher)
            self.assertEqual(results["dram_write_bytes"], token.nbytes)
            self.assertLess(results["dram_read_bytes"], 2 * token.nbytes)
            old[:, :, 77:78] = token
            np.testing.assert_array_equal(np.load("new/y.npy"), old)

    def test_a_long_lstm_on_many_cores(self):
        save_model(
            "lstm.onnx",
            "(float[1000, 1, 32] x) => (float[1000, 1, 1, 64] y) "
            "{ y = LSTM<hidden_size = 64>(x, w, r) }",
            w=noise(1, 256, 32),
            r=noise(1, 256, 64),
        )
        results = self.results("lstm.onnx --chip gc200-like --timing-only")
        self.assertAlmostEqual(results["flops"] / (1000 * 2 * 256 * (32 + 64)), 1, delta=0.05)
        self.assertEqual(results["limit"], "sync")

    def test_the_weights_of_two_lstm_layers_are_read_once(self):
        weights = {"w": noise(1, 2048, 256), **{k: noise(1, 2048, 512) for k in ("r", "v", "s")}}
        save_model(
            "lstms.onnx",
            "(float[100, 1, 256] x) => (float[100, 1, 1, 512] y) { a = LSTM<hidden_size = 512>"
            "(x, w, r) b = Squeeze(a, axis) y = LSTM<hidden_size = 512>(b, v, s) }",
            axis=np.array([1]),
            **weights,
        )
        results = self.results("lstms.onnx --timing-only --set grid=4x4 --set sram_bytes=2097152")
        self.assertLess(results["dram_read_bytes"], 1.05 * sum(w.nbytes for w in weights.values()))

    def test_timing_needs_no_external_weights(self):
        model = onnx.load("dense.onnx")
        onnx.save(model, "apart.onnx", save_as_external_data=True, location="apart.bin")
        present = self.results("apart.onnx --timing-only --extent batch=5")
        pathlib.Path("apart.bin").unlink()
        self.assertEqual(self.results("apart.onnx --timing-only --extent batch=5"), present)
        self.results("apart.onnx --element-bytes 2 --extent batch=5")
        self.refuses("apart.onnx --input x=x.npy", "apart.bin")
        self.refuses("apart.onnx --input x=x.npy --element-bytes 4", "apart.bin")

    def test_no_shape_follows_from_absent_weights(self):
        some = np.arange(64) % 3 == 0
        # The operator that needs the weights, the nodes, and the weights.
        cases = (
            ("NonZero", "i = NonZero(w) y = Gather(x, i)", some.astype("f")),
            ("NonZero", "i = NonZero(w) y = Gather(x, i)", some.astype("i1").reshape(8, 8)),
            ("Compress", "y = Compress<axis = 0>(x, w)", some),
            ("Compress", "n = Neg(w) c = Less(n, w) y = Compress(x, c)", some.astype("f2")),
            ("Resize", "y = Resize(x, , w)", np.array([2], "f")),
            ("Tile", "n = ReduceMax(w) y = Tile(x, n)", np.arange(64) % 3),
        )
        for operator, nodes, weights in cases:
            with self.subTest(nodes):
                save_model("some.onnx", f"(float[64] x) => (float[] y) {{ {nodes} }}", w=weights)
                apart = {"save_as_external_data": True, "location": "w.bin", "size_threshold": 0}
                onnx.save(onnx.load("some.onnx"), "some.onnx", **apart)
                self.results("some.onnx --timing-only")
                pathlib.Path("w.bin").unlink()
                self.refuses("some.onnx --timing-only", operator, "values of weights", "w.bin")

    def test_an_absent_mask_hides_no_keys(self):
        graph = (
            "(float[64, 8] x) => (float[64, 8] y) { t = Transpose(x) s = MatMul(x, t) "
            "h = Where(m, s, low) p = Softmax(h) y = MatMul(p, x) }"
        )
        save_model("mask.onnx", graph, m=np.ones((64, 64), bool), low=np.array(-np.inf, "f"))
        onnx.save(onnx.load("mask.onnx"), "mask.onnx", save_as_external_data=True, location="m.bin")
        present = self.results("mask.onnx --timing-only")
        pathlib.Path("m.bin").unlink()
        self.assertEqual(self.results("mask.onnx --timing-only"), present)

    def test_absent_weights_take_no_memory(self):
        kinds = onnx.TensorProto
        cases = (
            ("(float[1, 32768] x) => (float[1, n] y) { y = MatMul(x, w) }", kinds.FLOAT, 4),
            ("(float16[1, 32768] x) => (float16[1, n] y) { y = MatMul(x, w) }", kinds.FLOAT16, 2),
            ("(int8[1, 32768] x) => (int32[1, n] y) { y = MatMulInteger(x, w) }", kinds.INT8, 1),
            ("(float[1, 32768, 1] x) => (float[1, n, 1] y) { y = Conv(x, w) }", kinds.FLOAT, 4),
            ("(int32[1, 32768] x) => (int32[1, n] y) { y = MatMul(x, w) }", kinds.INT32, 4),
        )
        for graph, kind, width in cases:
            save_model("huge.onnx", graph)
            model = onnx.load("huge.onnx")
            dims = [32768, 32768] + [1] * ("Conv" in graph)
            weights = model.graph.initializer.add(name="w", data_type=kind, dims=dims)
            weights.data_location = kinds.EXTERNAL
            weights.external_data.add(key="location", value="huge.bin")
            pathlib.Path("huge.onnx").write_bytes(model.SerializeToString())
            command = [SIM, "huge.onnx", "--chip", "wormhole", "--timing-only", "--json", "h.json"]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            self.assertEqual(status, 0)
            self.assertLess(usage.ru_maxrss * 1024, 2**30 * 0.75)
            read = json.loads(pathlib.Path("h.json").read_text())["dram_read_bytes"]
            self.assertAlmostEqual(read / 2**30, width, delta=0.01)

    def test_arithmetic_on_widened_bytes_is_as_wide_as_declared(self):
        for name, kind, width in (("float", 1, 4), ("double", 11, 8)):
            save_model(
                "wide.onnx",
                f"(int8[4, 64] x) => ({name}[4, 64] y) {{ a = Cast<to = {kind}>(x) b = Sub(a, k) "
                f"c = Cast<to = {kind}>(w) d = Sub(c, k) y = MatMul(b, d) }}",
                w=RANDOM.integers(-8, 8, (64, 64), np.int8),
                k=np.array(0.3, f"f{width}"),
            )
            operands = self.results("wide.onnx --timing-only")["layers"][-1]["operands"]
            self.assertEqual([tensor["element_bytes"] for tensor in operands], [width, width])

    def test_the_steady_state_is_reported(self):
        model = "dense.onnx --extent batch=5"
        results = self.results(model + " --timing-only")
        steady = results["steady"]
        self.assertEqual(steady["dram_read_bytes"], X.nbytes)
        self.assertLess(steady["cycles"], results["cycles"])
        self.assertIn(f"steady state  {steady['cycles']} ", self.printed)
        (row,) = csv.DictReader(run(model + " --sweep sync_cycles=20").stdout.splitlines())
        self.assertEqual(int(row["steady_cycles"]), steady["cycles"])

    def test_causal_attention_skips_hidden_keys(self):
        flops = []
        for is_causal in (0, 1):
            save_model(
                "attention.onnx",
                "(float[1, 2, 256, 8] x) => (float[1, 2, 256, 8] y) "
                f"{{ y = Attention<is_causal = {is_causal}>(x, x, x) }}",
                opset=23,
            )
            flops.append(self.values_and_results("attention.onnx", noise(1, 2, 256, 8))["flops"])
        self.assertLess(flops[1], 0.65 * flops[0])

    def test_layers_name_their_nodes(self):
        model = onnx.load("dense.onnx")
        names = ["=1+1", 'a,"b"', "</script>"]
        for node, name in zip(model.graph.node, names, strict=True):
            node.name = name
        onnx.save(model, "nodes.onnx")
        (layer,) = self.results("nodes.onnx --timing-only --extent batch=5 --csv l.csv")["layers"]
        self.assertEqual(layer["nodes"], names)
        self.assertEqual(
            [tensor["shape"] for tensor in layer["operands"]], [[5, 70], [70, 33], [33]]
        )
        self.assertEqual(layer["flops"], 2 * 5 * 70 * 33 + 2 * 5 * 33)
        self.assertIn("limited by    " + layer["limit"], self.printed)
        (row,) = csv.DictReader(pathlib.Path("l.csv").read_text().splitlines())
        self.assertEqual(row["nodes"], "'" + " ".join(names))

    def test_a_ninth_column_of_cores_does_no_harm(self):
        chip = "--chip wormhole --element-bytes 2 --set grid="
        eight, nine = (self.results(chip + grid)["cycles"] for grid in ("8x8", "8x9"))
        self.assertLessEqual(nine, 1.02 * eight)

    def test_more_sram_does_no_harm(self):
        done = run("--chip wormhole --element-bytes 2 --sweep sram_bytes=65536,262144")
        less, more = (int(row["cycles"]) for row in csv.DictReader(done.stdout.splitlines()))
        self.assertLessEqual(more, 1.02 * less)

    def test_a_second_port_in_each_row_relieves_the_links(self):
        chip = "--chip wormhole --set link_bytes_per_cycle=16 --set flops_per_cycle_16bit=4096"
        done = run(f"product.onnx {chip} --element-bytes 2 --sweep dram_ports=12,16")
        fewer, more = (int(row["cycles"]) for row in csv.DictReader(done.stdout.splitlines()))
        self.assertLessEqual(more, 1.02 * fewer)

    def test_sweeps(self):
        model = "dense.onnx --extent batch=5 --chip wormhole --set sync_cycles=7"
        sweep = model + " --sweep sram_bytes=8,4096,65536 --sweep grid=1x2,[2,2]"
        done = run(sweep + " --jobs 3 --report sweep.html")
        self.assertEqual(done.returncode, 0)
        self.assertEqual(done.stderr.count(" of 6: sram_bytes="), 6)
        rows = list(csv.DictReader(done.stdout.splitlines()))
        self.assertEqual([row["grid"] for row in rows], ["1x2", "[2,2]"] * 3)
        self.assertEqual(["shortfall" in row["failure"] for row in rows], [True] * 2 + [False] * 4)
        alone = self.results(model + " --timing-only --set sram_bytes=4096 --set grid=2x2")
        self.assertEqual(alone["chip"]["sync_cycles"], 7)
        self.assertEqual(
            (int(rows[3]["cycles"]), float(rows[3]["joules"])), (alone["cycles"], alone["joules"])
        )
        self.assertTrue(pathlib.Path("sweep.html").read_text().startswith("<!DOCTYPE html>"))
        if MPIRUN:
            self.assertEqual(run(sweep + " --csv ranks.csv", [*MPIRUN, "-n", "3"]).returncode, 0)
            self.assertEqual(pathlib.Path("ranks.csv").read_text(), done.stdout)

        done = run(model + " --sweep sram_bytes=4,8")
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertIn("weft-sim: no point has a result: out of SRAM", done.stderr)
        self.refuses("--set sram_bytes", "FIELD=VALUE")
        self.refuses("--sweep sram_bytes=4096,,8192", "sram_bytes must be a whole number")
        self.refuses("--sweep grid=1x1 --sweep grid=2x2", "swept twice")
        self.refuses("--sweep grid=1x1 --json r.json", "--json")
        self.refuses("--sweep grid=1x1 --jobs 0", "--jobs")
        for option in ("--csv", "--report"):  # Before any point is timed.
            self.refuses(f"--sweep grid=1x1 {option} absent/file", option, "absent/file")

    def test_chip_files(self):
        pathlib.Path("small.json").write_text('{"grid": [4, 4], "sram_bytes": 65536}')
        results = self.results("product.onnx --timing-only --chip small.json")
        self.assertEqual(len(results["cores"]), 16)
        self.assertLessEqual(results["peak_sram_bytes"], 65536)
        preset = self.results("--timing-only --chip epiphany-like")
        pathlib.Path("copy").write_text(json.dumps(preset["chip"]))
        self.assertEqual(self.results("--timing-only --chip copy"), preset)

    def test_an_input_that_is_a_shape(self):
        save_model(
            "shape.onnx", "(float[5, 70] x, int64[2] s) => (float[m, n] y) { y = Reshape(x, s) }"
        )
        np.save("s.npy", np.array([35, -1]))
        self.results("shape.onnx --input x=x.npy --input s=s.npy --output shaped")
        np.testing.assert_array_equal(np.load("shaped/y.npy"), X.reshape(35, 10))
        self.refuses("shape.onnx --timing-only", "Reshape", "--input s=")

    def test_names_stay_text(self):
        save_model("named.onnx", "(float[5, 70] x) => (float[5, 70] y) { y = Neg(x) }", "../<b>\n")
        self.results("named.onnx --input x=x.npy --output named --report named.html")
        np.testing.assert_array_equal(np.load("named/..%2F<b>%0A.npy"), -X)
        self.assertIn("../<b> : float32 (5, 70)\n", self.printed)

    def test_models_that_cannot_run(self):
        save_model("odd.onnx", "(float[2] x) => (float[2] y) { y = Frobnicate(x) }")
        self.refuses("odd.onnx --timing-only", "Frobnicate")
        self.refuses("dense.onnx --timing-only", "symbolic extent 'batch'", "'x'")
        save_model("vague.onnx", "(float[2, ?] x) => (float[2, ?] y) { y = Neg(x) }")
        self.refuses("vague.onnx --timing-only", "unknown extent on axis 1", "'x'")
        self.refuses("absent.onnx", "absent.onnx")
        self.refuses("x.npy", "x.npy")
        pathlib.Path("tiny.json").write_text('{"sram_bytes": 8}')
        self.refuses("product.onnx --timing-only --chip tiny.json", "core 0", "shortfall")

    def test_wrong_arguments(self):
        pathlib.Path("typo.json").write_text('{"sram_byte": 1}')
        self.refuses("--chip typo.json", "typo.json", "'sram_byte'")
        self.refuses("--chip octo", "octo", "wormhole")
        self.refuses("--frobnicate", "--frobnicate")
        self.refuses("--element-bytes 3", "--element-bytes")
        self.refuses("--input x=x.npy", "--input", "model")
        self.refuses("--timing-only --output out", "--output")
        self.refuses("--element-bytes 2 --output out", "--output")
        self.refuses("--timing-only --json absent/r.json", "absent/r.json")
        self.refuses("product.onnx", "'a' is missing", "--timing-only")
        self.refuses("product.onnx --timing-only --input a=x.npy", "'a'", "(5, 70)")
        self.refuses("dense.onnx --input z=x.npy", "no input 'z'")
        self.refuses("dense.onnx --timing-only --extent batch=-1", "batch=-1")
        self.refuses("dense.onnx --timing-only --extent bach=1", "'bach'")
        self.refuses("dense.onnx --input x=x.npy --extent batch=2", "both 2 and 5")

    @unittest.skipUnless(MPIRUN, "weft-sim is built without MPI")
    def test_ranks(self):
        arguments = "dense.onnx --chip epiphany-like --input x=x.npy --output "
        alone = self.results(arguments + "alone"), self.printed
        shared = self.results(arguments + "shared", [*MPIRUN, "-n", "3"]), self.printed
        self.assertEqual(shared, alone)
        self.assertEqual(np.load("shared/y.npy").tobytes(), np.load("alone/y.npy").tobytes())

        done = run("absent.onnx", [*MPIRUN, "-n", "1", SIM, ":", "-n", "1"])
        self.assertNotEqual(done.returncode, 0)
        self.assertEqual(done.stderr.count("weft-sim: rank 1: load_onnx: absent.onnx"), 1)


if __name__ == "__main__":
    unittest.main()

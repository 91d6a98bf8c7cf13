"""Runs the program WEFT_SIM in the working directory, and under WEFT_MPIRUN if that is set."""

import json
import os
import pathlib
import shlex
import subprocess
import unittest

import numpy as np
import onnx
import onnx.parser

SIM = os.environ["WEFT_SIM"]
MPIRUN = shlex.split(os.environ.get("WEFT_MPIRUN", ""))
RANDOM = np.random.default_rng(1)


def save_model(path, graph, output_name=None, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> main {graph}')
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

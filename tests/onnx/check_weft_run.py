"""Uses the program that WEFT_RUN names as a user would: check_weft_run.py EMPTY_FOLDER."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

PROGRAM = Path(os.environ["WEFT_RUN"]).resolve()
os.chdir(sys.argv[1])


def run(*arguments):
    done = subprocess.run(
        [PROGRAM, *arguments], check=False, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (0, ""), done
    return done.stdout


def refused(cause, *arguments):
    done = subprocess.run(
        [PROGRAM, *arguments], check=False, capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done
    assert done.stderr.startswith("weft-run: ") and cause in done.stderr, done


def model_of(text):
    return parser.parse_model('<ir_version: 8, opset_import: ["" : 17]> g ' + text)


random = np.random.default_rng(0)
x, w = random.random((5, 3), np.float32), random.random((3, 200), np.float32) - 0.5
layer = model_of("(float[N, 3] x) => (float[N, 200] y) { p = MatMul(x, w) y = Relu(p) }")
layer.graph.initializer.append(numpy_helper.from_array(w, "w"))
onnx.save(layer, "layer.onnx")
Path("apart").mkdir()
onnx.save(layer, "apart/layer.onnx", save_as_external_data=True, location="weights.bin")
np.save("x.npy", x)
np.save("as=doubles.npy", np.asfortranarray(x, np.float64))

# Values, however the model and the input were saved.
for k, (path, given) in enumerate((("layer", "x"), ("apart/layer", "as=doubles"))):
    printed = run(f"{path}.onnx", "--input", f"x={given}.npy", "--output", f"new/{k}")
    assert printed == "y: float32 (5, 200)\n", printed
    np.testing.assert_allclose(np.load(f"new/{k}/y.npy"), np.maximum(x @ w, 0), atol=1e-6)

# The options.
call = ("layer.onnx", "--input", "x=x.npy")
assert re.search(r"kernels: 1\n.*gemm.*\n.*epilogue: map \[relu\]", run(*call, "--explain"))
assert re.search(r"[\d.]+ us: gemm", run(*call, "--profile"))
assert re.search(r"3 runs: median [\d.e-]+ ms", run(*call, "--repeat", "3", "--threads", "2"))
assert re.search(r"by kind:\n  gemm: [\d.e-]+ ms in 1\n$", run(*call, "--profile"))
assert re.search(r"loading [\d.e-]+ ms, planning [\d.e-]+ ms, first run", run(*call, "--times"))
assert run("layer.onnx", "--list") == "input x: float32 (N, 3)\noutput y: float32 (N, 200)\n"
usage = run("--help")
for option in ("input", "output", "explain", "profile", "repeat", "threads"):
    assert f"--{option}" in usage, usage

# Inputs from an archive, and random ones.
np.savez_compressed("all.npz", x=x.astype(np.float64))
run("layer.onnx", "--inputs", "all.npz", "--output", "archived")
np.testing.assert_array_equal(np.load("archived/y.npy"), np.load("new/0/y.npy"))
refused("given twice", *call, "--inputs", "all.npz")
ports = "(float[N, 3] x, int8[N, M] i) => (float[N, 3] y, int8[N, M] j)"
onnx.save(model_of(ports + "{ y = Identity(x) j = Identity(i) }"), "both.onnx")
assert run("both.onnx", "--random") == "y: float32 (1, 3)\nj: int8 (1, 1)\n"
run("both.onnx", "--random", "--input", "x=x.npy", "--extent", "M=40", "--output", "drawn")
np.testing.assert_array_equal(np.load("drawn/y.npy"), x)
drawn = np.load("drawn/j.npy")
assert drawn.shape == (5, 40) and set(drawn.flat) == {0, 1}, drawn
refused("no input has an extent 'K'", "both.onnx", "--random", "--extent", "K=2")
for wrong in ("M", "M=", "M=-1", "M=2x"):
    refused("is not SYMBOL=N", "both.onnx", "--random", "--extent", wrong)

# Narrow types are read and written as declared.
narrow = "(float16[3] h, int8[3] i) => (float16[3] s, int8[3] t) { s = Mul(h, h) t = Add(i, i) }"
onnx.save(model_of(narrow), "narrow.onnx")
h, i = np.float16([0.1, 3e-3, -np.inf]), np.int8([100, -3, -128])
np.save("h.npy", h)
np.save("i.npy", i)
np.save("large.npy", [1, 2, 300])
run("narrow.onnx", "--input", "h=h.npy", "--input", "i=i.npy", "--output", "narrow")
np.testing.assert_array_equal(np.load("narrow/s.npy"), h * h, strict=True)
np.testing.assert_array_equal(np.load("narrow/t.npy"), i + i, strict=True)
refused("int8, which cannot hold", "narrow.onnx", "--input", "h=h.npy", "--input", "i=large.npy")

# Names never become paths, and never collide.
names = ["../up", str(Path("absolute").resolve()), "a/b", "a%2Fb", "..", "line\nbreak"]
names += ["n" * 300 + "1", "n" * 300 + "2"]
named = model_of("(float[5, 3] x) => () {}")
for k, name in enumerate(names):
    named.graph.node.append(helper.make_node("Sum", ["x"] * (k + 1), [name]))
    named.graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
onnx.save(named, "named.onnx")
before = set(Path().rglob("*"))
printed = run("named.onnx", "--input", "x=x.npy", "--output", "named")
assert printed.count("\n") == len(names), printed
written = set(Path().rglob("*")) - before - {Path("named")}
assert {path.parent for path in written} == {Path("named")}, written
factors = sorted(round(np.load(path)[0, 0] / x[0, 0]) for path in written)
assert factors == list(range(1, len(names) + 1)), factors
assert Path("named/..%2Fup.npy") in written

# Each failure is one line, and writes nothing.
Path("cut.onnx").write_bytes(Path("layer.onnx").read_bytes()[:999])
onnx.save(model_of("(float[3] x) => (float[3] y) { a = Erfc(x) y = Frob(a) }"), "other.onnx")
refused("model is required")
refused("--frob", *call, "--frob")
refused("--repeat", *call, "--repeat", "0")
refused("absent.onnx", "absent.onnx")
refused("truncated", "cut.onnx")
refused("operator Erfc; operator Frob", "other.onnx")
refused("input 'x' is missing", "layer.onnx", "--output", "nothing")
refused("no input 'z'", *call, "--input", "z=x.npy", "--output", "nothing")
refused("given twice", *call, "--input", "x=x.npy")
refused("NAME=FILE.npy", "layer.onnx", "--input", "x.npy")
refused("absent.npy", "layer.onnx", "--input", "x=absent.npy")
refused("must have shape (N, 3), not (3,)", "layer.onnx", "--input", "x=h.npy")
refused("x.npy", *call, "--output", "x.npy")
assert not Path("nothing").exists()

"""Valid inputs for each fuzz target to start from, written by the formats' own libraries."""

import collections
import functools
import io
import json
import re
import subprocess
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import safetensors.numpy
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

DTYPES = ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8")
MATRIX = np.arange(6).reshape(2, 3)
LONGEST = 4096
ONNX_TESTS = Path(__file__).parent.parent / "onnx"


def written(save, *values, **named):
    file = io.BytesIO()
    save(file, *values, **named)
    return file.getvalue()


def npy():
    for dtype in (*DTYPES, "c16", ">i4", ">f2", ">f8", ">c8"):
        yield written(np.save, MATRIX.astype(dtype))
    for values in (MATRIX.T, MATRIX.T.astype("i4"), np.float32(1), np.zeros((2, 0, 3))):
        yield written(np.save, values)
    for version in (2, 3):
        yield written(np.lib.format.write_array, MATRIX, (version, 0))
    # The starts of other formats, which a loader names when it refuses them.
    for start in (b"version https://git-lfs", b"PK\3\4/data.pkl", b"\x80\2", b"GGUF", b"<html>"):
        yield start.ljust(16)


def npz():
    yield written(np.savez)
    usual = zipfile.ZIP64_LIMIT
    for limit in (0, usual):
        zipfile.ZIP64_LIMIT = limit
        for save in (np.savez, np.savez_compressed):
            yield written(save, x=MATRIX.astype("i4"))
            yield written(save, a=MATRIX.T, b=np.zeros(0, "?"), c=np.float16(1), d=[1j])


def safetensors_files():
    for dtype in (*DTYPES, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn):
        yield safetensors.numpy.save({"x": MATRIX.astype(dtype)})
    several = {"a": MATRIX, "é": np.zeros((0, 2), "f4"), "c": np.ones((), "u1")}
    yield safetensors.numpy.save(several, {"format": "np"})
    for shard in ("b.safetensors", "./b.safetensors"):
        places = {"a": "a.safetensors", "b": shard}
        yield json.dumps({"metadata": {"total_size": 8}, "weight_map": places}).encode()


def training():
    for steps, parameters in (
        (0, [MATRIX.astype("f4")]),
        (3, [MATRIX.astype("f4")]),
        (2**40, [np.ones(2, "f8"), np.ones((), "f4"), np.ones((0, 2), "f4")]),
    ):
        count, state = np.array(steps, "i8"), parameters if steps else []
        parts = {
            "parameters.0": parameters,
            "adam.1": [count, *state, *state],
            "sgd.2": [count, *state],
            "generator.3": [np.array(7, "u8")],
        }
        named = {f"{part}.{k}": x for part, tensors in parts.items() for k, x in enumerate(tensors)}
        yield safetensors.numpy.save(named, {"weft.training": "1"})


def einsum():
    for line in (
        "ij,jk->ik 23 34",
        "ii 33",
        "...ij,...jk 2134 542",
        "b i j, b k j -> b k i 234 254",
        "ab,bc,cd,de->ea 23 34 45 52",
        "i...i,Z->Z... 3213 0",
        "ijk,jil,m->klm 655 564 7",
        ",i->i  3",
    ):
        subscripts, *shapes = line.rsplit(" ", line.count(",") + 1)
        yield "\n".join([subscripts, *shapes]).encode()


def chip():
    fields = {
        "version": 1,
        "name": "µ",
        "grid": [3, 5],
        "sram_bytes": 6.5536e4,
        "clock_hz": 2e8,
        "matrix_tile": 32,
        "fabric": "torus",
        "multicast": False,
        "dram_write_bytes_per_cycle": 0,
    }
    text = "// A note.\n" + json.dumps(fields) + " /* Another. */"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        yield text.encode(encoding)
    manual = (Path(__file__).parents[2] / "docs/weft-sim.md").read_text("utf-8")
    table = manual.split("## Chip files")[1].split("\n## ")[0]
    for names, default in re.findall(r"^\| (`.*?) \| ([\d.e]+)", table, re.MULTILINE):
        for name in re.findall(r"`(\w+)`", names):
            yield json.dumps({name: float(default) or 2}).encode()
    yield b"grid=4x8\nname=x\nfabric=torus\nmulticast=false\ndram_ports=2\nclock_hz=1e9"
    yield b'grid=[2, 3]\nfabric="mesh"'


def with_constants(model, inputs):
    """Small inputs may be shapes, axes or scales, so they get the case's own values."""
    graph = model.graph
    for port, value in zip(list(graph.input), inputs, strict=False):
        dtype = port.type.tensor_type.elem_type
        is_wanted = dtype in (
            onnx.TensorProto.INT32,
            onnx.TensorProto.INT64,
            onnx.TensorProto.FLOAT,
        )
        if is_wanted and isinstance(value, np.ndarray | np.generic) and value.size <= 8:
            graph.initializer.append(
                helper.make_tensor(port.name, dtype, value.shape, value.ravel())
            )
            graph.input.remove(port)
    for port in graph.output:
        if port.type.HasField("tensor_type"):
            port.type.tensor_type.ClearField("shape")
    graph.ClearField("name")
    model.ClearField("producer_name")
    return model.SerializeToString()


def few_of_each(cases):
    """Of pairs of a model and its inputs, a few for each list of operators and their attributes."""
    taken = collections.defaultdict(set)
    for model, inputs in cases:
        nodes = model.graph.node
        variant = tuple((len(n.input), *(a.name for a in n.attribute)) for n in nodes)
        variant += tuple(sorted({tensor.data_type for tensor in model.graph.initializer}))
        variants = taken[tuple(node.op_type for node in nodes)]
        if variant not in variants and len(variants) < 4:
            seed = with_constants(model, inputs)
            if len(seed) < LONGEST:
                variants.add(variant)
                yield seed


def standard_cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    return [(case.model, case.data_sets[0][0]) for case in cases if "_expanded" not in case.name]


def cases_written_by(script):
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-B", ONNX_TESTS / script, folder], check=True)
        for case in sorted(Path(folder).iterdir()):
            model = onnx.load(case / "model.onnx")
            paths = [case / f"test_data_set_0/input_{k}.pb" for k in range(len(model.graph.input))]
            yield model, [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


@functools.cache
def standard_operators():
    return list(few_of_each(standard_cases()))


@functools.cache
def other_operators():
    """ONNX Runtime's own, and those on quantized and 16-bit weights."""
    scripts = ("contrib_cases.py", "narrow_cases.py")
    return [seed for script in scripts for seed in few_of_each(cases_written_by(script))]


def whole_models():
    """What the cases lack: functions, caches, external data, and patterns that loading fuses."""
    header = '<ir_version: 9, opset_import: ["": 17, "own": 1]>'
    functions = """
        <domain: "own", opset_import: ["": 17]>
        Twice <factor: float = 2.0, branch> (a, c, spare) => (b, same) {
          k = Constant<value_float: float = @factor>()
          m = Mul(a, k)
          b = If<then_branch: graph = @branch, else_branch = e () => (spare) {}>(c)
          same = Identity(m)
        }"""
    for text in (
        """g (float[N] x, bool c) => (float y, float z) {
          y, z = own.Twice<branch = t () => (n) { n = Neg(x) }>(x, c, x)
        }"""
        + functions,
        """g (float[1, 1, 3, 3] x) => (float y)
        <float[1, 1, 1, 2] w = {1, 2}, float[1] a = {1}, float[1] b = {1}> {
          c = Conv(x, w)
          y = BatchNormalization(c, a, b, a, a)
        }""",
        """g (float[N, 2] x, float[P, 2] past) => (float y, float present)
        <float[2, 2] u = {1, 2, 3, 4}, float[2, 2] w = {4, 3, 2, 1}> {
          k = MatMul(x, u)
          present = Concat<axis = 0>(past, k)
          t = Transpose(present)
          s = MatMul(k, t)
          p = Softmax(s)
          a = MatMul(p, present)
          y = MatMul(a, w)
        }""",
        """g (float[2, 3] x) => (float y)
        <float two = {2}, float e = {0.01}, float[3] w = {1, 2, 3}> {
          m = ReduceMean<axes = [-1]>(x)
          d = Sub(x, m)
          p = Pow(d, two)
          v = ReduceMean<axes = [-1]>(p)
          s = Add(v, e)
          r = Sqrt(s)
          n = Div(d, r)
          g = Mul(n, w)
          y = Add(g, w)
        }""",
    ):
        model = onnx.parser.parse_model(header + text)
        yield model.SerializeToString()

    weight = model.graph.initializer[-1]
    weight.CopyFrom(numpy_helper.from_array(np.ones(3, "f4"), "w"))
    yield model.SerializeToString()
    onnx.external_data_helper.set_external_data(weight, "weights.bin", 4, 12)
    weight.ClearField("raw_data")
    yield model.SerializeToString()


def saved_graphs():
    """One model for each operator of weft's own domain."""
    with tempfile.TemporaryDirectory() as folder:
        script = ONNX_TESTS / "export_version_1.py"
        subprocess.run([sys.executable, "-B", script, folder], check=True)
        whole = onnx.load(Path(folder) / "version_1.onnx")
    for node in whole.graph.node:
        outputs = [port for port in whole.graph.output if port.name in node.output]
        inputs = [
            helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
            for tensor in whole.graph.initializer
            if tensor.name in node.input
        ]
        graph = helper.make_graph([node], "", inputs, outputs)
        yield helper.make_model(graph, opset_imports=whole.opset_import).SerializeToString()


def loadable_models():
    yield from whole_models()
    yield from saved_graphs()
    yield from other_operators()


def plannable_models():
    yield from loadable_models()
    yield from standard_operators()


SEEDS = {
    "npy": npy,
    "npz": npz,
    "safetensors": safetensors_files,
    "training": training,
    "einsum": einsum,
    "chip": chip,
    "onnx_load": loadable_models,
    "onnx_plan": plannable_models,
    "onnx_save": plannable_models,
}

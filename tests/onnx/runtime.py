"""Cases whose expected values come from ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from case_files import model_of, write_case

random = np.random.default_rng(6)


def floats(*shape):
    return random.standard_normal(shape).astype(np.float32)


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def case(body, inputs, constants=None, outputs="y", opset=19, atol=2e-5):
    """`body` is in ONNX's text syntax. An output is float unless its name says otherwise."""
    types = {
        name: getattr(onnx.TensorProto, name.upper(), onnx.TensorProto.FLOAT)
        for name in outputs.split()
    }
    model = model_of(body, inputs, constants or {}, types, opset)
    if "com.microsoft" in body:
        model.opset_import.append(onnx.helper.make_opsetid("com.microsoft", 1))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    results = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    name = model.graph.node[-1].op_type
    write_case(name, model.SerializeToString(), inputs.values(), results, 1e-4, atol)

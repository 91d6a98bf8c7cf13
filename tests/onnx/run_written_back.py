"""Runs each NAME.onnx of a folder in ONNX Runtime: NAME.BATCH.x.npy must give NAME.BATCH.y.npy."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
options.log_severity_level = 3
paths = sorted(Path(sys.argv[1]).glob("*.onnx"))
assert paths
for path in paths:
    session = onnxruntime.InferenceSession(path, options)
    graph = onnx.load(path).graph
    read = {name for node in graph.node for name in node.input}
    assert all(tensor.name in read for tensor in graph.initializer), path
    assert session.get_inputs()[0].shape[0] == "N", path
    for batch in (1, 3):
        x, y = (np.load(path.with_suffix(f".{batch}.{port}.npy")) for port in "xy")
        np.testing.assert_allclose(session.run(None, {"x": x})[0], y, 1e-5, 1e-5, err_msg=path.name)

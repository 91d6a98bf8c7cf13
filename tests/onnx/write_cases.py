"""Writes the node cases of the installed onnx package as folders: write_cases.py FOLDER."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


def write_tensor(path: Path, value: object) -> None:
    """Sequences and optionals are left out: weft refuses a model that takes or gives one."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = numpy_helper.from_array(np.asarray(value))
    if isinstance(value, onnx.TensorProto):
        path.write_bytes(value.SerializeToString())


def main() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    for case in cases:
        folder = Path(sys.argv[1]) / case.name
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, folder / "model.onnx")
        (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
        for number, (inputs, outputs) in enumerate(case.data_sets):
            data = folder / f"test_data_set_{number}"
            data.mkdir(exist_ok=True)
            for role, values in (("input", inputs), ("output", outputs)):
                for position, value in enumerate(values):
                    write_tensor(data / f"{role}_{position}.pb", value)
    print(f"{len(cases)} cases of onnx {onnx.__version__}")


if __name__ == "__main__":
    main()

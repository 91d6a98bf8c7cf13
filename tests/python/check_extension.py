"""Installs examples/python with pip, with the module of cases.cpp beside it, and tests both.

Usage: check_extension.py FOLDER COMPILER [CCACHE]

This Python must have the example's build requirements. If it has PyTorch, that is tested too.
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main(folder, compiler, ccache=""):
    site = Path(folder).resolve() / "site"
    settings = {
        "build-dir": site.parent / "build",
        # Unoptimised and in few pieces, which compiles soonest.
        "cmake.build-type": "None",
        "cmake.define.CMAKE_UNITY_BUILD": "ON",
        "cmake.define.CMAKE_UNITY_BUILD_BATCH_SIZE": 0,
        "cmake.define.CMAKE_CXX_COMPILER": compiler,
        "cmake.define.CMAKE_CXX_COMPILER_LAUNCHER": ccache if Path(ccache).is_file() else "",
        "cmake.define.CMAKE_PROJECT_weft_example_INCLUDE": HERE / "cases.cmake",
    }
    install = [sys.executable, "-m", "pip", "install", "--upgrade", "--target", site, "--no-deps"]
    install += ["--no-index", "--no-build-isolation", "--check-build-dependencies"]
    install += [f"--config-settings={key}={value}" for key, value in settings.items()]
    # The tests run side by side, and each has the memory for one compiler.
    environment = {"CMAKE_BUILD_PARALLEL_LEVEL": "1"} | os.environ | {"PYTHONPATH": str(site)}
    for command in (
        [*install, HERE.parents[1] / "examples/python"],
        [sys.executable, "-B", "-X", "dev", HERE / "extension_tests.py"],
    ):
        subprocess.run(command, env=environment, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

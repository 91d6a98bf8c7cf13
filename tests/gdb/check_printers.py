"""Runs subject.cpp's program under gdb, and compares what gdb prints with that file's comments.

Usage: check_printers.py PROGRAM
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PRINTERS = HERE.parents[1] / "include/weft/interop/gdb_printers.py"


def main(program):
    cases = re.findall(r"^ +// (.*) => (.*)", (HERE / "subject.cpp").read_text(), re.MULTILINE)
    commands = [f"source {PRINTERS}", "set may-call-functions off", "run"]
    commands += ["python while 'show' not in str(gdb.selected_frame().name()): gdb.execute('up')"]
    commands += [f"print {expression}" for expression, _ in cases]
    gdb = ["gdb", "--batch", "--nx", "--init-eval-command=set debuginfod enabled off", program]
    gdb += [f"--eval-command={command}" for command in commands]
    result = subprocess.run(gdb, capture_output=True, text=True, check=False, timeout=120)
    printed = re.findall(r"^\$\d+ = (.*)", result.stdout, re.MULTILINE)
    if not cases or len(printed) != len(cases):
        sys.exit(result.stdout + result.stderr)
    faults = [
        f"{expression}:\n  expected {expected}\n  but got  {text}"
        for (expression, expected), text in zip(cases, printed, strict=True)
        if text != expected
    ]
    if faults:
        sys.exit("\n".join([*faults, result.stderr]))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Runs the fuzz targets, WEFT_JOBS at a time: fuzz.py PROGRAM [SECONDS] [TARGET...].

Each target's corpus and log, and any input that shows a fault, are kept beside PROGRAM.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from seeds import LONGEST, SEEDS

LIMITS = (f"-max_len={LONGEST}", "-timeout=10", "-rss_limit_mb=2048", "-print_funcs=0")
# A valid model can take any time to plan, since its constants are computed. A parent process
# starts the fuzzer again after such a one.
PATIENT = ("-fork=1", "-ignore_timeouts=1", "-ignore_ooms=0", "-keep_seed=1", "-timeout=2")
PLANNING = ("onnx_plan", "onnx_save")


def fuzz(program, target, seeds, seconds):
    corpus = program.parent / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)

    log = program.parent / f"{target}.log"
    command = [program, *LIMITS, *(PATIENT if target in PLANNING else ())]
    command += [f"-max_total_time={seconds}", f"-artifact_prefix={program.parent}/{target}-"]
    with tempfile.TemporaryDirectory() as scratch, log.open("w") as output:
        variables = os.environ | {"WEFT_FUZZ_TARGET": target, "TMPDIR": scratch}
        status = subprocess.run([*command, corpus], env=variables, stderr=output).returncode

    text = log.read_text(errors="replace")
    runs = re.findall(r"^#(\d+)", text, re.MULTILINE)
    # The parent passes on the status of its last child, which is 70 after a timeout.
    passed = status == 0 or (status == 70 and target in PLANNING)
    outcome = "no fault" if passed else f"FAULT: see {log}"
    print(f"{target}: {runs[-1] if runs else 0} inputs, {outcome}", flush=True)
    return passed


def main(program, *targets):
    seconds = 600
    if targets and targets[0].isdecimal():
        seconds, *targets = max(int(targets[0]), 1), *targets[1:]
    if unknown := set(targets) - set(SEEDS):
        sys.exit(f"there is no target {unknown.pop()}; the targets are {', '.join(SEEDS)}")
    program = Path(program).resolve()
    # Not in the pool, since ONNX collects its cases in global variables.
    seeds = {target: list(SEEDS[target]()) for target in targets or SEEDS}
    with ThreadPoolExecutor(int(os.environ.get("WEFT_JOBS", "1"))) as pool:
        results = list(
            pool.map(lambda target: fuzz(program, target, seeds[target], seconds), seeds)
        )
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])

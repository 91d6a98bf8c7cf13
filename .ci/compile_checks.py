"""Compiles each header alone, and runs clang-tidy on each source.

Usage: compile_checks.py JOBS FILE... -- FLAG...

Parsing weft's common headers takes most of the time. So each file starts from a precompiled form
of the largest common header that it includes anyway, which declares nothing that it would not see.

Searching those headers again takes most of clang-tidy's. So to a test of the whole library they are
system headers; the other sources, which include the library's own, check them. Test files go in
batches, as they do to the compiler.
"""

import functools
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

COMPILER = "clang++-22"
# WEFT_PRECOMPILED takes the `inline` off definitions. The lint of header-only use has this check.
TIDY = ("clang-tidy-22", "--quiet", "--checks=-misc-definitions-in-headers")
OUTPUT = Path("build/lint")
BATCH = 12
SEARCHED = (Path("include"), Path("tests"), Path("examples"))
BASES = tuple(
    Path("include/weft") / name
    for name in (
        "core/error.hpp",
        "kernels/simd.hpp",
        "ops/factory.hpp",
        "graph/node.hpp",
        "graph/array.hpp",
        "weft.hpp",
        "graph.hpp",
    )
)


@functools.cache
def direct_includes(file: Path) -> tuple[Path, ...]:
    """The project's files that `file` includes outside any #if."""
    found = []
    depth = 0
    for directive, rest in re.findall(r"^#\s*(\w+)(.*)", file.read_text(), re.MULTILINE):
        depth += directive.startswith("if") - (directive == "endif")
        if directive == "include" and depth == 0:
            name = re.split(r'[<>"]', rest)[1]
            candidates = (folder / name for folder in (file.parent, *SEARCHED))
            found += [path for path in candidates if path.is_file()][:1]
    return tuple(found)


@functools.cache
def includes(file: Path) -> frozenset[Path]:
    found: set[Path] = set()
    pending = [file]
    while pending:
        new = set(direct_includes(pending.pop())) - found
        found |= new
        pending += new
    return frozenset(found)


class Base(NamedTuple):
    header: Path
    is_system: bool

    def flags(self) -> list[str]:
        return ["-isystem", "include"] if self.is_system else []

    def precompiled(self) -> str:
        return str(OUTPUT / f"{'_'.join(self.header.parts)}{'.system' * self.is_system}.pch")

    def source(self) -> str:
        """A header is a system header only if something includes it."""
        if not self.is_system:
            return str(self.header)
        source = Path(self.precompiled()).with_suffix(".hpp")
        source.write_text(f"#include <{self.header.relative_to('include')}>\n")
        return str(source)


@functools.cache
def macros_tested_by(header: Path) -> frozenset[str]:
    texts = (file.read_text() for file in (header, *includes(header)))
    return frozenset(name for text in texts for name in re.findall(r"#ifdef (\w+)", text))


def base_of(file: Path) -> Base | None:
    """A precompiled header would not see what `file` defines before including it."""
    defined = re.findall(r"^#define (WEFT_DEFINE_\w+)", file.read_text(), re.MULTILINE)
    usable = [
        base
        for base in BASES
        if base in includes(file)
        and file not in includes(base)
        and macros_tested_by(base).isdisjoint(defined)
    ]
    if not usable:
        return None
    header = max(usable, key=lambda base: len(includes(base)))
    is_test = file.parts[0] == "tests" and file.suffix == ".cpp"
    return Base(header, is_test and header.parent.name == "weft")


def in_batches(files: Sequence[Path]) -> Iterator[tuple[Path, Base | None]]:
    """The files to check, each with its base. A batch starts from the largest of its members'."""
    folders: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        if file.parts[0] == "tests" and file.name.endswith("_test.cpp"):
            folders[file.parts[1]].append(file)
        else:
            yield file, base_of(file)
    for folder, tests in folders.items():
        count = -(-len(tests) // BATCH)
        for k in range(count):
            batch, members = OUTPUT / f"{folder}_{k}.cpp", tests[k::count]
            subprocess.run([sys.executable, "tests/batch.py", batch, *members], check=True)
            bases = filter(None, map(base_of, members))
            yield batch, max(bases, key=lambda base: len(includes(base.header)), default=None)


def commands(
    files: Sequence[tuple[Path, Base | None]], flags: Sequence[str]
) -> Iterator[list[str]]:
    for file, base in sorted(files, key=lambda pair: pair[0].suffix):
        own = [*flags, *base.flags(), "-include-pch", base.precompiled()] if base else [*flags]
        if file.suffix == ".cpp":
            yield [*TIDY, str(file), "--", *own]
        else:
            yield [COMPILER, *own, "-fsyntax-only", "-include", str(file), "-xc++", "/dev/null"]


def run_all(jobs: int, work: Sequence[list[str]]) -> bool:
    """A finding in a header comes from every file that includes it. This prints it once."""
    seen: set[str] = set()
    passed = True
    run = functools.partial(subprocess.run, capture_output=True, text=True, check=False)
    with ThreadPoolExecutor(jobs) as pool:
        for result in pool.map(run, work):
            if result.returncode == 0:
                continue
            passed = False
            for line in (result.stdout + result.stderr).splitlines():
                if line not in seen:
                    seen.add(line)
                    print(line, flush=True)
    return passed


def main(arguments: Sequence[str]) -> int:
    end = arguments.index("--")
    jobs = int(arguments[0])
    files = list(in_batches([Path(name) for name in arguments[1:end]]))
    flags = arguments[end + 1 :]
    bases = {base for _, base in files if base}
    precompile = [COMPILER, *flags, "-fpch-instantiate-templates", "-xc++-header"]
    work = [[*precompile, *b.flags(), b.source(), "-o", b.precompiled()] for b in bases]
    if not run_all(jobs, work):
        return 1
    return 0 if run_all(jobs, list(commands(files, flags))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

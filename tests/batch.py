"""Writes a source that holds several test files, each in a namespace of its own.

Usage: batch.py OUTPUT TEST_FILE...

Most of a test file's compile time goes on templates that its neighbours instantiate too, so a batch
of eight compiles about three times as fast as its files do one by one.
"""

import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path


def includes(source: Path) -> Iterator[str]:
    """Its includes with the conditions around them. They must come before any namespace opens."""
    for line in re.findall(r"^#(?:include|if|else|endif).*", source.read_text(), re.MULTILINE):
        quoted = re.match(r'#include "(.*)"', line)
        beside = source.parent / quoted[1] if quoted else None
        yield f'#include "{beside}"' if beside and beside.is_file() else line


def batch(sources: Sequence[Path]) -> str:
    sources = [source.resolve() for source in sources]
    lines = [line for source in sources for line in includes(source)]
    for number, source in enumerate(sources):
        lines += [f"namespace file{number} {{", f'#include "{source}"', "}"]
    return "\n".join(["// NOLINTBEGIN", *lines, "// NOLINTEND", ""])


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(batch([Path(name) for name in sys.argv[2:]]))

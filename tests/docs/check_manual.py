"""Checks the links of README.md and docs/*.md, and compiles all their C++ as one file.

Usage: check_manual.py ROOT OUTPUT.cpp COMPILER [FLAG...]

Each page is a namespace, and each ```cpp snippet the body of a function. A snippet's #include lines
move to the top of the file. These HTML comments in a page say the rest:

    <!-- given: DECLARATIONS -->   what the snippets below take for granted; hides earlier names
    <!-- declarations -->          the next snippet stands outside a function
    <!-- continued -->             the next snippet goes on in the function of the one before
    <!-- code column: HEADING -->  in the tables below, each `span` of that column is a statement
"""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import nanobind

PRELUDE = """\
#include <iostream>
#include <weft/graph.hpp>
#include <weft/weft.hpp>
"""
FENCE = r"^```(?P<language>\w*)\n(?P<code>.*?)^```$"
COMMENT = r"^<!--\s*(?P<directive>[a-z ]+?)(?::(?P<argument>.*?))?\s*-->"
TABLE = r"(?P<table>(?:^\|[^\n]*\n)+)"
FLAGS = re.MULTILINE | re.DOTALL


def line_of(match, group=0):
    return match.string.count("\n", 0, match.start(group)) + 1


def cells(row):
    return [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)]


def spans_in_column(table, heading):
    """Pairs of a row's number and a code span in it."""
    rows = [cells(row) for row in table.splitlines()]
    if heading not in rows[0]:
        return []
    column = rows[0].index(heading)
    return [
        (number, span)
        for number, row in enumerate(rows)
        for span in re.findall(r"`([^`]+)`", row[column])
    ]


def translated(page):
    """The page's C++, with #line directives that make errors point at the page."""
    parts = []
    depth = 1
    placement = column = None

    def located(code, line):
        return f'\n#line {line} "{page}"\n{code}\n'

    def add_function(body):
        parts.extend([f"void snippet_{len(parts)}() {{", body, "}"])

    for match in re.finditer(f"{FENCE}|{COMMENT}|{TABLE}", page.read_text("utf-8"), FLAGS):
        if match["directive"] == "given":
            parts.append("namespace given {" + located(match["argument"].strip(), line_of(match)))
            depth += 1
        elif match["directive"] == "code column":
            column = match["argument"].strip()
        elif match["directive"] in ("declarations", "continued"):
            placement = match["directive"]
        elif match["table"] and column:
            for row, span in spans_in_column(match["table"], column):
                add_function(located(f"{span};", line_of(match) + row))
        elif match["language"] == "cpp":
            code = located(match["code"], line_of(match, "code"))
            if placement == "declarations":
                parts.append(code)
            elif placement == "continued":
                parts.insert(-1, code)
            else:
                add_function(code)
            placement = None
    name = re.sub(r"\W", "_", page.stem.lower())
    return "\n".join([f"namespace page_{name} {{", *parts, "}" * depth])


def translation_unit(pages):
    body = "\n".join(translated(page) for page in pages)
    include = re.compile(r"^#include.*", re.MULTILINE)
    includes = "\n".join(dict.fromkeys(include.findall(body)))
    return f"{PRELUDE}{includes}\nusing namespace weft;\n{include.sub('', body)}\n"


def blanked(pattern, text):
    """Takes the matches out, but keeps the lines' numbers."""
    return re.sub(pattern, lambda match: "\n" * match[0].count("\n"), text, flags=FLAGS)


def anchors(page):
    """As GitHub makes them from the headings."""
    found = set()
    for heading in re.findall(r"^#+ (.*)", blanked(FENCE, page.read_text("utf-8")), re.MULTILINE):
        anchor = first = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{first}-{repeats}"
        found.add(anchor)
    return found


def link_faults(readme, manual):
    listed = set()
    for page in [readme, *manual]:
        prose = blanked(f"{FENCE}|{COMMENT}|`[^`]*`", page.read_text("utf-8"))
        for link in re.finditer(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)", prose):
            path, anchor = link.groups()
            target = (page.parent / path).resolve() if path else page
            if not target.exists():
                yield f"{page}:{line_of(link)}: there is no file {path}"
            elif anchor and target.suffix == ".md" and anchor not in anchors(target):
                yield f"{page}:{line_of(link)}: {target.name} has no heading #{anchor}"
            if page == readme:
                listed.add(target)
    for page in sorted(set(manual) - listed):
        yield f"{readme}: no link leads to {page.name}"


def main(root, output, *compiler):
    readme = Path(root).resolve() / "README.md"
    manual = sorted(readme.parent.glob("docs/*.md"))
    faults = list(link_faults(readme, manual))
    for fault in faults:
        print(fault, flush=True)
    Path(output).write_text(translation_unit([readme, *manual]), "utf-8")
    # A snippet's main is in a namespace here, where it would need a return.
    command = [*compiler, "-fsyntax-only", "-Wno-return-type", output]
    command += ["-isystem", nanobind.include_dir(), "-isystem", sysconfig.get_path("include")]
    return 1 if subprocess.run(command, check=False).returncode != 0 or faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Draws the ratios of the first table that ./run bench --peers prints.

Usage: chart.py < docs/performance.md > docs/speed.svg
"""

import html
import math
import sys
from collections.abc import Iterator, Sequence

RATIO_COLUMN = "fastest peer / weft"
ROW_HEIGHT, TOP, WIDTH = 18, 34, 640
LEFT, RIGHT = 130, 590
# The bars start at 1, on a logarithmic axis that ends here. Longer ones are cut.
LEAST, MOST = 0.5, 4.0


def ratios(lines: Sequence[str]) -> Iterator[tuple[str, float]]:
    rows = [[cell.strip() for cell in line.strip().strip("|").split("|")] for line in lines]
    header = next(i for i, row in enumerate(rows) if row[0] == "workload")
    column = rows[header].index(RATIO_COLUMN)
    for row in rows[header + 2 :]:
        if len(row) <= column:
            return
        if row[column].replace(".", "").isdigit():
            yield row[0], float(row[column])


def position(ratio: float) -> float:
    share = math.log(min(max(ratio, LEAST), MOST) / LEAST) / math.log(MOST / LEAST)
    return round(LEFT + share * (RIGHT - LEFT), 1)


def text(x: float, y: float, anchor: str, words: str) -> str:
    return f'<text x="{x:g}" y="{y}" text-anchor="{anchor}">{html.escape(words)}</text>'


def shapes(rows: Sequence[tuple[str, float]]) -> Iterator[str]:
    bottom = TOP + ROW_HEIGHT * len(rows)
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 24}" '
        'font-family="sans-serif" font-size="12">'
    )
    yield '<rect width="100%" height="100%" fill="white"/>'
    yield text(WIDTH / 2, 18, "middle", "The fastest peer's time divided by weft's, on one thread")
    for tick in (0.5, 1, 2, 4):
        yield f'<path d="M{position(tick)} {TOP - 4}V{bottom}" stroke="#ccc"/>'
        yield text(position(tick), bottom + 14, "middle", f"{tick:g}")
    for i, (name, ratio) in enumerate(rows):
        y = TOP + i * ROW_HEIGHT
        start, end = sorted((position(1), position(ratio)))
        colour = "#2b6cb0" if ratio >= 1 else "#c05621"
        yield text(LEFT - 8, y + 11, "end", name)
        yield f'<path d="M{start} {y + 7}H{end + 1:g}" stroke="{colour}" stroke-width="12"/>'
        yield text(end + 5, y + 11, "start", f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.2f}")
    yield "</svg>"


if __name__ == "__main__":
    print("\n".join(shapes(list(ratios(sys.stdin.readlines())))))

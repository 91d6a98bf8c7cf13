"""Usage: cases.py FOLDER

For each line "family; type letters; expression" of FOLDER/rows.txt, evaluates the expression on
that family's operands a, b and c in each type. Writes FOLDER/cases.npz, with members
"row case in0", "row case out0" and so on. A case that NumPy refuses has no outputs.
"""

import sys
import warnings
from pathlib import Path

import numpy as np

rng = np.random.default_rng(1)
SHAPES = [(2, 3), (37,), (), (0,), (3, 0), (2, 3, 4)]
TYPE_ORDER = "?bBhHiIlLefdFD"


def draw(t, *shape):
    """Moderate values. Integers repeat and floats do not."""
    if t.kind in "biu":
        return rng.integers(-9 if t.kind == "i" else 0, 2 if t.kind == "b" else 10, shape).astype(t)
    parts = rng.uniform(-2, 2, (2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if t.kind == "c" else parts[0]).astype(t)


def special(t):
    if t.kind == "b":
        return np.array([False, True])
    if t.kind in "iu":
        limits = np.iinfo(t)
        return np.array([0, 1, 2, 7, limits.max, limits.max - 1, limits.min, limits.min + 1], t)
    if t.kind == "c":
        return np.array([0, 1, -1, 1j, -2j, 3 + 4j, 1e-9 - 1e-9j, complex(np.nan, np.nan)], t)
    limits = np.finfo(t)
    sizes = np.array(
        [0, 0.5, 1, 2.5, limits.tiny, limits.smallest_subnormal, limits.max, np.inf], t
    )
    return np.concatenate([sizes, -sizes, np.array([np.nan], t)])


def with_nans(x, share=0.25):
    if x.dtype.kind in "fc":
        x[rng.random(x.shape) < share] = np.nan
    return x


def definite(t, *shape):
    x = draw(t, *shape)
    return (x @ x.conj().mT + shape[-1] * np.eye(shape[-1], dtype=t)).astype(t)


def regular(t, *shape):
    """Far from singular, with its largest entries off the diagonal, so that rows are swapped."""
    return (draw(t, *shape) + 30 * np.roll(np.eye(shape[-1]), 1, 0)).astype(t)


def other_type(t):
    """A second type, for which weft's promotion is NumPy's."""
    return np.dtype(
        {"?": "f", "b": "B", "B": "h", "i": "I", "f": "d", "e": "f", "F": "d"}.get(t.char, t)
    )


SQUARES = [
    (3, 3),
    (1, 1),
    (0, 0),
    (19, 4, 4),
    (2, 3, 7, 7),
    (12, 12),
    (13, 13),
    (3, 20, 20),
    (0, 2, 2),
]
OBLONGS = [
    (4, 3),
    (3, 4),
    (3, 3),
    (1, 1),
    (5, 2, 3),
    (2, 40, 17),
    (17, 40),
    (0, 3),
    (3, 0),
    (0, 2, 2),
]
LENGTHS = [
    6,
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    17,
    30,
    61,
    64,
    67,
    134,
    243,
    400,
    1001,
    1009,
    4096,
    10007,
    16384,
]

FAMILIES = {
    "one": lambda t: [(draw(t, *s),) for s in SHAPES] + [(special(t),)],
    "plain": lambda t: [(draw(t, *s),) for s in SHAPES],
    "two": lambda t: [
        (draw(t, 2, 3), draw(t, 3)),
        (draw(t, 37), draw(t)),
        (draw(t, 3, 0), draw(t, 1)),
        (draw(t, 5, 1), draw(other_type(t), 19)),
        (special(t)[:, None], special(t)),
    ],
    "lines": lambda t: [
        (draw(t, *s),) for s in [(3, 4), (2, 3, 4), (1, 1), (0, 3), (3, 0), (70, 300)]
    ],
    "holes": lambda t: (
        [(draw(t, 3, 4),)]
        + [
            (with_nans(draw(t, *s), p),)
            for s, p in [((6, 9), 0.3), ((2, 3, 4), 0.8), ((3, 700), 0.001), ((150, 5), 0.2)]
        ]
        + [(draw(t, 0, 3),)]
    ),
    "vector": lambda t: [(draw(t, n),) for n in (5, 0, 1, 2, 3000)],
    "ragged": lambda t: [(draw(t, 4, 5),), (draw(t, 0),), (draw(t),), (special(t).repeat(2),)],
    "vectors": lambda t: [
        (draw(t, m), draw(t, n))
        for m, n in [(6, 3), (3, 6), (7, 4), (4, 7), (1, 1), (300, 260), (0, 2)]
    ],
    "samples": lambda t: [(draw(t, *s), draw(t, *s)) for s in [(4, 3), (2, 5, 3), (3,), (0, 3)]],
    "paired": lambda t: [(draw(t, *s), draw(t, *s)) for s in [(3, 5), (9,), (2, 200)]],
    "factors": lambda t: [
        (draw(t, *a), draw(t, *b))
        for stack in [(), (4,), (2, 5)]
        for n, m in [(3, 3), (70, 70), (0, 0), (3, 1), (1, 3)]
        for a, b in [((*stack, n), (m,)), ((n,), (*stack[1:], m, *stack[:1]))]
    ],
    "mixed": lambda t: [
        (draw(t, 2, 3), draw(t, 4)),
        (draw(t, 2), draw(t, 2, 1, 2)),
        (draw(t), draw(t, 0)),
    ],
    "sorted": lambda t: [
        (np.sort(draw(t, 9)), draw(t, 2, 3)),
        (np.sort(draw(t, 1000)), draw(t, 41)),
        (draw(t, 1), draw(t)),
        (draw(t, 0), draw(t, 3)),
        (np.sort(special(t)), special(t)),
        # With many values, integers that lie close together are looked up in a table.
        *((np.sort(draw(t, n)), np.append(draw(t, 90), special(t))) for n in (5, 16, 17, 60)),
        *((np.sort(special(t))[part], np.tile(special(t), 2)) for part in np.s_[:2, -2:]),
        # Values in order narrow the search.
        *((np.sort(draw(t, n)), np.sort(draw(t, 600))[::way]) for n, way in [(700, 1), (2, -1)]),
    ],
    "points": lambda t: [
        (draw(t, *s), np.cumsum(1 + abs(draw(t, n))) / 4 - 1, draw(t, n))
        for s, n in [((2, 3), 5), ((50,), 2), ((), 1), ((0,), 3)]
    ],
    "square": lambda t: [(regular(t, *s),) for s in SQUARES],
    "definite": lambda t: [(definite(t, *s),) for s in SQUARES],
    "system": lambda t: (
        [(regular(t, *s), draw(t, *s[:-1], 2)) for s in SQUARES]
        + [(regular(t, 2, 3, 3), draw(t, 3)), (regular(t, 4, 4), draw(t, 2, 1, 4, 15))]
    ),
    "oblong": lambda t: [(draw(t, *s),) for s in OBLONGS],
    "fit": lambda t: (
        [(draw(t, m, n), draw(t, m, *k)) for m, n, k in [(5, 2, ()), (3, 4, (2,)), (90, 30, (3,))]]
        + [(draw(t, 6, 1).repeat(2, 1), draw(t, 6))]
    ),
    "signal": lambda t: (
        [(draw(t, 2, 5),)]
        + [(draw(t, *rows, n),) for n in LENGTHS for rows in [(), (19,)] if n < 500 or not rows]
        + [(draw(t, 0, 4),), (draw(t, 2, 0),)]
    ),
    "image": lambda t: [
        (draw(t, *s),) for s in [(3, 4), (67, 2), (128, 3), (2, 35, 18), (2, 2, 2, 2)]
    ],
}


def floats(x):
    """NumPy takes the functions of the narrowest integers in float16, and weft in float32."""
    return x.astype("f") if x.dtype.char in "?bB" else x


def hermitian(lower):
    strict = np.tril(lower, -1)
    return strict + strict.conj().mT + lower.real * np.eye(lower.shape[-1], dtype=lower.real.dtype)


def inexact(x):
    return x if x.dtype.kind in "fc" else x.astype("d")


def outputs(expression, operands):
    names = dict(zip("abc", operands, strict=False))
    names.update(
        np=np, la=np.linalg, fft=np.fft, floats=floats, hermitian=hermitian, inexact=inexact
    )
    try:
        results = eval(f"({expression})", names)
    except (ValueError, IndexError, np.linalg.LinAlgError):
        return []
    return list(results) if isinstance(results, tuple | list) else [results]


def main():
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    members = {}
    for row, line in enumerate((folder / "rows.txt").read_text().splitlines()):
        family, letters, expression = line.split(";")
        types = [np.dtype(letter) for letter in TYPE_ORDER if letter in letters]
        for case, operands in enumerate(x for t in types for x in FAMILIES[family](t)):
            members |= {f"{row} {case} in{k}": x for k, x in enumerate(operands)}
            members |= {
                f"{row} {case} out{k}": x for k, x in enumerate(outputs(expression, operands))
            }
    np.savez(folder / "cases.npz", **members)


main()

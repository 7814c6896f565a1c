"""What a monotone metric's own functions say of rows that are known only to lie in a box."""

from knnexp.engine.compiler.entries import compilation_of, unpacking
from knnexp.engine.compiler.kernel import Kernel

# `ends` is columns × (low, high) × boxes. Each box's least term is that at its nearer end, and
# goes into `out[column * stride + box]`. With a stride of 0, the terms are thus combined.
_LEAST_TERMS = """
def least(x, y, j, {values}):
    return {weight} * ({term})

least = inlined(least)

def entry(query, ends, width, boxes, out, stride, frame):
    a = readable(query, (width,), np.float64)
    {unpack}
    for j in range(width):
        x, own = a[j], readable(ends + 16 * boxes * j, (2, boxes), np.float64)
        totals = writable(out + 8 * stride * j, (boxes,), np.float64)
        for box in range(boxes):
            low, high = own[0, box], own[1, box]
            y = low if x < low else x
            y = high if y > high else y
            term = or_nan(least, (x, y, j, {values}))
            term = term if (term > 0) & ((y < x) | (y > x)) else 0.0
            totals[box] = {combined}
    return 0
"""
# Floats above 0 are in the order of their bits, so 21 bisections come within a part in 1,000.
_UNFINISH = """
def finished(total, {values}):
    return 1.0 * {finish}

finished = inlined(finished)

def entry(distance, frame):
    {unpack}
    low, high = 0, 0x7FF0 << 48
    for _ in range(21):
        middle = low + (high - low) // 2
        total = np.int64(middle).view(np.float64)
        beyond = or_nan(finished, (total, {values})) > np.int64(distance).view(np.float64)
        low, high = low if beyond else middle, middle if beyond else high
    return high
"""


def box_entries(kernel: Kernel) -> tuple[int, int] | None:
    """The addresses of `least_terms` and `unfinish`, or 0 for that. None if they do not compile."""
    formula, source, unpack = kernel.formula, kernel.source, unpacking(kernel.arrays)
    values = ", ".join(kernel.arrays)
    terms = _LEAST_TERMS.format(
        values=values,
        weight=source.weight,
        term=source.term,
        unpack=unpack,
        combined="max(totals[box], term)" if formula.combine == "max" else "totals[box] + term",
    )
    texts = [terms, _UNFINISH.format(unpack=unpack, finish=source.finish, values=values)]
    entries = [
        compilation_of(text, formula).entry for text in texts[: 1 + ("finish" in formula.parts)]
    ]
    if not all(entries):
        return None
    return entries[0].address, entries[1].address if entries[1:] else 0

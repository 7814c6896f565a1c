"""Compiles lower bounds on a monotone metric, for rows that are known only to lie in a box."""

from knnexp.engine.compiler.entries import compilation_of, unpacking_source
from knnexp.engine.compiler.kernel import Kernel

# `ends` is columns × (low, high) × boxes. Each box's least term is that at its nearer end, and
# goes into `out[column * stride + box]`. With a stride of 0, the terms are thus combined.
_LEAST_TERMS_SOURCE = """
def least(x, y, j, {arguments}):
    return {weight} * ({term})

least = inlined(least)

def entry(query, ends, width, boxes, out, stride, frame):
    a = readable(query, (width,), np.float64)
    {unpack}
    for j in range(width):
        x = a[j]
        column_ends = readable(ends + 16 * boxes * j, (2, boxes), np.float64)
        totals = writable(out + 8 * stride * j, (boxes,), np.float64)
        for box in range(boxes):
            low = column_ends[0, box]
            high = column_ends[1, box]
            y = low if x < low else x
            y = high if y > high else y
            term = call_or_nan(least, (x, y, j, {arguments}))
            term = term if (term > 0) & ((y < x) | (y > x)) else 0.0
            totals[box] = {combined}
    return 0
"""

# Inverts `finish`: it finds a total that finishes beyond `distance`. Both travel as their bits.
# Floats above 0 are in the order of their bits, so 21 bisections come within a part in 1,000.
_UNFINISH_SOURCE = """
def finished(total, {arguments}):
    return 1.0 * {finish}

finished = inlined(finished)

def entry(distance, frame):
    {unpack}
    low = 0
    high = 0x7FF0 << 48  # infinity
    for _ in range(21):
        middle = low + (high - low) // 2
        total = np.int64(middle).view(np.float64)
        beyond = call_or_nan(finished, (total, {arguments})) > np.int64(distance).view(np.float64)
        low = low if beyond else middle
        high = middle if beyond else high
    return high
"""


def box_entries(kernel: Kernel) -> tuple[int, int] | None:
    """Compile the entry that gives least terms and the one that inverts `finish`.

    Returns their addresses, or None if either does not compile. With no `finish`, the second is 0.
    """
    formula = kernel.formula
    unpack = unpacking_source(kernel.arrays)
    arguments = ", ".join(kernel.arrays)
    least_terms_source = _LEAST_TERMS_SOURCE.format(
        arguments=arguments,
        weight=kernel.source.weight,
        term=kernel.source.term,
        unpack=unpack,
        combined="max(totals[box], term)" if formula.combine == "max" else "totals[box] + term",
    )
    least_terms = compilation_of(least_terms_source, formula).entry
    if least_terms is None:
        return None
    if "finish" not in formula.parts:
        return least_terms.address, 0

    unfinish_source = _UNFINISH_SOURCE.format(
        arguments=arguments, finish=kernel.source.finish, unpack=unpack
    )
    unfinish = compilation_of(unfinish_source, formula).entry
    if unfinish is None:
        return None
    return least_terms.address, unfinish.address

"""Generates small metrics from a grammar, and holds their compiled code to plain Python."""

import linecache
import math
import random
import warnings

import numpy as np

from knnexp.engine.compiler import Formula, FormulaPart, Kernel

NUMBERS = ["0", "1", "2", "3", "-1", "0.5", "2.5", "1e-3", "4294967296", "True"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "+", "-", "*"]
UNARY = [
    *("abs", "float", "int", "round", "-", "math.sqrt", "math.log", "math.exp", "math.floor"),
    *("math.acos", "math.tanh", "np.sqrt", "np.abs", "np.log1p", "np.sign", "np.floor", "helper"),
]
BINARY = ["min", "max", "np.minimum", "np.maximum", "math.hypot", "math.copysign"]
OUTSIDE_THE_SUBSET = ["round({}, 1)", "(int({}) << 60)", "guarded({})"]
REDUCTIONS = [
    *("np.sum({})", "({}).max()", "({}).mean()", "min({})", "max({})", "np.median({})"),
    *("sorted({})[1]", "np.linalg.norm({})", "np.argmax({})", "sum(t for t in {} if t > 0)"),
]
HEADER = """
def helper(t):
    return t if t > 1 else 0

def guarded(t):
    try:
        return 1 / t
    except ZeroDivisionError:
        return 7
"""
# Most rows are ordinary, and the rest have what sends a function down a rare path.
ROWS = np.array(
    [
        [1.0, 2.0, 3.0],
        [2.5, 0.5, 1.0],
        [0.0, 0.0, 0.0],
        [-1.0, 4.0, -2.5],
        [1.0, np.nan, 3.0],
        [2.0**40, 2.0**-40, 1.0],
        [2.0**600, -(2.0**600), 0.0],
    ]
)


class Grammar:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.role = "distance" if self.random.random() < 0.25 else "per_feature"
        self.names = ["a[0]", "b[1]", "a[2]", "len(a)"] if self.role == "distance" else ["a", "b"]

    def pick(self, choices):
        return self.random.choice(choices)

    def condition(self, depth):
        sign = self.pick(["<", ">", "==", "!=", ">="])
        return f"({self.number(depth - 1)} {sign} {self.number(depth - 1)})"

    def array(self, depth):
        if depth <= 0:
            return self.pick("ab")
        inner = self.array(depth - 1)
        forms = ["({} - b)", "({} * a)", "({} / b)", "({} ** 2)", "np.abs({})", "np.sqrt({})"]
        return self.pick([*forms, "({} > 1)", "np.maximum({}, b)"]).format(inner)

    def number(self, depth):
        draw = self.random.random()
        if depth <= 0 or draw < 0.1:
            return self.pick(self.names if self.random.random() < 0.7 else NUMBERS)
        first = self.number(depth - 1)
        if draw < 0.45:
            operator = self.pick(OPERATORS)
            small_powers = ["2", "0.5", "-1", "3"]  # Python's own integers would fill the memory
            second = self.pick(small_powers) if operator == "**" else self.number(depth - 1)
            return f"(({first}) {operator} {second})"
        if draw < 0.68:
            return f"{self.pick(UNARY)}({first})"
        if draw < 0.8:
            return f"{self.pick(BINARY)}({first}, {self.number(depth - 1)})"
        if draw < 0.87:
            return f"({first} if {self.condition(depth)} else {self.number(depth - 1)})"
        if draw < 0.92:
            return self.condition(depth)
        if self.role == "distance":
            return self.pick(REDUCTIONS).format(self.array(depth - 1))
        return self.pick(OUTSIDE_THE_SUBSET).format(first) if draw > 0.98 else first

    def source(self):
        forms = [
            "t = {0}",
            "t = {0}\n    if {2}:\n        t = {1}",
            "t = {0}\n    for i in range(3):\n        t += {1} * i",
            "w = [1, 1]\n    if {2}:\n        w[0] = {0}\n    t = w[0] + w[1]",
            "w = [0] * 2\n    w[1] = {0}\n    t = sum(w)",
            "if {2}:\n        t = {0}",
        ]
        (form,) = self.random.choices(forms, [8, 4, 2, 1, 1, 1])
        body = form.format(self.number(2), self.number(2), self.condition(2))
        self.names.append("t")
        return f"{HEADER}\ndef metric(a, b):\n    {body}\n    return abs(t + {self.number(2)})\n"


def python_term(function, x, y):
    """A term is worked out on Python's floats or, where they have no answer, on NumPy's."""
    try:
        return float(function(float(x), float(y)))
    except Exception:
        return float(function(x, y))


def python_distance(function, role, a, b):
    """NaN stands for an error, and for any distance that a search refuses."""
    try:
        if role == "distance":
            distance = float(function(a, b))
        else:
            distance = sum(python_term(function, x, y) for x, y in zip(a, b, strict=True))
    except Exception:
        return np.nan
    return distance if 0 <= distance < np.inf else np.nan


def try_metric(seed):
    """Return a generated metric's source, whether it compiled, and whether it agrees with Python.

    No run-time check helps here: the subset alone must keep Python's meaning.
    """
    grammar = Grammar(seed)
    source = grammar.source()
    file = f"<generated {seed}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace = {"math": math, "np": np, "__name__": "generated"}
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        exec(compile(source, file, "exec"), namespace)
        function = namespace["metric"]
        parts = {grammar.role: FormulaPart(function, {})}
        kernel = Kernel(Formula(parts, np.ones(3), np.zeros(3, bool)))
        # Pair by pair, since an error ends a kernel's work on the remaining rows.
        measured = np.hstack([kernel.all_pairs(ROWS, row[None]) for row in ROWS])
        expected = [[python_distance(function, grammar.role, a, b) for b in ROWS] for a in ROWS]
    measured[~((measured >= 0) & (measured < np.inf))] = np.nan
    agrees = np.allclose(measured, expected, rtol=1e-9, atol=1e-12, equal_nan=True)
    return source, not kernel.refusal, agrees

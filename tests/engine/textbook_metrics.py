"""Distances from textbooks and papers, in their plainest Python. They take rows of counts."""

import math
import statistics
from itertools import accumulate

import numpy as np

EPSILON = 1e-12


def lorentzian(a, b):
    return sum(math.log(1 + abs(x - y)) for x, y in zip(a, b, strict=True))


def soergel(a, b):
    largest = np.maximum(a, b).sum()
    return np.abs(a - b).sum() / largest if largest else 0


def wave_hedges(a, b):
    return sum(abs(x - y) / max(x, y) for x, y in zip(a, b, strict=False) if max(x, y) > 0)


def clark(a, b):
    used = (a + b) != 0
    return np.sqrt(np.sum((np.abs(a[used] - b[used]) / (a[used] + b[used])) ** 2))


def hellinger(a, b):
    p, q = (a + 1) / (a + 1).sum(), (b + 1) / (b + 1).sum()
    return np.linalg.norm(np.sqrt(p) - np.sqrt(q)) / math.sqrt(2)


def bhattacharyya(a, b):
    p = [x + 1 for x in a]
    q = [y + 1 for y in b]
    overlap = sum(math.sqrt(p[i] * q[i]) for i in range(len(p))) / math.sqrt(sum(p) * sum(q))
    return -math.log(min(overlap, 1))


def jensen_shannon(a, b):
    def divergence(p, q):
        return np.sum(np.where(p > 0, p * np.log2(p / q), 0))

    p, q = a / max(a.sum(), EPSILON), b / max(b.sum(), EPSILON)
    middle = (p + q) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        return 0.5 * divergence(p, middle) + 0.5 * divergence(q, middle)


def jeffreys(a, b):
    p = np.asarray(a, dtype=float) + 0.5
    q = np.asarray(b, dtype=float) + 0.5
    p /= p.sum()
    q /= q.sum()
    return float(np.dot(p - q, np.log(p / q)))


def itakura_saito(a, b):
    ratio = (a + 1) / (b + 1)
    return np.mean(ratio - np.log(ratio) - 1)


def earth_movers(a, b):
    carried = accumulate(x - y for x, y in zip(a, b, strict=True))
    return sum(map(abs, carried))


def kolmogorov_smirnov(a, b):
    points = np.concatenate([a, b])
    below_a = np.searchsorted(np.sort(a), points, side="right") / len(a)
    below_b = np.searchsorted(np.sort(b), points, side="right") / len(b)
    return np.max(np.abs(below_a - below_b))


def spearman_footrule(a, b):
    rank_a = np.argsort(np.argsort(a))
    rank_b = np.argsort(np.argsort(b))
    return np.abs(rank_a - rank_b).sum()


def kendall_tau(a, b):
    n = len(a)
    discordant = sum(
        1 for i in range(n) for j in range(i + 1, n) if (a[i] - a[j]) * (b[i] - b[j]) < 0
    )
    return discordant / (n * (n - 1) / 2)


def pearson(a, b):
    if np.std(a) == 0 or np.std(b) == 0:
        return 0.0 if np.array_equal(a, b) else 1.0
    return 1 - np.corrcoef(a, b)[0, 1]


def angular(a, b):
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    if lengths == 0:
        return 0.0
    return np.arccos(np.clip(np.dot(a, b) / lengths, -1.0, 1.0)) / np.pi


def dice(a, b):
    first = {i for i, x in enumerate(a) if x > 0}
    second = {i for i, y in enumerate(b) if y > 0}
    if not first and not second:
        return 0
    return 1 - 2 * len(first & second) / (len(first) + len(second))


def rogers_tanimoto(a, b):
    x, y = a.astype(bool), b.astype(bool)
    mismatches = np.count_nonzero(x != y)
    return 2 * mismatches / (len(a) + mismatches)


def aitchison(a, b):
    def centred_logs(row):
        logs = np.log(row + 0.5)
        return logs - logs.mean()

    return math.dist(centred_logs(a), centred_logs(b))


def hausdorff(a, b):
    forward = max(min(abs(x - y) for y in b) for x in a)
    backward = max(min(abs(x - y) for x in a) for y in b)
    return max(forward, backward)


def discrete_frechet(a, b):
    n, m = len(a), len(b)
    leash = [[math.inf] * (m + 1) for _ in range(n + 1)]
    leash[0][0] = 0
    for i in range(1, n + 1):
        for j in range(1, m + 1):
            before = min(leash[i - 1][j], leash[i][j - 1], leash[i - 1][j - 1])
            leash[i][j] = max(before, abs(a[i - 1] - b[j - 1]))
    return leash[n][m]


def edit_with_real_penalty(a, b, gap=0):
    cost = np.zeros((len(a) + 1, len(b) + 1))
    cost[1:, 0] = np.cumsum(np.abs(a - gap))
    cost[0, 1:] = np.cumsum(np.abs(b - gap))
    for i, x in enumerate(a, start=1):
        for j, y in enumerate(b, start=1):
            cost[i, j] = min(
                [
                    cost[i - 1, j - 1] + abs(x - y),
                    cost[i - 1, j] + abs(x - gap),
                    cost[i, j - 1] + abs(y - gap),
                ]
            )
    return cost[-1, -1]


def longest_common_subsequence(a, b, tolerance=0.5):
    previous = [0] * (len(b) + 1)
    for x in a:
        current = [0]
        for j, y in enumerate(b):
            close = abs(x - y) <= tolerance
            current.append(previous[j] + 1 if close else max(previous[j + 1], current[-1]))
        previous = current
    return 1 - previous[-1] / min(len(a), len(b))


def complexity_invariant(a, b):
    complexities = [np.sqrt(np.sum(np.diff(row) ** 2)) + EPSILON for row in (a, b)]
    return np.linalg.norm(a - b) * max(complexities) / min(complexities)


def shape_based(a, b):
    scale = np.linalg.norm(a) * np.linalg.norm(b)
    if scale == 0:
        return 0.0
    return 1 - np.correlate(a, b, mode="full").max() / scale


def poincare(a, b):
    u, v = (row / (1 + np.linalg.norm(row)) for row in (a, b))
    return math.acosh(1 + 2 * np.sum((u - v) ** 2) / ((1 - u @ u) * (1 - v @ v)))


def median_difference(a, b):
    return statistics.median(abs(x - y) for x, y in zip(a, b, strict=True))


def ky_fan(a, b, largest=3):
    return sum(sorted(np.abs(a - b), reverse=True)[:largest])


def hilbert_projective(a, b):
    ratios = [(x + 1) / (y + 1) for x, y in zip(a, b, strict=True)]
    return math.log(max(ratios) / min(ratios))


def morisita_horn(a, b):
    total_a, total_b = sum(a), sum(b)
    if 0 in (total_a, total_b):
        return int(total_a != total_b)
    simpson = sum(a**2) / total_a**2 + sum(b**2) / total_b**2
    return 1 - 2 * sum(a * b) / (simpson * total_a * total_b)


def energy(a, b):
    def mean_gap(x, y):
        return np.abs(x[:, None] - y[None, :]).mean()

    return 2 * mean_gap(a, b) - mean_gap(a, a) - mean_gap(b, b)


METRICS = [
    lorentzian,
    soergel,
    wave_hedges,
    clark,
    hellinger,
    bhattacharyya,
    jensen_shannon,
    jeffreys,
    itakura_saito,
    earth_movers,
    kolmogorov_smirnov,
    spearman_footrule,
    kendall_tau,
    pearson,
    angular,
    dice,
    rogers_tanimoto,
    aitchison,
    hausdorff,
    discrete_frechet,
    edit_with_real_penalty,
    longest_common_subsequence,
    complexity_invariant,
    shape_based,
    poincare,
    median_difference,
    ky_fan,
    hilbert_projective,
    morisita_horn,
    energy,
]
